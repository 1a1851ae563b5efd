package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dodo/sshapp/term"
	"dodo/store/util/text"
)

func init() {
	// Commands are listed in the order in which one meets them.
	cobra.EnableCommandSorting = false
}

// Verb describes a command that does something.
type Verb struct {
	// Use names it and its arguments, as in "status ENV [APP]" or "add [KEY...]".
	// Their number is checked against that.
	Use string
	// About explains it, and its first line is the summary.
	About string
	// Example has one command a line, without "ssh dodo".
	Example string

	// ForFile means that its output is meant for a file or a program, so no terminal may change it.
	ForFile bool
	// BinaryInput names what it reads straight from the channel, such as "a backup". It then refuses a terminal.
	BinaryInput string
	// Unlimited means that it runs even at the limit of open commands, as it helps to end others.
	Unlimited bool
	// Hidden keeps it out of the help.
	Hidden bool

	Run func(args []string) error
}

// These annotations keep a Verb's settings on its command.
const (
	forFile     = "for-file"
	binaryInput = "binary-input"
	unlimited   = "unlimited"
)

// New makes the command, to which flags can then be added.
func New(v Verb) *cobra.Command {
	annotations := map[string]string{binaryInput: v.BinaryInput}
	if v.ForFile {
		annotations[forFile] = "yes"
	}
	if v.Unlimited {
		annotations[unlimited] = "yes"
	}
	return &cobra.Command{
		Use:         v.Use,
		Short:       text.FirstLine(v.About),
		Long:        v.About,
		Example:     v.Example,
		Hidden:      v.Hidden,
		Annotations: annotations,
		Args:        CheckArgs,
		RunE:        func(_ *cobra.Command, args []string) error { return v.Run(args) },
	}
}

// Noun groups commands. Alone, it shows its help.
func Noun(name, summary string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: summary, Args: cobra.ArbitraryArgs,
		// The flags are those of the verb that was meant.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return unknownCommand(cmd, args[0])
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(verbs...)
	return cmd
}

// WithVerbs gives a command that takes no arguments further ones below it.
func WithVerbs(cmd *cobra.Command, verbs ...*cobra.Command) {
	cmd.AddCommand(verbs...)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return unknownCommand(cmd, args[0])
		}
		return nil
	}
}

// Root is the Noun above all others. It brings --json, the help, and what comes before each command's Run.
func Root(c *Call, summary, example string, commands ...*cobra.Command) *cobra.Command {
	root := Noun("dodo", summary, commands...)
	root.Example = example
	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true, true
	root.PersistentFlags().BoolVar(&c.JSON, jsonFlag, false, "print the result as JSON")
	root.PersistentFlags().BoolP("help", "h", false, "explain the command")
	root.SetOut(c.Out)
	root.SetErr(c.Err)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { printHelp(c.Console, cmd) })
	root.SetHelpCommand(help(c.Console, root))
	root.SetFlagErrorFunc(flagError)
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		c.Actor.Describe(auditAction(cmd, args))
		return suitTerminal(c.Console, cmd)
	}
	return root
}

// fileFlags make any command print what is meant for a file or a program.
var fileFlags = []string{"detach", "dry-run"}

// suitTerminal keeps a terminal, if there is one, from changing what a command reads and writes.
func suitTerminal(console *term.Console, cmd *cobra.Command) error {
	if what := cmd.Annotations[binaryInput]; what != "" && console.Terminal != nil {
		return term.DamagedByTerminal(what)
	}
	console.ForFile = cmd.Annotations[forFile] != "" || slices.ContainsFunc(fileFlags, cmd.Flags().Changed)
	return nil
}

// HasOwnWork reports whether cmd was made from a Verb, though it may have commands below it.
func HasOwnWork(cmd *cobra.Command) bool { return cmd.Annotations != nil }

// IsUnlimited reports whether cmd was made from a Verb that is Unlimited.
func IsUnlimited(cmd *cobra.Command) bool { return cmd.Annotations[unlimited] != "" }

// Name is a command as it is typed after "ssh dodo".
func Name(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(cmd.CommandPath(), "dodo"))
}

// Optional returns an argument that may have been left out.
func Optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// SplitAtDash returns the arguments before and after --.
func SplitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if at := cmd.ArgsLenAtDash(); at >= 0 {
		return args[:at], args[at:]
	}
	return args, nil
}
