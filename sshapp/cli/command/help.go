package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dodo/sshapp/term"
	"dodo/store/util/text"
)

func help(console *term.Console, root *cobra.Command) *cobra.Command {
	return New(Verb{
		Use:     "help [COMMAND...]",
		About:   "Explain a command, with examples",
		Example: "help app install",
		Run: func(args []string) error {
			cmd, rest, _ := root.Find(args) // the root takes any arguments
			if len(rest) > 0 && cmd.HasSubCommands() {
				return unknownCommand(cmd, rest[0])
			}
			printHelp(console, cmd)
			return nil
		},
	})
}

// Visible returns the commands right below parent that the help lists.
func Visible(parent *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(parent.Commands()), func(cmd *cobra.Command) bool { return cmd.Hidden })
}

// HelpPage is the help of a command, and of all below it.
type HelpPage struct {
	Name     string     `json:"name"`
	About    string     `json:"about"`
	Usage    string     `json:"usage"`
	Examples []string   `json:"examples"`
	Commands []HelpPage `json:"commands,omitempty"`
}

// HelpFor returns the help of cmd. A noun borrows the first examples of its verbs.
func HelpFor(cmd *cobra.Command) HelpPage {
	page := HelpPage{Name: cmd.Name(), About: cmp.Or(cmd.Long, cmd.Short), Usage: UsageLine(cmd)}
	for line := range strings.Lines(cmd.Example) {
		page.Examples = append(page.Examples, "ssh dodo "+strings.TrimSpace(line))
	}
	for _, sub := range Visible(cmd) {
		subPage := HelpFor(sub)
		page.Commands = append(page.Commands, subPage)
		if cmd.Example == "" && len(page.Examples) < 3 {
			page.Examples = append(page.Examples, subPage.Examples[0])
		}
	}
	return page
}

func printHelp(console *term.Console, cmd *cobra.Command) {
	page := HelpFor(cmd)
	console.Result(page, func() {
		examples := strings.Join(page.Examples, "\n  ")
		console.Printf("%s\n\nUsage:\n  %s\n\nExamples:\n  %s", page.About, page.Usage, examples)
		if len(page.Commands) == 0 || HasOwnWork(cmd) {
			cmd.InheritedFlags() // this adds --json to the command's own
			console.Printf("\nFlags:\n%s", strings.TrimRight(cmd.Flags().FlagUsagesWrapped(100), "\n"))
		}
		if len(page.Commands) == 0 {
			return
		}
		console.Printf("\nCommands:")
		for _, sub := range page.Commands {
			console.Printf("  %-11s %s", sub.Name, text.FirstLine(sub.About))
		}
		console.Printf("\nEvery command takes --json. For more on one: %s COMMAND", helpLine(cmd))
	})
}

// UsageLine is the form in which cmd is typed.
func UsageLine(cmd *cobra.Command) string {
	if cmd.HasSubCommands() && HasOwnWork(cmd) {
		return fmt.Sprintf("ssh %s [COMMAND] [flags]", cmd.CommandPath())
	}
	if cmd.HasSubCommands() {
		return fmt.Sprintf("ssh %s COMMAND", cmd.CommandPath())
	}
	return fmt.Sprintf("ssh %s %s [flags]", cmd.Parent().CommandPath(), cmd.Use)
}

func helpLine(cmd *cobra.Command) string {
	return strings.TrimSpace("ssh dodo help " + Name(cmd))
}
