package admincmd

import (
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/backup"
	"dodo/sshapp/cli/command"
	"dodo/store/util/errs"
)

// Backup is the command backup.
func Backup(c *command.Call) *cobra.Command {
	opts := backup.Options{Wait: backup.DefaultWait}
	cmd := command.New(command.Verb{
		Use: "backup",
		About: "Back up to S3, SFTP or a folder, or write an archive of all of dodo to standard output\n" +
			"With no command it writes that archive, for a server admin. It is encrypted, and holds the store, the\n" +
			"repositories, the kept charts and all keys. Bring it back with `dodo restore` on the server.",
		Example: "backup > dodo.age\nbackup --with-data > dodo.age",
		Run:     func([]string) error { return writeBackup(c, opts) },
	})
	command.WithVerbs(cmd, backupTarget(c), backupRun(c), backupList(c), backupFiles(c), backupGet(c),
		backupVerify(c), backupPrune(c), backupKey(c))
	flags := cmd.Flags()
	flags.StringArrayVar(&opts.Recipients, "recipient", nil,
		"encrypt to this age or SSH public `key`, and not to yours; repeatable")
	// A private key may be pasted there by mistake.
	command.KeepFromAudit(flags, "recipient")
	flags.BoolVar(&opts.WithData, "with-data", false, "also copy the apps' volumes, pausing one app at a time")
	flags.Var((*command.Duration)(&opts.Wait), "wait",
		"how long, in all, to wait for busy apps before their data is left out")
	return cmd
}

func writeBackup(c *command.Call, opts backup.Options) error {
	if c.Terminal != nil && c.Actor.Whoami().Admin {
		return errs.Invalid.Errorf("a backup is binary, and a terminal would damage it").
			Hint("leave out -t, and send it to a file: ssh dodo backup > dodo.age")
	}
	c.Out = c.Err // standard output carries only the archive
	opts.Progress = func(note string) { c.Notef("%s", note) }
	manifest, err := c.Services.Backups.Write(c.Ctx, c.Actor, c.Raw, opts)
	if err != nil {
		return err
	}
	c.Result(manifest, func() {
		c.Printf("The backup holds %s", strings.Join(manifest.Describe(), "\n"))
		if len(opts.Recipients) == 0 {
			c.Printf("Only your SSH key opens it, so keep a copy of that: %s", c.Actor.Whoami().Key)
		}
	})
	if len(manifest.Damaged) > 0 {
		return errs.Damaged.Errorf("the backup is written, but would restore the server's damage").
			Hint("keep your earlier ones, and see how to repair it with: ssh dodo doctor")
	}
	return nil
}
