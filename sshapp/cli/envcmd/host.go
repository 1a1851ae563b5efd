package envcmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/hosts"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
)

// Host is the noun host.
func Host(c *command.Call) *cobra.Command {
	return command.Noun("host", "See the host names of an environment's websites, and prove further ones",
		hostList(c), hostAdd(c), hostRemove(c))
}

var hostColumns = term.Columns[hosts.Status]{
	Header: "HOST ENV APPS STATE TRUSTED PROBLEM",
	Row: func(h hosts.Status) []string {
		problem := cmp.Or(h.Problem, h.Warning)
		return []string{h.Name, h.Env, strings.Join(h.Apps, ","), string(h.State), term.YesNo(h.Trusted), problem}
	},
	Empty: "No host names yet, as there is no environment.",
}

func hostList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "list [ENV]",
		About: `List the host names, as dodo last found them
dns check looks at them now, and prints the records that they wait for.`,
		Example: "host list home",
		Run: func(args []string) error {
			list, err := c.Services.Hosts.List(c.Actor, command.Optional(args, 0))
			if err != nil {
				return err
			}
			hostColumns.Result(c.Console, list)
			return nil
		},
	})
}

func hostAdd(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "add ENV NAME",
		About: `Prove a name outside the environment's domains, for a chart's own Ingress
It prints the record to enter. A website needs only --host, which does the same.`,
		Example: "host add home shop.customer.example",
		Run: func(args []string) error {
			host, err := c.Services.Hosts.Add(c.Ctx, c.Actor, args[0], args[1])
			if err != nil {
				return err
			}
			c.Result(host, func() {
				if host.State != hosts.Unproved {
					c.Printf("%s is proved.", host.Name)
				}
				view.PrintHosts(c.Console, []hosts.Status{host})
			})
			return nil
		},
	})
}

type removedHost struct {
	Name string `json:"name"`
}

func hostRemove(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "remove ENV NAME",
		About:   "Give up a name that host add has asked for",
		Example: "host remove home shop.customer.example",
		Run: func(args []string) error {
			name, err := c.Services.Hosts.Remove(c.Actor, args[0], args[1])
			if err != nil {
				return err
			}
			c.Resultf(removedHost{name}, "%s is given up.", name)
			return nil
		},
	})
}
