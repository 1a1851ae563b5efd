package sshapp

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write the command reference")

func leaves(cmd *cobra.Command) (list []*cobra.Command) {
	for _, sub := range visible(cmd) {
		if list = append(list, leaves(sub)...); !sub.HasSubCommands() {
			list = append(list, sub)
		}
	}
	return list
}

func commandTree() *cobra.Command { return (&session{out: io.Discard, errOut: io.Discard}).commands() }

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../docs/reference.md"
	var b strings.Builder
	b.WriteString("# Command reference\n\n`make reference` writes this page from the commands' own help. Every command takes `--json`; [Commands and jobs](commands.md) has the conventions.\n")
	for _, top := range visible(commandTree()) {
		fmt.Fprintf(&b, "\n## %s\n", top.Name())
		commands := []*cobra.Command{top}
		if top.HasSubCommands() {
			commands = leaves(top)
			fmt.Fprintf(&b, "\n%s.\n", strings.TrimSuffix(strings.ReplaceAll(helpFor(top).About, "\n", ". "), "."))
		}
		for _, cmd := range commands {
			page := helpFor(cmd)
			summary, more, _ := strings.Cut(page.About, "\n")
			fmt.Fprintf(&b, "\n### `%s %s`\n\n%s\n\n    %s\n", strings.TrimSpace("ssh dodo "+commandName(cmd.Parent())), cmd.Use,
				strings.TrimSpace(summary+". "+more), strings.Join(page.Examples, "\n    "))
			header := "\n| Flag | |\n|---|---|\n"
			cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
				value, usage := pflag.UnquoteUsage(f)
				if _, isCount := f.Value.(*count); isCount && f.DefValue != "0" {
					usage += " (default " + f.DefValue + ")"
				}
				fmt.Fprintf(&b, "%s| `%s` | %s |\n", header, strings.ReplaceAll(strings.TrimSpace("--"+f.Name+" "+value), "|", `\|`), strings.ReplaceAll(usage, "|", `\|`))
				header = ""
			})
		}
	}
	if *update {
		must(t, os.WriteFile(path, []byte(b.String()), 0o644))
	}
	if have, _ := os.ReadFile(path); string(have) != b.String() {
		t.Error("docs/reference.md is stale; run: make reference")
	}
}

// The script runs each example, or says what it would need.
func TestEveryExampleParsesAndIsRun(t *testing.T) {
	script, err := os.ReadFile("../cmd/dodo/e2e/testdata/fleet/examples.txtar")
	must(t, err)
	for _, cmd := range leaves(commandTree()) {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for line := range strings.Lines(cmd.Example) {
			if typed := "ssh dodo " + strings.TrimSpace(line) + "\n"; !strings.Contains(string(script), typed) {
				t.Errorf("examples.txtar lacks: %s", typed)
			}
			line, _, _ = strings.Cut(line, " < ")
			line, _, _ = strings.Cut(line, " > ")
			words, err := splitCommand(line)
			must(t, err)
			found, rest, err := commandTree().Find(keepDashes(words))
			if must(t, err); found.CommandPath() != cmd.CommandPath() {
				continue // it shows a command that goes with this one
			}
			if err = found.ParseFlags(rest); err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

// A flag's name has one type of value wherever it stands.
func TestFlagsAgree(t *testing.T) {
	first := map[string]*pflag.Flag{}
	for _, cmd := range leaves(commandTree()) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if other := first[f.Name]; other == nil {
				first[f.Name] = f
			} else if other.Shorthand != f.Shorthand || (other.NoOptDefVal == "") != (f.NoOptDefVal == "") {
				t.Errorf("--%s of %s differs from another: %q and %q", f.Name, cmd.CommandPath(), f.Usage, other.Usage)
			}
		})
	}
}
