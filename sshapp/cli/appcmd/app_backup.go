package appcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/appops"
	"dodo/provision/change"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/view"
	"dodo/store/util/errs"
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
	var req appops.Restore
	cmd := command.New(command.Verb{
		Use: "restore ENV NAME",
		About: `Bring an app back from a backup in a target, or from an archive on standard input
The app is replaced, with its data. With --as it stays as it is, and a copy is made beside it.
An archive may go into another environment, or under another name.
Secrets that its data needs come back, and those that you set stay as they are.
A damaged or cut-off backup changes nothing.`,
		Example: `app restore home gitea --from latest
app restore home gitea --from latest --as gitea-old
app restore home gitea < gitea.tgz`,
		Run: func(args []string) (err error) {
			req.Request = flags.request(c, target.EnvNamed(args[0]), args[1])
			req.Settings, err = flags.settings(c, "")
			if err != nil {
				return err
			}
			if req.From == "" && req.BackupTarget != "" {
				return errs.Usage.Errorf("--target goes with --from").Hint("add --from latest")
			}
			if req.From == "" {
				req.Backup, err = c.OpenBinary("a backup")
			}
			if err != nil {
				return err
			}
			job, err := c.Services.Apps.Restore(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			return flags.finish(c, job)
		},
	})
	cmd.Flags().StringVar(&req.From, "from", "", "a backup's `ID`, as backup list shows it, or latest")
	cmd.Flags().StringVar(&req.BackupTarget, "target", "", "look only in the backup target of this `name`")
	cmd.Flags().StringVar(&req.As, "as", "", "make a copy of this `name`, with addresses of its own")
	return flags.addRoutes(cmd)
}
