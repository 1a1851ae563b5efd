package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var (
	conditions     = regexp.MustCompile(`^(\[[^\]]+\] +)*`)
	refusalCommand = regexp.MustCompile(`^(! +exec|exits +[1-9]\d*) `)
	inBackground   = regexp.MustCompile(` &(?:(\w+)&)?$`)
	assertsOutput  = regexp.MustCompile(`^(cmp |cmpenv )?(stdout|stderr) `)
	keepsOutput    = regexp.MustCompile(`^($|#|! +(stdout|stderr) |(! +)?(capture|cp|exists|grep) )`)
)

// unexplained returns the numbers of the lines that expect a command to fail, and would take any failure.
func unexplained(script string) (numbers []int) {
	lines := strings.Split(script, "\n")
	for i, line := range lines {
		lines[i] = conditions.ReplaceAllString(strings.TrimSpace(line), "")
	}
	for i, line := range lines {
		if !refusalCommand.MatchString(line) {
			continue
		}
		rest := lines[i+1:]
		if m := inBackground.FindStringSubmatch(line); m != nil {
			wait := slices.Index(rest, strings.TrimSpace("wait "+m[1]))
			if wait < 0 {
				continue // a server, which fails only in that the script kills it
			}
			rest = rest[wait+1:]
		}
		next := slices.IndexFunc(rest, func(line string) bool { return !keepsOutput.MatchString(line) })
		if next < 0 || !assertsOutput.MatchString(rest[next]) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

func TestEveryRefusalAssertsItsCause(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range unexplained(string(archive.Comment)) {
			t.Errorf("%s:%d: any failure passes this; follow it with a stderr or stdout line for the cause", file, line)
		}
	}
}

func TestFindingUnexplainedRefusals(t *testing.T) {
	for script, want := range map[string][]int{
		"! exec a\nstderr why":                       nil,
		"exits 2 a\n! stdout x\n\ncmp stderr want":   nil,
		"exits 0 a\n! exec server &":                 nil,
		"! exec a &a&\nexec b\nwait a\nstderr why":   nil,
		"exec a\n! exec b":                           {2},
		"[cluster] exits 1 a\n! stderr secret":       {1},
		"! exec a\nexits 255 b\nstderr why":          {1},
		"! exec a &a&\nexec b\nstdout b\nwait a\n\n": {1},
	} {
		if got := unexplained(script); !slices.Equal(got, want) {
			t.Errorf("%q: got lines %v, want %v", script, got, want)
		}
	}
}
