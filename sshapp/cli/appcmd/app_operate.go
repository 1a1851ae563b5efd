package appcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/appedit"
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
		return flags.Finish(c, job, func(jobs.Job) { printSummary(c, args[0], req.App) })
	}
	return flags.Add(command.New(verb))
}

// printSummary says how an app stands after a job.
func printSummary(c *command.Call, env, name string) {
	app, err := c.Services.AppStatus.Get(c.Ctx, c.Actor, target.EnvNamed(env), name)
	if err != nil {
		return // the job is done, whatever has happened since
	}
	view.PrintAppSummaries(c.Console, env, app)
}

func appScale(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use:     "scale ENV NAME PROCESS=NUMBER...",
		About:   "Set how many pods each process of an app has",
		Example: "app scale home shop web=2 worker=1",
	}, func(req appops.Request, args []string) (jobs.Job, error) {
		settings := appedit.Settings{Image: appedit.ImageSettings{Scale: args[2:]}}
		return c.Services.Apps.Update(c.Ctx, c.Actor, appops.Update{Request: req, Settings: settings})
	})
}

func appRotate(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use: "rotate ENV NAME [APP]",
		About: `Give an app new passwords for the databases that it is linked to, or for that in APP
The old password works until the last pod that has it is gone.`,
		Example: "app rotate home shop\napp rotate home shop postgresql",
	}, func(req appops.Request, args []string) (jobs.Job, error) {
		return c.Services.Apps.Rotate(c.Ctx, c.Actor, req, command.Optional(args, 2))
	})
}

func appRollback(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use: "rollback ENV NAME [REV]",
		About: `Go back to the chart, image and inputs that ran before, as a new commit
Its data and secrets stay as they are, and nothing is built. REV is a revision that app releases lists,
or a commit of the app's code, which leaves its settings as they are.`,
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
