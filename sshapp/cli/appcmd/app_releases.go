package appcmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"dodo/provision/appops"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/repo"
	"dodo/store/util/text"
)

var releaseColumns = term.Columns[appops.Release]{
	Header: "REVISION STATE RUNS USER WHEN CHANGE",
	Row: func(r appops.Release) []string {
		state := r.State
		if r.Collected {
			state += " (image gone)"
		}
		runs := cmp.Or(repo.Short(r.Commit), r.Image, r.Version)
		return []string{repo.Short(r.Revision), state, runs, r.User, text.When(r.Time), r.Message}
	},
}

func appReleases(c *command.Call) *cobra.Command {
	limit := command.Count(20)
	cmd := command.New(command.Verb{
		Use: "releases ENV NAME",
		About: `List an app's releases, newest first
Go back to one with app rollback, by its revision or by the commit of its code.`,
		Example: "app releases home shop",
		Run: func(args []string) error {
			req := appops.Request{Target: target.EnvNamed(args[0]), App: args[1]}
			list, err := c.Services.Apps.ListReleases(c.Actor, req, int(limit))
			if err != nil {
				return err
			}
			releaseColumns.Result(c.Console, list)
			return nil
		},
	})
	cmd.Flags().Var(&limit, "limit", "at most this many")
	return cmd
}
