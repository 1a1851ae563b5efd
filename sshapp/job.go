package sshapp

import (
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/util/text"
)

func (s *session) jobCommands() *cobra.Command {
	return noun("job", "Follow and steer the work that commands start",
		s.jobList(), s.jobStatus(), s.jobLogs(), s.jobCancel(), s.jobRetry())
}

var jobColumns = columns[provision.Job]{
	header: "ID ENV STATE USER STARTED TITLE",
	row: func(j provision.Job) []string {
		return []string{j.ID, j.Env, string(j.State), j.User, text.When(j.Created), j.Title}
	},
	empty: "No jobs yet. Every change makes one, such as: ssh dodo env create",
}

func (s *session) jobList() *cobra.Command {
	var env string
	limit := count(50)
	cmd := verb("list [ENV]", "List the latest jobs, newest first", "job list\njob list home --limit 5", func(args []string) error {
		if len(args) > 0 && env != "" && env != args[0] {
			return usagef("ENV and --env name two environments; give one of them")
		}
		if len(args) > 0 {
			env = args[0]
		}
		jobs, err := s.actor.Jobs(env, int(limit))
		return jobColumns.list(s, jobs, err)
	})
	cmd.Flags().StringVar(&env, "env", "", "only those of this environment")
	cmd.Flags().Var(&limit, "limit", "at most this many")
	return cmd
}

func (s *session) jobStatus() *cobra.Command {
	var follow bool
	cmd := verb("status ID", "Show a job's tasks", "job status 12\njob status 12 --follow", func(args []string) error {
		job, err := s.actor.Job(args[0])
		if err == nil && follow {
			_, err = s.followWith(job.ID, everyChange())
			return err
		}
		return s.result(job, err, func() {
			s.fields("Job", job.ID, "State", string(job.State), "User", job.User, "Started", text.When(job.Created))
			if s.printf("\n%s", strings.Join(treeStyle{}.add(nil, job.Task, ""), "\n")); job.Error != "" {
				s.printf("\n%s", job.Error)
			}
		})
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "show it until it ends, and exit as it did")
	return cmd
}

func (s *session) jobLogs() *cobra.Command {
	return verb("logs ID", "Show what has happened in a job", "job logs 12", func(args []string) error {
		lines, err := s.actor.JobLogs(args[0])
		return s.result(lines, err, func() {
			for _, line := range lines {
				s.printf("%s  %s: %s", text.Stamp(line.Time), line.Task, line.Text)
			}
		})
	})
}

func (s *session) jobCancel() *cobra.Command {
	return verb("cancel ID", "Stop a job\nWhat it has made stays, and it can be retried.", "job cancel 12", func(args []string) error {
		s.watchForInterrupt()
		job, err := s.actor.CancelJob(s.ctx, args[0])
		return s.result(job, err, func() { s.printf("Job %s is %s.", job.ID, job.State) })
	})
}

func (s *session) jobRetry() *cobra.Command {
	var flags jobFlags
	return flags.add(verb("retry ID", "Run a failed or canceled job again, from the task that stopped it", "job retry 12", func(args []string) error {
		job, err := s.actor.RetryJob(args[0], flags.timeout)
		return s.started(job, err, &flags, func(job provision.Job) { s.printf("Job %s is done.", job.ID) })
	}))
}
