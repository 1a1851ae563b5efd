package appcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/appops"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/view"
)

// startJob starts a job on an app. args are all of the command's.
type startJob func(req appops.Request, args []string) (jobs.Job, error)

// appJob makes a verb that starts a job on one app, follows it, and says how the app then stands.
func appJob(c *command.Call, verb command.Verb, start startJob) *cobra.Command {
	var flags command.JobFlags
	verb.Run = func(args []string) error {
		req := appops.Request{Target: target.EnvNamed(args[0]), App: args[1], Options: flags.Options(c)}
		job, err := start(req, args)
		if err != nil {
			return err
		}
		return flags.Finish(c, job, func(jobs.Job) {
			app, err := c.Services.AppStatus.Get(c.Ctx, c.Actor, req.Target, req.App)
			if err != nil {
				return // the job is done, whatever has happened since
			}
			view.PrintAppSummaries(c.Console, args[0], app)
		})
	}
	return flags.Add(command.New(verb))
}

func appRollback(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use: "rollback ENV NAME [REV]",
		About: `Go back to the chart and inputs that ran before, as a new commit
Its data and secrets stay as they are.`,
		Example: "app rollback home hello\napp rollback home hello 4f2a9c1",
	}, func(req appops.Request, args []string) (jobs.Job, error) {
		return c.Services.Apps.Rollback(c.Ctx, c.Actor, appops.Rollback{
			Request: req, Revision: command.Optional(args, 2),
		})
	})
}

func appDiscard(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use: "discard ENV NAME",
		About: `Drop a change that has failed, as a new commit
The app's file, chart and secrets go back to those that it runs with.`,
		Example: "app discard home notes",
	}, func(req appops.Request, _ []string) (jobs.Job, error) {
		return c.Services.Apps.Discard(c.Ctx, c.Actor, req)
	})
}

func appRestart(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use:     "restart ENV NAME",
		About:   "Replace an app's pods",
		Example: "app restart home hello",
	}, func(req appops.Request, _ []string) (jobs.Job, error) {
		return c.Services.Apps.Restart(c.Actor, req)
	})
}

func appStop(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use:     "stop ENV NAME",
		About:   "Stop an app; it keeps its data and addresses",
		Example: "app stop home hello",
	}, func(req appops.Request, _ []string) (jobs.Job, error) {
		return c.Services.Apps.SetStopped(c.Ctx, c.Actor, appops.SetStopped{Request: req, Stopped: true})
	})
}

func appStart(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use:     "start ENV NAME",
		About:   "Start an app that is stopped",
		Example: "app start home hello",
	}, func(req appops.Request, _ []string) (jobs.Job, error) {
		return c.Services.Apps.SetStopped(c.Ctx, c.Actor, appops.SetStopped{Request: req, Stopped: false})
	})
}
