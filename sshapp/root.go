package sshapp

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/store/util/text"
)

func init() {
	// Commands are listed in the order in which one meets them.
	cobra.EnableCommandSorting = false
}

// commands builds a fresh tree, as cobra keeps a command's state in it.
func (s *session) commands() *cobra.Command {
	root := noun("dodo", "dodo runs private clouds on Kubernetes, over SSH",
		s.envCommands(), s.appCommands(), s.jobCommands(), s.secretCommands(), s.dnsCommands(), s.certCommands(),
		s.login(), s.memberCommands(), s.groupCommands(), s.vpnCommands(),
		s.accessCommands(), s.inviteCommands(), s.keyCommands(), s.userCommands(), s.audit(),
		s.clusterCommands(), s.infraCommands(), s.backup(), s.doctor(),
		s.whoami(), s.version(),
	)
	root.AddCommand(s.gitCommands()...)
	root.Example = `env create home
app install home hello --set message=hi
env status home --follow`
	root.SilenceErrors, root.SilenceUsage, root.CompletionOptions.DisableDefaultCmd = true, true, true
	root.PersistentFlags().BoolVar(&s.json, "json", false, "print the result as JSON")
	root.PersistentFlags().BoolP("help", "h", false, "explain the command")
	root.SetOut(s.out)
	root.SetErr(s.errOut)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { s.showHelp(cmd) })
	root.SetHelpCommand(s.help(root))
	root.SetFlagErrorFunc(flagError)
	return root
}

// noun groups commands. Alone, it shows its help.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs,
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

// verb makes a command. use names its arguments, as in "status ENV [APP]" or
// "add [KEY...]", and their number is checked against that. The first line of
// about is its summary; example has one command a line.
func verb(use, about, example string, run func(args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: text.FirstLine(about), Long: about, Example: example,
		Args: checkArgs,
		RunE: func(_ *cobra.Command, args []string) error { return run(args) },
	}
}

func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func (s *session) whoami() *cobra.Command {
	return verb("whoami", "Show who your key says you are", "whoami", func([]string) error {
		me := s.actor.Whoami()
		return s.result(me, nil, func() { s.fields("User", me.User, "Admin", yesNo(me.Admin), "Key", me.Key) })
	})
}

func (s *session) version() *cobra.Command {
	return verb("version", "Show the server's version", "version", func([]string) error {
		version := s.server.config.Version
		return s.result(map[string]string{"version": version}, nil, func() { s.printf("dodo %s", version) })
	})
}

// commandName is a command as it is typed after "ssh dodo".
func commandName(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(cmd.CommandPath(), "dodo"))
}

func usageLine(cmd *cobra.Command) string {
	if cmd.HasSubCommands() {
		return fmt.Sprintf("ssh %s COMMAND", cmd.CommandPath())
	}
	return fmt.Sprintf("ssh %s %s [flags]", cmd.Parent().CommandPath(), cmd.Use)
}

func helpLine(cmd *cobra.Command) string {
	return strings.TrimSpace("ssh dodo help " + commandName(cmd))
}
