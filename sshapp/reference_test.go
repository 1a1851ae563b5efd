package sshapp_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/sshapp/cli/command"
	"dodo/sshapp/internal/sshtest"
	"dodo/store/util/expect"
)

var update = flag.Bool("update", false, "write the command reference")

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../docs/reference.md"
	var b strings.Builder
	b.WriteString("# Command reference\n\n`make reference` writes this page from the commands' own help. " +
		"Every command takes `--json`; [Commands and jobs](commands.md) has the conventions.\n")
	for _, top := range command.Visible(sshtest.Tree()) {
		fmt.Fprintf(&b, "\n## %s\n", top.Name())
		if command.HasOwnWork(top) {
			writeVerb(&b, top)
		} else {
			about := strings.ReplaceAll(command.HelpFor(top).About, "\n", ". ")
			fmt.Fprintf(&b, "\n%s.\n", strings.TrimSuffix(about, "."))
		}
		for _, cmd := range sshtest.Verbs(top) {
			writeVerb(&b, cmd)
		}
	}
	if *update {
		expect.Must(t, os.WriteFile(path, []byte(b.String()), 0o644))
	}
	if have, _ := os.ReadFile(path); string(have) != b.String() {
		t.Error("docs/reference.md is stale; run: make reference")
	}
}

func writeVerb(b *strings.Builder, cmd *cobra.Command) {
	page := command.HelpFor(cmd)
	summary, more, _ := strings.Cut(page.About, "\n")
	fmt.Fprintf(b, "\n### `%s %s`\n", strings.TrimSpace("ssh dodo "+command.Name(cmd.Parent())), cmd.Use)
	fmt.Fprintf(b, "\n%s\n\n    %s\n", strings.TrimSpace(summary+". "+more), strings.Join(page.Examples, "\n    "))
	header := "\n| Flag | |\n|---|---|\n"
	cell := strings.NewReplacer("|", `\|`).Replace
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		if _, isCount := f.Value.(*command.Count); isCount && f.DefValue != "0" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(b, "%s| `%s` | %s |\n", header, cell(strings.TrimSpace("--"+f.Name+" "+value)), cell(usage))
		header = ""
	})
}
