package appcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/view"
)

// startJob starts a job on the app that args name.
type startJob func(args []string, opts provision.Options) (provision.Job, error)

// appJob makes a verb that starts a job on one app, follows it, and says how the app then stands.
func appJob(c *command.Call, verb command.Verb, start startJob) *cobra.Command {
	var flags command.JobFlags
	verb.Run = func(args []string) error {
		job, err := start(args, flags.Options(c))
		if err != nil {
			return err
		}
		return flags.Finish(c, job, func(provision.Job) {
			app, err := c.Actor.App(c.Ctx, args[0], args[1])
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
	}, func(args []string, opts provision.Options) (provision.Job, error) {
		return c.Actor.RollbackApp(c.Ctx, args[0], args[1], command.Optional(args, 2), opts)
	})
}

func appDiscard(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use: "discard ENV NAME",
		About: `Drop a change that has failed, as a new commit
The app's file, chart and secrets go back to those that it runs with.`,
		Example: "app discard home notes",
	}, func(args []string, opts provision.Options) (provision.Job, error) {
		return c.Actor.DropChange(c.Ctx, args[0], args[1], opts)
	})
}

func appRestart(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use:     "restart ENV NAME",
		About:   "Replace an app's pods",
		Example: "app restart home hello",
	}, func(args []string, opts provision.Options) (provision.Job, error) {
		return c.Actor.RestartApp(args[0], args[1], opts)
	})
}

func appStop(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use:     "stop ENV NAME",
		About:   "Stop an app; it keeps its data and addresses",
		Example: "app stop home hello",
	}, func(args []string, opts provision.Options) (provision.Job, error) {
		return c.Actor.SetStopped(c.Ctx, args[0], args[1], true, opts)
	})
}

func appStart(c *command.Call) *cobra.Command {
	return appJob(c, command.Verb{
		Use:     "start ENV NAME",
		About:   "Start an app that is stopped",
		Example: "app start home hello",
	}, func(args []string, opts provision.Options) (provision.Job, error) {
		return c.Actor.SetStopped(c.Ctx, args[0], args[1], false, opts)
	})
}
