package appcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/view"
)

func appBackup(c *command.Call) *cobra.Command {
	var opts provision.Options
	cmd := command.New(command.Verb{
		Use: "backup ENV NAME",
		About: `Write an app's volumes, settings and secrets to standard output
The app is paused while its volumes are copied, however slowly the backup is read. The archive is not encrypted.`,
		Example: "app backup home gitea > gitea.tgz",
		Run: func(args []string) error {
			c.Out = c.Err // standard output carries only the archive
			job, finish, err := c.Actor.BackUpApp(c.Ctx, args[0], args[1], c.Raw, opts)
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
			job, err := c.Actor.RestoreApp(c.Ctx, args[0], args[1], c.Raw, settings)
			if err != nil {
				return err
			}
			return flags.finish(c, job)
		},
	}))
}
