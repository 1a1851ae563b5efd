package sshapp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dodo/store/util/text"
)

func (s *session) help(root *cobra.Command) *cobra.Command {
	return verb("help [COMMAND...]", "Explain a command, with examples", "help app install", func(args []string) error {
		cmd, rest, err := root.Find(args)
		if err == nil && len(rest) > 0 && cmd.HasSubCommands() {
			return unknownCommand(cmd, rest[0])
		}
		s.showHelp(cmd)
		return err
	})
}

func visible(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(cmd *cobra.Command) bool { return cmd.Hidden })
}

type helpPage struct {
	Name     string     `json:"name"`
	About    string     `json:"about"`
	Usage    string     `json:"usage"`
	Examples []string   `json:"examples"`
	Commands []helpPage `json:"commands,omitempty"`
}

func helpFor(cmd *cobra.Command) helpPage {
	page := helpPage{Name: cmd.Name(), About: cmp.Or(cmd.Long, cmd.Short), Usage: usageLine(cmd)}
	for line := range strings.Lines(cmd.Example) {
		page.Examples = append(page.Examples, "ssh dodo "+strings.TrimSpace(line))
	}
	for _, sub := range visible(cmd) {
		page.Commands = append(page.Commands, helpFor(sub))
		if cmd.Example == "" && len(page.Examples) < 3 {
			page.Examples = append(page.Examples, helpFor(sub).Examples[0])
		}
	}
	return page
}

func (s *session) showHelp(cmd *cobra.Command) {
	page := helpFor(cmd)
	_ = s.result(page, nil, func() {
		s.printf("%s\n\nUsage:\n  %s\n\nExamples:\n  %s", page.About, page.Usage, strings.Join(page.Examples, "\n  "))
		if len(page.Commands) == 0 {
			cmd.InheritedFlags() // this adds --json to the command's own
			s.printf("\nFlags:\n%s", strings.TrimRight(cmd.Flags().FlagUsagesWrapped(100), "\n"))
			return
		}
		s.printf("\nCommands:")
		for _, sub := range page.Commands {
			s.printf("  %-11s %s", sub.Name, text.FirstLine(sub.About))
		}
		s.printf("\nEvery command takes --json. For more on one: %s COMMAND", helpLine(cmd))
	})
}
