package appcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/appops"
	"dodo/provision/change"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/view"
)

func appBackup(c *command.Call) *cobra.Command {
	var opts change.Options
	cmd := command.New(command.Verb{
		Use: "backup ENV NAME",
		About: `Write an app's volumes, settings and secrets to standard output
The app is paused while its volumes are copied, however slowly the backup is read. The archive is not encrypted.`,
		Example: "app backup home gitea > gitea.tgz",
		Run: func(args []string) error {
			c.Out = c.Err // standard output carries only the archive
			req := appops.Request{Target: target.EnvNamed(args[0]), App: args[1], Options: opts}
			job, finish, err := c.Services.Apps.BackUp(c.Ctx, c.Actor, req, c.Raw)
			if err != nil {
				return err
			}
			_, err = c.Follow(job, view.WhatMatters())
			unsent := finish()
			if err != nil {
				return err
			}
			return unsent
		},
	})
	command.AddTimeout(cmd, &opts.Timeout)
	return cmd
}

func appRestore(c *command.Call) *cobra.Command {
	var flags appFlags
	return flags.addRoutes(command.New(command.Verb{
		Use: "restore ENV NAME",
		About: `Bring an app back from a backup on standard input
It may go into another environment, or under another name. An app of that name is replaced, with its data.
Secrets that its data needs come back, and those that you set stay as they are.
A damaged or cut-off backup changes nothing.`,
		Example:     "app restore home gitea < gitea.tgz",
		BinaryInput: "a backup",
		Run: func(args []string) error {
			settings, err := flags.settings(c, "")
			if err != nil {
				return err
			}
			job, err := c.Services.Apps.Restore(c.Ctx, c.Actor, appops.Restore{
				Request: flags.request(c, target.EnvNamed(args[0]), args[1]), Backup: c.Raw, Settings: settings,
			})
			if err != nil {
				return err
			}
			return flags.finish(c, job)
		},
	}))
}
