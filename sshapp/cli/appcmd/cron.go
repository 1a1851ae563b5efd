package appcmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision/appops"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Cron is the noun cron.
func Cron(c *command.Call) *cobra.Command {
	return command.Noun("cron", "Run an app's commands on a schedule",
		cronAdd(c), cronList(c), cronRun(c), cronLogs(c), cronRemove(c))
}

func cronRequest(args []string, opts change.Options) appops.CronRequest {
	req := appops.Request{Target: target.EnvNamed(args[0]), App: args[1], Options: opts}
	return appops.CronRequest{Request: req, Name: args[2]}
}

func cronAdd(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var cron apps.Cron
	var cmd *cobra.Command
	cmd = command.New(command.Verb{
		Use: "add ENV APP NAME SCHEDULE -- COMMAND...",
		About: `Run a command on a schedule, in a pod of its own with the app's image, variables and volumes
SCHEDULE is as in a crontab, or @hourly, @daily, @weekly or @monthly. A run is left out while the one
before it goes on. A cron job of the same name is replaced.`,
		Example: `cron add home shop nightly '0 3 * * *' --timezone Europe/Berlin -- node report.js
cron add home shop sweep @hourly -- python manage.py clearsessions`,
		Run: func(args []string) error {
			args, cron.Command = command.SplitAtDash(cmd, args)
			if len(args) < 4 || len(cron.Command) == 0 {
				return errs.Usage.Errorf("give ENV, APP, NAME and SCHEDULE, and the command after --").
					Hint("usage: %s", command.UsageLine(cmd))
			}
			// ssh takes away the quotes around a schedule.
			cron.Schedule = strings.Join(args[3:], " ")
			if len(cron.Command) == 1 {
				cron.Command = apps.Words(cron.Command[0])
			}
			req := cronRequest(args, flags.Options(c))
			job, err := c.Services.Apps.AddCron(c.Ctx, c.Actor, req, cron)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) {
				next, _ := cron.Next(time.Now()) // it has been checked
				c.Printf("%s is next due at %s. Try it now with: ssh dodo cron run %s %s %[1]s",
					req.Name, text.Stamp(next), args[0], req.App)
			})
		},
	})
	cmd.Flags().StringVar(&cron.Timezone, "timezone", "",
		"the `zone` of the schedule, such as Europe/Berlin (default UTC)")
	return flags.Add(cmd)
}

func cronColumns(env string) term.Columns[appops.CronJob] {
	return term.Columns[appops.CronJob]{
		Header: "APP NAME SCHEDULE LAST NEXT COMMAND",
		Row: func(j appops.CronJob) []string {
			next := ""
			if !j.Next.IsZero() {
				next = text.Stamp(j.Next)
			}
			schedule := strings.TrimSpace(j.Schedule + " " + j.Timezone)
			return []string{j.App, j.Name, schedule, lastRun(j), next, cmdline.Join(j.Command)}
		},
		Empty: fmt.Sprintf("No cron jobs yet. Add one with: ssh dodo cron add %s APP NAME @daily -- COMMAND", env),
	}
}

func lastRun(j appops.CronJob) string {
	switch {
	case j.Last == nil:
		return "never"
	case j.Last.ExitCode != nil && *j.Last.ExitCode != 0:
		return fmt.Sprintf("%s with code %d, %s", j.Last.Result, *j.Last.ExitCode, text.When(j.Last.Started))
	}
	return j.Last.Result + ", " + text.When(j.Last.Started)
}

func cronList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV [APP]",
		About:   "List cron jobs, with how each has last gone",
		Example: "cron list home\ncron list home shop",
		Run: func(args []string) error {
			req := appops.Request{Target: target.EnvNamed(args[0]), App: command.Optional(args, 1)}
			list, err := c.Services.Apps.ListCron(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			cronColumns(args[0]).Result(c.Console, list)
			return nil
		},
	})
}

// cronJob makes a verb that starts a job on one cron job and follows it. done is what it then says of that.
func cronJob(
	c *command.Call, verb command.Verb, done string,
	start func(*appops.Service, context.Context, *authz.Actor, appops.CronRequest) (jobs.Job, error),
) *cobra.Command {
	var flags command.JobFlags
	verb.Run = func(args []string) error {
		job, err := start(c.Services.Apps, c.Ctx, c.Actor, cronRequest(args, flags.Options(c)))
		if err != nil {
			return err
		}
		return flags.Finish(c, job, func(jobs.Job) { c.Printf("%s %s.", args[2], done) })
	}
	return flags.Add(command.New(verb))
}

func cronRun(c *command.Call) *cobra.Command {
	return cronJob(c, command.Verb{
		Use:     "run ENV APP NAME",
		About:   "Run a cron job now, and show what it prints",
		Example: "cron run home shop nightly",
	}, "has succeeded", (*appops.Service).RunCron)
}

func cronRemove(c *command.Call) *cobra.Command {
	return cronJob(c, command.Verb{
		Use:     "remove ENV APP NAME",
		About:   "Remove a cron job, and end any run of it",
		Example: "cron remove home shop nightly",
	}, "is removed", (*appops.Service).RemoveCron)
}

func cronLogs(c *command.Call) *cobra.Command {
	var flags logFlags
	return flags.add(command.New(command.Verb{
		Use:     "logs ENV APP NAME",
		About:   "Show what a cron job's last run has printed",
		Example: "cron logs home shop nightly",
		Run: func(args []string) error {
			return flags.print(c, args[2], func(show func(appops.LogLine)) error {
				return c.Services.Apps.CronLogs(c.Ctx, c.Actor, cronRequest(args, change.Options{}), flags.LogOptions,
					show)
			})
		},
	}))
}
