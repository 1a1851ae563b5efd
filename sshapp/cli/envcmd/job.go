package envcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/jobs"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Job is the noun job.
func Job(c *command.Call) *cobra.Command {
	return command.Noun("job", "Follow and steer the work that commands start",
		jobList(c), jobStatus(c), jobLogs(c), jobCancel(c), jobRetry(c))
}

var jobColumns = term.Columns[jobs.Job]{
	Header: "ID ENV STATE USER STARTED TITLE",
	Row: func(j jobs.Job) []string {
		return []string{j.ID, j.Env, string(j.State), j.User, text.When(j.Created), j.Title}
	},
	Empty: "No jobs yet. Every change makes one, such as: ssh dodo env create",
}

func jobList(c *command.Call) *cobra.Command {
	var env string
	limit := command.Count(50)
	cmd := command.New(command.Verb{
		Use:     "list [ENV]",
		About:   "List the latest jobs, newest first",
		Example: "job list\njob list home --limit 5",
		Run: func(args []string) error {
			if len(args) > 0 && env != "" && env != args[0] {
				return errs.Usage.Errorf("ENV and --env name two environments").Hint("give one of them")
			}
			if len(args) > 0 {
				env = args[0]
			}
			jobs, err := c.Services.Jobs.List(c.Actor, env, int(limit))
			if err != nil {
				return err
			}
			jobColumns.Result(c.Console, jobs)
			return nil
		},
	})
	cmd.Flags().StringVar(&env, "env", "", "only those of this environment")
	cmd.Flags().Var(&limit, "limit", "at most this many")
	return cmd
}

func jobStatus(c *command.Call) *cobra.Command {
	var follow bool
	cmd := command.New(command.Verb{
		Use:     "status ID",
		About:   "Show a job's tasks",
		Example: "job status 12\njob status 12 --follow",
		Run: func(args []string) error {
			job, err := c.Services.Jobs.Get(c.Actor, args[0])
			if err != nil {
				return err
			}
			if follow {
				_, err := c.Follow(job, view.EveryChange())
				return err
			}
			c.Result(job, func() {
				c.Fields("Job", job.ID, "State", string(job.State), "User", job.User, "Started", text.When(job.Created))
				c.Printf("\n%s", strings.Join(view.Tree{}.Task(job.Task), "\n"))
				if job.Error != "" {
					c.Printf("\n%s", job.Error)
				}
			})
			return nil
		},
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "show it until it ends, and exit as it did")
	return cmd
}

func jobLogs(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "logs ID",
		About:   "Show what has happened in a job",
		Example: "job logs 12",
		Run: func(args []string) error {
			lines, err := c.Services.Jobs.Logs(c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Result(lines, func() {
				for _, line := range lines {
					c.Printf("%s  %s: %s", text.Stamp(line.Time), line.Task, line.Text)
				}
			})
			return nil
		},
	})
}

func jobCancel(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:       "cancel ID",
		About:     "Stop a job\nWhat it has made stays, and it can be retried.",
		Example:   "job cancel 12",
		Unlimited: true,
		Run: func(args []string) error {
			c.WatchForInterrupt()
			job, err := c.Services.Jobs.Cancel(c.Ctx, c.Actor, args[0])
			if err != nil {
				return err
			}
			c.Resultf(job, "Job %s is %s.", job.ID, job.State)
			return nil
		},
	})
}

func jobRetry(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	return flags.Add(command.New(command.Verb{
		Use:     "retry ID",
		About:   "Run a failed or canceled job again, from the task that stopped it",
		Example: "job retry 12",
		Run: func(args []string) error {
			job, err := c.Services.Jobs.Retry(c.Actor, args[0], flags.Timeout)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(job jobs.Job) { c.Printf("Job %s is done.", job.ID) })
		},
	}))
}
