package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"dodo/sshapp/cli/envcmd"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/internal/sshtest"
	"dodo/store/util/expect"
)

// The script runs each example, or says what it would need.
func TestEveryExampleParsesAndIsRun(t *testing.T) {
	script, err := os.ReadFile("../../cmd/dodo/e2e/testdata/fleet/examples.txtar")
	expect.Must(t, err)
	for _, cmd := range sshtest.Verbs(sshtest.Tree()) {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			if typed := "ssh dodo " + strings.TrimSpace(line) + "\n"; !strings.Contains(string(script), typed) {
				t.Errorf("examples.txtar lacks: %s", typed)
			}
			if err := parseExample(cmd, line); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func parseExample(cmd *cobra.Command, line string) error {
	line, _, _ = strings.Cut(line, " < ")
	line, _, _ = strings.Cut(line, " > ")
	words, err := cmdline.Split(line)
	if err != nil {
		return err
	}
	found, rest, err := sshtest.Tree().Find(envcmd.KeepDashes(words))
	if err != nil {
		return err
	}
	if found.CommandPath() != cmd.CommandPath() {
		return nil // it shows a command that goes with this one
	}
	if err := found.ParseFlags(rest); err != nil {
		return err
	}
	return found.ValidateArgs(found.Flags().Args())
}
