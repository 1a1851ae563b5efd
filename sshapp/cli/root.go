// Package cli owns the tree of commands, and runs a command line through it: it signs the caller in,
// records a refusal, and turns an error into a message and an exit code.
//
// The commands are in the packages below it, by subject: envcmd, appcmd, peoplecmd and admincmd. Each noun
// has a file that lists its verbs, so a new verb is one function there. A new noun also gets a line in Tree.
package cli

import (
	"github.com/spf13/cobra"

	"dodo/sshapp/cli/admincmd"
	"dodo/sshapp/cli/appcmd"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cli/envcmd"
	"dodo/sshapp/cli/peoplecmd"
)

const example = `env create home
app install home hello --set message=hi
env status home --follow`

// Tree builds all commands for one call, as cobra keeps a command's state in them.
func Tree(c *command.Call) *cobra.Command {
	root := command.Root(c, "dodo runs private clouds on Kubernetes, over SSH", example,
		envcmd.Env(c),
		appcmd.App(c),
		envcmd.Job(c),
		appcmd.Secret(c),
		appcmd.Cron(c),
		appcmd.Volume(c),
		appcmd.Chart(c),
		envcmd.DNS(c),
		envcmd.Host(c),
		envcmd.Cert(c),
		peoplecmd.Login(c),
		peoplecmd.Member(c),
		peoplecmd.Group(c),
		peoplecmd.VPN(c),
		peoplecmd.Access(c),
		peoplecmd.Invite(c),
		peoplecmd.Key(c),
		peoplecmd.User(c),
		admincmd.Audit(c),
		admincmd.Cluster(c),
		appcmd.Infra(c),
		admincmd.Backup(c),
		admincmd.Alert(c),
		admincmd.Doctor(c),
		peoplecmd.Whoami(c),
		version(c),
	)
	root.AddCommand(envcmd.Git(c)...)
	root.AddCommand(appcmd.Files(c)...)
	return root
}

type versionResult struct {
	Version string `json:"version"`
}

func version(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "version",
		About:   "Show the server's version",
		Example: "version",
		Run: func([]string) error {
			c.Resultf(versionResult{c.Server.Version}, "dodo %s", c.Server.Version)
			return nil
		},
	})
}
