package sshapp

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/repo"
	"dodo/store/util/text"
)

func (s *session) envHistory() *cobra.Command {
	limit := count(50)
	cmd := verb("history NAME", "List the commits: who, when, what, and how each one's job ended", "env history home", func(args []string) error {
		commits, err := s.in(args[0]).History(args[0], int(limit))
		return columns[provision.Commit]{
			header: "REVISION WHEN USER JOB RESULT CHANGE",
			row: func(c provision.Commit) []string {
				return []string{repo.Short(c.Revision), text.When(c.Time), c.User, c.Job, c.State, text.Shorten(c.Message, 100)}
			},
		}.list(s, commits, err)
	})
	cmd.Flags().Var(&limit, "limit", "at most this many")
	return cmd
}

func (s *session) envDiff() *cobra.Command {
	var cmd *cobra.Command
	cmd = verb("diff NAME", "Show how the cluster differs from git", "env diff home", func(args []string) error {
		list, err := s.actor.Diff(s.ctx, args[0])
		return s.result(append([]provision.Difference{}, list...), err, func() {
			for _, d := range list {
				s.printf("%-8s %s", d.Change, strings.Join(strings.Fields(cmp.Or(d.App, args[0])+": "+d.Object+" "+d.Detail), " "))
				for _, f := range d.Fields {
					if f.Want == "" && f.Have == "" {
						s.printf("           %s", text.Line(f.Path))
					} else {
						s.printf("           %s is %s, and should be %s", text.Line(f.Path), cmp.Or(f.Have, "absent"), cmp.Or(f.Want, "absent"))
					}
				}
			}
			if len(list) == 0 {
				s.notef("No differences: the cluster is what git says.")
			} else {
				s.notef("Make the cluster what git says with: ssh dodo %s sync %s", cmd.Parent().Name(), args[0])
			}
		})
	})
	return cmd
}

func (s *session) envSync() *cobra.Command {
	var flags jobFlags
	return flags.add(verb("sync NAME", "Make the cluster what git says\nThis tries failed changes again, and repairs even while repair is paused.",
		"env sync home", func(args []string) error {
			job, err := s.actor.Sync(s.ctx, args[0], flags.options(s))
			return s.started(job, err, &flags, s.showRevision)
		}))
}

func (s *session) envRollback() *cobra.Command {
	var flags jobFlags
	return flags.add(verb("rollback NAME REV", "Bring back an earlier configuration, as a new commit\nREV is a commit from the history, or HEAD~N. The apps' data is not rolled back.",
		"env rollback home 4f2a9c1\nenv rollback home HEAD~1", func(args []string) error {
			job, err := s.in(args[0]).Rollback(s.ctx, args[0], args[1], flags.options(s))
			return s.started(job, err, &flags, s.showRevision)
		}))
}

func (s *session) showRevision(job provision.Job) {
	s.printf("%s is at revision %s.", job.Env, repo.Short(job.Revision))
	s.showStandings(job)
}
