package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// factSet is what a script has seen of a dodo from outside, one line each. A golden file holds that of the release.
type factSet map[string]bool

func factsOf(ts *testscript.TestScript, topic string) factSet {
	all := stateOf(ts).facts
	if all[topic] == nil {
		all[topic] = factSet{}
	}
	return all[topic]
}

// unstored are fields that dodo now works out from others. The upgrade tests show that nothing is lost with them.
var unstored = []string{"zones: $.wire string"}

// golden TOPIC... fails if a line of testdata/golden/TOPIC.txt has not been seen. New facts pass.
func compareGolden(ts *testscript.TestScript, _ bool, topics []string) {
	var gone []string
	for _, topic := range topics {
		path, seen := testdataPath("golden/"+topic+".txt"), factsOf(ts, topic)
		if remake {
			ts.Check(os.WriteFile(path, []byte(seen.String()), 0o644))
		}
		for fact := range strings.SplitSeq(strings.TrimSpace(ts.ReadFile(path)), "\n") {
			// No new job need have a kind of step. kinds.txt sees that it is handled, and the upgrade tests run it.
			kind, _, _ := strings.Cut(fact, ":")
			retired := topic == "steps" && !seen[kind+": $"] || topic == "records" && slices.Contains(unstored, fact)
			if !seen[fact] && !retired {
				gone = append(gone, topic+": "+fact)
			}
		}
	}
	if len(gone) > 0 {
		ts.Fatalf("programs rely on these, which %s has and this dodo lacks:\n%s", release, strings.Join(gone, "\n"))
	}
}

// String leaves out a fact that the next one repeats with more words.
func (f factSet) String() string {
	var text strings.Builder
	lines := slices.Sorted(maps.Keys(f))
	for i, line := range lines {
		if i+1 == len(lines) || !strings.HasPrefix(lines[i+1], line+" ") {
			text.WriteString(line + "\n")
		}
	}
	return text.String()
}

// addJSON records the path and the type of every value in a document.
func (f factSet) addJSON(ts *testscript.TestScript, subject, document string) {
	var value any
	if err := json.Unmarshal([]byte(document), &value); err != nil {
		ts.Fatalf("%s: %v in: %s", subject, err, document)
	}
	// Which fields a job's tasks have depends on how far they are, so they are pinned once, for a job that has ended.
	f.addValue(subject+": $", value, subject == "job status")
}

func (f factSet) addValue(path string, value any, withTasks bool) {
	f[path] = true
	switch value := value.(type) {
	case string:
		f[path+" string"] = true
	case float64:
		f[path+" number"] = true
	case bool:
		f[path+" boolean"] = true
	case []any:
		f[path+" array"] = true
		for _, item := range value {
			if withTasks || !strings.HasSuffix(path, ".tasks") {
				f.addValue(path+"[]", item, withTasks)
			}
		}
	case map[string]any:
		f[path+" object"] = true
		for name, field := range value {
			f.addValue(path+"."+name, field, withTasks)
		}
	}
}

// pin-json COMMAND ARG... runs `ssh dodo COMMAND --json ARG...`, and records the fields of its last line.
// With !, the command must exit 1.
func pinJSON(ts *testscript.TestScript, not bool, args []string) {
	want := 0
	if not {
		want = 1
	}
	code := exitCode(ts, ts.Exec("ssh", slices.Concat([]string{"dodo", args[0], "--json"}, args[1:])...))
	if code != want {
		ts.Fatalf("exit code %d, want %d", code, want)
	}
	pinStdout(ts, false, args[:1])
}

// pin-stdout SUBJECT records the JSON fields of the last line that the last command printed.
func pinStdout(ts *testscript.TestScript, _ bool, args []string) {
	lines := strings.Split(strings.TrimSpace(ts.ReadFile("stdout")), "\n")
	factsOf(ts, "json").addJSON(ts, args[0], lines[len(lines)-1])
}

// pin-lines TOPIC FILE records each line of a file.
func pinLines(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.Lines(ts.ReadFile(args[1])) {
		factsOf(ts, args[0])[strings.TrimSpace(line)] = true
	}
}

// pin-store records the fields of a stopped dodo's records, and the kinds and arguments of its jobs' steps.
func pinStore(ts *testscript.TestScript, _ bool, _ []string) {
	for _, r := range readStore(ts) {
		factsOf(ts, "records").addJSON(ts, r.table, r.value)
	}
	for _, job := range storedJobs(ts) {
		for _, step := range job.steps() {
			factsOf(ts, "steps").addJSON(ts, step.Kind, string(step.Args))
		}
	}
}

var (
	metricType  = regexp.MustCompile(`(?m)^# TYPE ((?:dodo_|go_goroutines|process_resident_)\w*) (\w+)$`)
	metricLine  = regexp.MustCompile(`(?m)^(dodo_\w+)\{(.*)\} `)
	metricLabel = regexp.MustCompile(`(\w+)="[^"]*"`)
)

// pin-metrics records the names, types and labels in the scrape that the last command printed.
func pinMetrics(ts *testscript.TestScript, _ bool, _ []string) {
	f, scrape := factsOf(ts, "metrics"), ts.ReadFile("stdout")
	for _, m := range metricType.FindAllStringSubmatch(scrape, -1) {
		f[m[1]+" is a "+m[2]] = true
	}
	for _, m := range metricLine.FindAllStringSubmatch(scrape, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(m[2], -1) {
			f[m[1]+" has the label "+label[1]] = true
			// The values of these are dodo's own words, which alerts name.
			if label[1] == "state" || label[1] == "result" {
				f[m[1]+" has "+label[0]] = true
			}
		}
	}
}

var (
	flagLine    = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)( \S+)?  `)
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*)  +[A-Z]`)
)

// pin-commands records the commands, arguments and flags in the help of the server and of the dodo program.
func pinCommands(ts *testscript.TestScript, _ bool, _ []string) {
	f := factsOf(ts, "commands")
	output := func(args ...string) string {
		out, err := scriptCommand(ts, args...).Output()
		ts.Check(err)
		return string(out)
	}
	var tree helpPage
	ts.Check(json.Unmarshal([]byte(output("ssh", "dodo", "help --json")), &tree))
	for command, page := range tree.leaves() {
		help, _ := sshOutput(ts, "dodo", "help "+command)
		f.addFlags("ssh dodo "+command, help)
		f.addArguments("ssh dodo "+command, page.Usage)
	}
	for _, m := range commandLine.FindAllStringSubmatch(output(ts.Getenv("DODO_BINARY"), "--help"), -1) {
		f.addFlags("dodo "+m[1], output(ts.Getenv("DODO_BINARY"), m[1], "--help"))
	}
}

func (f factSet) addFlags(command, help string) {
	for _, m := range flagLine.FindAllStringSubmatch(help, -1) {
		value := ""
		if m[3] != "" {
			value = "=VALUE"
		}
		f[command+": "+m[2]+value] = true
		if m[1] != "" {
			f[command+": "+m[1]+" is "+m[2]] = true
		}
	}
}

// addArguments records how many arguments a command takes. What its help calls them may change.
func (f factSet) addArguments(command, usage string) {
	names := strings.Fields(strings.NewReplacer(command, "", "[flags]", "", "[-- ", "[").Replace(usage))
	for n := range len(names) + 1 {
		if n == len(names) || strings.HasPrefix(names[n], "[") {
			f[fmt.Sprintf("%s: takes %d", command, n)] = true
		}
	}
	if strings.Contains(usage, "...") {
		f[command+": takes more"] = true
	}
}
