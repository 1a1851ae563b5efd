package admincmd

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dodo/provision/offsite"
	"dodo/provision/snapshots"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/restic/storage"
	"dodo/store/util/text"
)

func backupTarget(c *command.Call) *cobra.Command {
	return command.Noun("target", "Choose where backups go, how often, and which are kept",
		targetAdd(c), targetList(c), targetSet(c), targetRemove(c))
}

func withEnvFlag(env *string, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(env, "env", "", "the targets of this `environment`, and not the server's")
	return cmd
}

// addSettings returns a function that gives those that were typed.
func addSettings(cmd *cobra.Command) func() offsite.Settings {
	var s offsite.Settings
	flags := cmd.Flags()
	every, verifyEvery := offsite.DefaultEvery, offsite.DefaultVerifyEvery
	flags.Var((*command.Period)(&every), "every", "how often to back up, counted from midnight UTC, or off")
	flags.Var((*command.Period)(&verifyEvery), "verify-every", "how often to read all data back, or off")
	flags.StringVar(&s.Keep, "keep", "",
		"the `counts` of each app's backups that stay: last, hourly, daily, weekly, monthly and yearly "+
			"(default "+snapshots.DefaultKeep+")")
	flags.Var((*command.Duration)(&s.MaxPause), "max-pause",
		"give up on a backup that keeps an app paused for longer (default "+text.Duration(offsite.DefaultMaxPause)+")")
	return func() offsite.Settings {
		s.Every = command.Given(flags, "every", &every)()
		s.VerifyEvery = command.Given(flags, "verify-every", &verifyEvery)()
		return s
	}
}

func targetAdd(c *command.Call) *cobra.Command {
	var req offsite.Add
	var settings func() offsite.Settings
	cmd := command.New(command.Verb{
		Use: "add NAME LOCATION",
		About: `Have the server and every app backed up to a place, or with --env one environment's apps
LOCATION is s3:https://HOST/BUCKET, sftp:USER@HOST:PATH or, for a server admin, a folder of the server.
Send its credentials on standard input. Adding a target again gives it new ones.
S3: ` + storage.Forms[storage.S3] + `.
SFTP: ` + storage.Forms[storage.SFTP] + `.
Add the line RESTIC_PASSWORD=KEY for a place that has another server's backups.`,
		Example: "backup target add offsite s3:https://s3.example.org/dodo --every 6h --keep daily=7,weekly=4" +
			` < credentials
backup target add nas sftp:dodo@nas.example.org:backups --env home < id_ed25519
backup target add disk /var/backups/dodo`,
		Run: func(args []string) error {
			req.Name, req.Location, req.Settings = args[0], args[1], settings()
			req.ReadCredentials = func() ([]byte, error) {
				return c.ReadText("the credentials", storage.MaxCredentials)
			}
			added, err := c.Services.Offsite.Add(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			c.Result(added, func() { printAdded(c.Console, added) })
			return nil
		},
	})
	settings = addSettings(cmd)
	cmd.Flags().StringVar(&req.HostKey, "host-key", "",
		"the `fingerprint` that the SFTP server must show, as SHA256:... (default: the one that it shows now)")
	cmd.Flags().BoolVar(&req.WithKey, "with-key", false, "for a folder, read RESTIC_PASSWORD=KEY from standard input")
	return withEnvFlag(&req.Env, cmd)
}

func printAdded(console *term.Console, t offsite.Listed) {
	printTarget(console, t)
	if t.HostKey != "" {
		console.Printf("dodo will accept only this host key there: %s", t.HostKey)
	}
	line := func(verb string) string { return strings.TrimSpace("ssh dodo backup " + verb + " " + t.Env) }
	console.Printf("Nothing opens these backups but their key. Keep it somewhere else: %s", line("key"))
	console.Printf("Take one now with: %s", line("run"))
}

func printTarget(console *term.Console, t offsite.Listed) {
	if t.Next.IsZero() {
		console.Printf("%s gets backups only on command, and keeps %s.", t.Name, t.Keep)
	} else {
		console.Printf("%s gets a backup every %s, next at %s, and keeps %s.",
			t.Name, t.Every, text.Stamp(t.Next), t.Keep)
	}
}

func whenOrNever(t time.Time) string { return cmp.Or(text.When(t), "never") }

func targetList(c *command.Call) *cobra.Command {
	var env string
	return withEnvFlag(&env, command.New(command.Verb{
		Use:     "list",
		About:   "List the targets, with how their backups are doing",
		Example: "backup target list\nbackup target list --env home",
		Run: func([]string) error {
			list, err := c.Services.Offsite.Targets(c.Actor, env)
			if err != nil {
				return err
			}
			term.Columns[offsite.Listed]{
				Header: "NAME LOCATION EVERY KEEP LAST VERIFIED",
				Row: func(t offsite.Listed) []string {
					where := cmp.Or(t.Location, "(the server's)")
					return []string{t.Name, where, t.Every, t.Keep, whenOrNever(t.Last), whenOrNever(t.Verified)}
				},
				Empty: "No targets yet. Add one with: ssh dodo backup target add NAME LOCATION",
			}.Result(c.Console, list)
			for _, t := range list {
				for _, problem := range t.Problems {
					c.Notef("warning: %s", problem)
				}
			}
			return nil
		},
	}))
}

func targetSet(c *command.Call) *cobra.Command {
	var env string
	var settings func() offsite.Settings
	cmd := command.New(command.Verb{
		Use:     "set NAME",
		About:   "Change how often a target gets backups, and which it keeps",
		Example: "backup target set disk --every 12h --keep last=10",
		Run: func(args []string) error {
			t, err := c.Services.Offsite.Set(c.Actor, env, args[0], settings())
			if err != nil {
				return err
			}
			c.Result(t, func() { printTarget(c.Console, t) })
			return nil
		},
	})
	settings = addSettings(cmd)
	return withEnvFlag(&env, cmd)
}

func targetRemove(c *command.Call) *cobra.Command {
	var env string
	return withEnvFlag(&env, command.New(command.Verb{
		Use:     "remove NAME",
		About:   "Stop backing up to a target, and destroy its credentials; its backups stay there",
		Example: "backup target remove disk",
		Run: func(args []string) error {
			t, err := c.Services.Offsite.Remove(c.Actor, env, args[0])
			if err != nil {
				return err
			}
			c.Resultf(t, "%s is removed. Its backups stay in %s.", t.Name, t.Location)
			return nil
		},
	}))
}
