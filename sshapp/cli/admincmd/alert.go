package admincmd

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"dodo/provision/alerts"
	"dodo/provision/alerts/notify"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Alert is the noun alert.
func Alert(c *command.Call) *cobra.Command {
	return command.Noun("alert", "Hear of trouble by ntfy, email or a webhook",
		alertAdd(c), alertList(c), alertTest(c), alertRemove(c))
}

// alertVerb makes a verb whose first argument is ENV, or is left out for --server.
func alertVerb(verb command.Verb, run func(env string, args []string) error) *cobra.Command {
	var isServer bool
	var cmd *cobra.Command
	verb.Run = func(args []string) error {
		if isServer {
			return run("", args)
		}
		if args[0] == "" {
			return errs.Usage.Errorf("ENV is empty").Hint("usage: %s", command.UsageLine(cmd))
		}
		return run(args[0], args[1:])
	}
	cmd = command.New(verb)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if isServer {
			args = append([]string{"--server"}, args...)
		}
		return command.CheckArgs(cmd, args)
	}
	cmd.Flags().BoolVar(&isServer, "server", false, "in place of ENV: the server's own alerts, for a server admin")
	return cmd
}

func alertAdd(c *command.Call) *cobra.Command {
	var req alerts.Add
	cmd := alertVerb(command.Verb{
		Use: "add ENV NAME",
		About: `Send alerts to the URL on standard input, once it has taken a test message
ntfy: https://ntfy.sh/TOPIC, or https://USER:PASSWORD@HOST/TOPIC with --kind ntfy.
email: smtp://USER:PASSWORD@HOST:587?from=ADDRESS&to=ADDRESS, or smtps:// for port 465.
slack: an incoming webhook of Slack, or with --kind slack of Mattermost and the like.
webhook: any other URL gets JSON. heartbeat: it is called for as long as dodo works.`,
		Example: "alert add home phone < url\nalert add --server pulse --kind heartbeat --every 5m < url",
	}, func(env string, args []string) error {
		req.Env, req.Name = env, args[0]
		req.ReadURL = func() ([]byte, error) { return c.ReadText("the URL", notify.MaxURL) }
		added, err := c.Services.Alerts.Add(c.Ctx, c.Actor, req)
		if err != nil {
			return err
		}
		c.Result(alerts.Listed{Name: added.Name, Kind: added.Kind, Host: added.Host}, func() { printChannel(c, added) })
		return nil
	})
	cmd.Flags().Var(command.OneOf((*string)(&req.Kind), notify.Kinds...), "kind",
		"its `kind`: ntfy, email, slack, webhook or heartbeat (default: by the URL)")
	cmd.Flags().Var((*command.Duration)(&req.Every), "every",
		"how often a heartbeat is called (default "+text.Duration(alerts.DefaultBeat)+")")
	return cmd
}

func printChannel(c *command.Call, added alerts.Channel) {
	if added.Kind == alerts.Heartbeat {
		c.Printf("dodo calls %s every %s. Have it tell you when that stops.", added.Host, text.Duration(added.Every))
		return
	}
	c.Printf("%s is added as %s, and %s has taken a test message.", added.Name, added.Kind, added.Host)
	if added.Env == "" {
		c.Printf("It hears of backups, disks and clusters. For an environment's apps: ssh dodo alert add ENV %s",
			added.Name)
	}
}

func alertList(c *command.Call) *cobra.Command {
	return alertVerb(command.Verb{
		Use:     "list ENV",
		About:   "List the channels, and the alerts that have not ended",
		Example: "alert list home\nalert list --server",
	}, func(env string, _ []string) error {
		overview, err := c.Services.Alerts.List(c.Actor, env)
		if err != nil {
			return err
		}
		c.Result(overview, func() {
			term.Columns[alerts.Listed]{
				Header: "NAME KIND HOST QUEUED PROBLEM",
				Row: func(l alerts.Listed) []string {
					return []string{l.Name, string(l.Kind), l.Host, fmt.Sprint(l.Queued), l.Problem}
				},
				Empty: fmt.Sprintf("No channels yet. Add one with: ssh dodo alert add %s NAME < url",
					cmp.Or(env, "--server")),
			}.Print(c.Console, overview.Channels)
			for _, alert := range overview.Firing {
				c.Printf("\nSince %s: %s\n%s\nNext: %s",
					text.Stamp(alert.Since), alert.Title, alert.Text, alert.Command)
			}
		})
		return nil
	})
}

type channelResult struct {
	Name string `json:"name"`
}

func alertTest(c *command.Call) *cobra.Command {
	return alertVerb(command.Verb{
		Use:     "test ENV NAME",
		About:   "Send a channel a test message",
		Example: "alert test home phone",
	}, func(env string, args []string) error {
		if err := c.Services.Alerts.Test(c.Ctx, c.Actor, env, args[0]); err != nil {
			return err
		}
		c.Resultf(channelResult{args[0]}, "%s has taken a test message.", args[0])
		return nil
	})
}

func alertRemove(c *command.Call) *cobra.Command {
	return alertVerb(command.Verb{
		Use:     "remove ENV NAME",
		About:   "Remove a channel, with the messages that wait for it",
		Example: "alert remove home phone",
	}, func(env string, args []string) error {
		if err := c.Services.Alerts.Remove(c.Actor, env, args[0]); err != nil {
			return err
		}
		c.Resultf(channelResult{args[0]}, "%s is removed.", args[0])
		return nil
	})
}
