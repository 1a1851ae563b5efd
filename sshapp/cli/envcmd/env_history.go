package envcmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/drift"
	"dodo/provision/gitops"
	"dodo/provision/jobs"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// The verbs of this file are exported, as infra has them too.

var commitColumns = term.Columns[gitops.Commit]{
	Header: "REVISION WHEN USER JOB RESULT CHANGE",
	Row: func(c gitops.Commit) []string {
		return []string{repo.Short(c.Revision), text.When(c.Time), c.User, c.Job, c.State, text.Shorten(c.Message, 100)}
	},
}

// History is env history.
func History(c *command.Call, naming command.Naming) *cobra.Command {
	limit := command.Count(50)
	cmd := command.New(command.Verb{
		Use:     "history NAME",
		About:   "List the commits: who, when, what, and how each one's job ended",
		Example: "env history home",
		Run: func(args []string) error {
			commits, err := c.Services.Git.History(c.Actor, naming(args[0]), int(limit))
			if err != nil {
				return err
			}
			commitColumns.Result(c.Console, commits)
			return nil
		},
	})
	cmd.Flags().Var(&limit, "limit", "at most this many")
	return cmd
}

// Diff is env diff.
func Diff(c *command.Call, naming command.Naming) *cobra.Command {
	var cmd *cobra.Command
	cmd = command.New(command.Verb{
		Use:     "diff NAME",
		About:   "Show how the cluster differs from git",
		Example: "env diff home",
		Run: func(args []string) error {
			list, err := c.Services.Drift.Diff(c.Ctx, c.Actor, naming(args[0]))
			if err != nil {
				return err
			}
			c.Result(append([]drift.Difference{}, list...), func() {
				for _, d := range list {
					printDifference(c.Console, args[0], d)
				}
				if len(list) == 0 {
					c.Notef("No differences: the cluster is what git says.")
				} else {
					c.Notef("Make the cluster what git says with: ssh dodo %s sync %s", cmd.Parent().Name(), args[0])
				}
			})
			return nil
		},
	})
	return cmd
}

func printDifference(console *term.Console, env string, d drift.Difference) {
	words := strings.Fields(cmp.Or(d.App, env) + ": " + d.Object + " " + d.Detail)
	console.Printf("%-8s %s", d.Change, strings.Join(words, " "))
	for _, f := range d.Fields {
		if f.Want == "" && f.Have == "" {
			console.Printf("           %s", text.Line(f.Path))
			continue
		}
		have, want := cmp.Or(f.Have, "absent"), cmp.Or(f.Want, "absent")
		console.Printf("           %s is %s, and should be %s", text.Line(f.Path), have, want)
	}
}

// Sync is env sync.
func Sync(c *command.Call, naming command.Naming) *cobra.Command {
	var flags command.JobFlags
	return flags.Add(command.New(command.Verb{
		Use: "sync NAME",
		About: `Make the cluster what git says
This tries failed changes again, and repairs even while repair is paused.`,
		Example: "env sync home",
		Run: func(args []string) error {
			job, err := c.Services.Git.Sync(c.Ctx, c.Actor, naming(args[0]), flags.Options(c))
			if err != nil {
				return err
			}
			return finishAtRevision(c, &flags, job)
		},
	}))
}

// Rollback is env rollback.
func Rollback(c *command.Call, naming command.Naming) *cobra.Command {
	var flags command.JobFlags
	return flags.Add(command.New(command.Verb{
		Use: "rollback NAME REV",
		About: `Bring back an earlier configuration, as a new commit
REV is a commit from the history, or HEAD~N. The apps' data is not rolled back.`,
		Example: "env rollback home 4f2a9c1\nenv rollback home HEAD~1",
		Run: func(args []string) error {
			job, err := c.Services.Git.Rollback(c.Ctx, c.Actor, naming(args[0]), args[1], flags.Options(c))
			if err != nil {
				return err
			}
			return finishAtRevision(c, &flags, job)
		},
	}))
}

// finishAtRevision follows a job, and then says where its environment and the changed apps stand.
func finishAtRevision(c *command.Call, flags *command.JobFlags, job jobs.Job) error {
	return flags.Finish(c, job, func(job jobs.Job) { printRevision(c, job) })
}

func printRevision(c *command.Call, job jobs.Job) {
	c.Printf("%s is at revision %s.", job.Env, repo.Short(job.Revision))
	c.PrintChangedApps(job)
}
