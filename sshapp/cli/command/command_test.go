package command

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"dodo/sshapp/term"
	"dodo/store/util/errs"
)

// sample returns a verb with each sort of flag, and the console of its call.
func sample() (*cobra.Command, *term.Console) {
	cmd := New(Verb{Use: "run ENV NAME [-- COMMAND...]", Example: "app run home web"})
	cmd.Flags().StringP("image", "i", "", "")
	cmd.Flags().BoolP("follow", "f", false, "")
	cmd.Flags().String("credentials", "", "")
	KeepFromAudit(cmd.Flags(), "credentials")
	AddAssignments(cmd.Flags(), new([]string), "set", "")
	new(JobFlags).Add(cmd)
	console := &term.Console{Out: io.Discard, Err: io.Discard}
	Root(&Call{Console: console}, "", "", Noun("app", "", cmd, New(Verb{Use: "remove"})))
	cmd.InheritedFlags()
	RefuseRepeats(cmd.Flags())
	return cmd, console
}

func TestAsksForJSONAgreesWithTheParser(t *testing.T) {
	for line, want := range map[string]bool{
		"home --json":             true,
		"--json=1 home":           true,
		"--follow --json":         true,
		"-f --json":               true,
		"--image=a --json":        true,
		"-ia --json":              true,
		"--image -- --json":       true,
		"--json --image --json=0": true,
		"--unknown --json":        true,
		"--json=perhaps":          true,
		"--json=false":            false,
		"--image --json":          false,
		"-fi --json":              false,
		"home -- --json":          false,
		"--jsonl json":            false,
	} {
		cmd, console := sample()
		got := AsksForJSON(cmd.Flags(), strings.Fields(line))
		err := cmd.ParseFlags(strings.Fields(line))
		if got != want || err == nil && console.JSON != want {
			t.Errorf("%s: got %t, and the parser %t", line, got, console.JSON)
		}
	}
}

func TestTheAuditLogGetsNoSecret(t *testing.T) {
	cmd, _ := sample()
	line := "home web --json --set pin=secret --set secret --credentials secret -i oci://me:secret@host/a -- secret"
	if err := cmd.ParseFlags(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	const want = "app run home web --credentials= --image=oci://host/a --set=pin --set="
	if got := auditAction(cmd, cmd.Flags().Args()); got != want {
		t.Errorf("got %q", got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	badFlags := func(line string) error {
		cmd, _ := sample()
		return flagError(cmd, cmd.ParseFlags(strings.Fields(line)))
	}
	cmd, _ := sample()
	for want, err := range map[string]error{
		`unknown flag: --imag (did you mean "--image"?); see`: badFlags("--imag"),
		"unknown shorthand flag: 'x' in -x; see":              badFlags("-x"),
		"--image: it is given twice":                          badFlags("-i a -i b"),
		`--follow cannot be "maybe": give true or false`:      badFlags("--follow=maybe"),
		`--timeout cannot be "0d": give a length of time`:     badFlags("--timeout 0d"),
		`NAME is missing, as "web" is taken for ENV`:          CheckArgs(cmd, []string{"web"}),
		`unknown command "rm" (did you mean "remove"?)`:       unknownCommand(cmd.Parent(), "rm"),
		`unknown command "run" (did you mean "app run"?)`:     unknownCommand(cmd.Root(), "run"),
	} {
		if errs.CodeOf(err) != errs.Usage || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestADurationTakesDays(t *testing.T) {
	var d Duration
	if err := d.Set("7d"); err != nil || time.Duration(d) != 7*24*time.Hour {
		t.Errorf("got %s, %v", &d, err)
	}
}
