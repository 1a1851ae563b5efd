package appcmd

import (
	"bytes"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"dodo/provision/jobs"
	"dodo/provision/secretfile"
	"dodo/provision/secrets"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
)

// Secret is the noun secret.
func Secret(c *command.Call) *cobra.Command {
	return command.Noun("secret", "Keep passwords and keys, encrypted in the repository",
		secretSet(c), secretGet(c), secretList(c), secretRemove(c))
}

func secretSet(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	cmd := command.New(command.Verb{
		Use: "set ENV NAME",
		About: `Set a secret from standard input, and restart the apps that use it
An app gets it with --set-secret KEY=NAME. For infrastructure apps, ENV is infra.`,
		Example: "secret set home db-password < password.txt",
		Run: func(args []string) error {
			if c.Terminal != nil && !c.Terminal.Keyboard {
				return term.DamagedByTerminal("a secret")
			}
			value, err := c.ReadText("the secret", secretfile.MaxSecret)
			if err != nil {
				return err
			}
			req := secrets.Request{Target: c.Repository(args[0]), Name: args[1], Options: flags.Options(c)}
			job, err := c.Services.Secrets.Set(c.Ctx, c.Actor, req, value)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(job jobs.Job) {
				c.Printf("Secret %s is set.", args[1])
				c.PrintChangedApps(job)
			})
		},
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 2 {
			cause := errs.Usage.Errorf("the value goes on standard input, which keeps it out of your shell's history")
			return term.WithAdvice(cause, ": ", "ssh dodo secret set ENV NAME < FILE")
		}
		return command.CheckArgs(cmd, args)
	}
	return flags.Add(cmd)
}

type secretValue struct {
	Name   string  `json:"name"`
	Value  *string `json:"value,omitempty"`
	Base64 string  `json:"base64"`
}

func secretGet(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "get ENV NAME",
		About:   "Print a secret, exactly as it was set",
		Example: "secret get home db-password",
		ForFile: true,
		Run: func(args []string) error {
			value, err := c.Services.Secrets.Get(c.Actor, c.Repository(args[0]), args[1])
			if err != nil {
				return err
			}
			result := secretValue{Name: args[1], Base64: base64.StdEncoding.EncodeToString(value)}
			if utf8.Valid(value) {
				result.Value = new(string(value))
			}
			c.Result(result, func() {
				_, _ = c.Out.Write(value)
				if c.Terminal != nil && !bytes.HasSuffix(value, []byte("\n")) {
					c.Notef("") // or what the screen shows next would look like a part of it
				}
			})
			return nil
		},
	})
}

func secretList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List the secrets' names, and the apps that use them",
		Example: "secret list home",
		Run: func(args []string) error {
			list, err := c.Services.Secrets.List(c.Actor, c.Repository(args[0]))
			if err != nil {
				return err
			}
			term.Columns[secrets.Secret]{
				Header: "NAME USED-BY",
				Row:    func(s secrets.Secret) []string { return []string{s.Name, strings.Join(s.Apps, ",")} },
				Empty:  "No secrets yet. Set one with: ssh dodo secret set " + args[0] + " NAME < FILE",
			}.Result(c.Console, list)
			return nil
		},
	})
}

func secretRemove(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	return flags.Add(command.New(command.Verb{
		Use:     "remove ENV NAME",
		About:   "Remove a secret that no app uses\nIt stays in the repository's history, encrypted.",
		Example: "secret remove home db-password",
		Run: func(args []string) error {
			req := secrets.Request{Target: c.Repository(args[0]), Name: args[1], Options: flags.Options(c)}
			job, err := c.Services.Secrets.Remove(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { c.Printf("Secret %s is removed.", args[1]) })
		},
	}))
}
