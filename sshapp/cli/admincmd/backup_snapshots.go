package admincmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/offsite"
	"dodo/provision/snapshots"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func withTargetFlag(name *string, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(name, "target", "", "only the backup target of this `name`")
	return cmd
}

// backupJob makes a verb that starts a job in the targets, and follows it.
func backupJob(
	c *command.Call, verb command.Verb, done string,
	start func(*offsite.Service, *authz.Actor, offsite.Request) (jobs.Job, error),
) *cobra.Command {
	var flags command.JobFlags
	var req offsite.Request
	verb.Run = func(args []string) error {
		req.Env, req.App, req.Timeout = command.Optional(args, 0), command.Optional(args, 1), flags.Timeout
		job, err := start(c.Services.Offsite, c.Actor, req)
		if err != nil {
			return err
		}
		return flags.Finish(c, job, func(jobs.Job) { c.Printf("%s", done) })
	}
	return flags.Add(withTargetFlag(&req.Target, command.New(verb)))
}

func backupRun(c *command.Call) *cobra.Command {
	return backupJob(c, command.Verb{
		Use: "run [ENV] [APP]",
		About: `Back up now: the server and every app, one environment, or one app
An app with a backup hook goes on serving. Any other is paused only for what has changed during a first pass.`,
		Example: "backup run\nbackup run home gitea",
	}, "The backup is done.", (*offsite.Service).Run)
}

func backupVerify(c *command.Call) *cobra.Command {
	return backupJob(c, command.Verb{
		Use:     "verify [ENV]",
		About:   "Read all data back from the targets, and check that it is whole",
		Example: "backup verify\nbackup verify home",
	}, "All backups are whole.", (*offsite.Service).Verify)
}

func backupPrune(c *command.Call) *cobra.Command {
	return backupJob(c, command.Verb{
		Use:     "prune [ENV]",
		About:   "Delete the backups that are no longer kept, and free their room now",
		Example: "backup prune",
	}, "The targets hold only what they keep.", (*offsite.Service).Prune)
}

func backupList(c *command.Call) *cobra.Command {
	var req offsite.Request
	return withTargetFlag(&req.Target, command.New(command.Verb{
		Use:     "list [ENV] [APP]",
		About:   "List the backups in the targets, oldest first",
		Example: "backup list\nbackup list home gitea",
		Run: func(args []string) error {
			req.Env, req.App = command.Optional(args, 0), command.Optional(args, 1)
			list, err := c.Services.Offsite.List(c.Actor, req)
			if err != nil {
				return err
			}
			term.Columns[snapshots.Backup]{
				Header: "ID TIME OF TARGET SIZE NEW",
				Row: func(b snapshots.Backup) []string {
					of := cmp.Or(strings.Trim(b.Env+"/"+b.App, "/"), "server")
					if b.Partial {
						of += " (partial)"
					}
					return []string{b.ID, text.Stamp(b.Time), of, b.Target, text.Bytes(b.Size), text.Bytes(b.Added)}
				},
				Empty: strings.TrimSpace("No backups yet. Take one with: ssh dodo backup run " + req.Env),
			}.Result(c.Console, list)
			return nil
		},
	}))
}

// browsing makes a verb that reads from one backup.
func browsing(verb command.Verb, run func(offsite.Browse) error) *cobra.Command {
	var req offsite.Browse
	verb.Run = func(args []string) error {
		req.Env, req.App, req.Path = args[0], args[1], command.Optional(args, 2)
		return run(req)
	}
	cmd := command.New(verb)
	cmd.Flags().StringVar(&req.From, "from", snapshots.Latest, "the backup's `ID`, as backup list shows it")
	return withTargetFlag(&req.Target, cmd)
}

func backupFiles(c *command.Call) *cobra.Command {
	return browsing(command.Verb{
		Use:     "files ENV APP [PATH]",
		About:   "List what one of an app's backups holds, or one of its folders",
		Example: "backup files home gitea\nbackup files home gitea /volumes/gitea --from latest",
	}, func(req offsite.Browse) error {
		list, err := c.Services.Offsite.Files(c.Ctx, c.Actor, req)
		if err != nil {
			return err
		}
		term.Columns[offsite.Entry]{
			Header: "TYPE SIZE MODIFIED PATH",
			Row: func(e offsite.Entry) []string {
				size := ""
				if e.Type == "file" {
					size = text.Bytes(e.Size)
				}
				return []string{e.Type, size, text.Stamp(e.Modified), e.Path}
			},
			Empty: "That folder is empty.",
		}.Result(c.Console, list)
		return nil
	})
}

func backupGet(c *command.Call) *cobra.Command {
	return browsing(command.Verb{
		Use:     "get ENV APP PATH",
		About:   "Write one file of an app's backup to standard output, or a folder as a tar file",
		Example: "backup get home gitea /volumes/gitea --from latest > gitea.tar",
	}, func(req offsite.Browse) error {
		c.Out = c.Err // standard output carries only the file
		return c.Services.Offsite.Get(c.Ctx, c.Actor, req, c.Raw)
	})
}

func backupKey(c *command.Call) *cobra.Command {
	var name string
	return withTargetFlag(&name, command.New(command.Verb{
		Use: "key [ENV]",
		About: `Print the key that opens the server's backups, or an environment's
Keep it away from the server: a restore on a new machine needs it, and so does restic itself.`,
		Example: "backup key > dodo-backup.key\nbackup key home",
		ForFile: true,
		Run: func(args []string) error {
			keys, err := c.Services.Offsite.Keys(c.Actor, command.Optional(args, 0), name)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(keys, func(k offsite.Key) bool { return k.Key != keys[0].Key }) && !c.JSON {
				return errs.Usage.Errorf("the targets have different keys").Hint("name one with --target")
			}
			c.Result(keys, func() {
				c.Printf("%s", keys[0].Key)
				for _, k := range keys {
					c.Notef("It opens %s.", cmp.Or(k.Repository, "the environment's part of the target "+k.Target))
				}
			})
			return nil
		},
	}))
}
