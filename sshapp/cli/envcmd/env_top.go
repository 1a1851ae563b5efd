package envcmd

import (
	"github.com/spf13/cobra"

	"dodo/provision/usage"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
)

func envTop(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use: "top [ENV]",
		About: `Show memory, CPU, disk, requests and restarts by app or, with no ENV, by environment
CPU is in percent of one core. Requests are counted since the ingress started.`,
		Example: "env top home\nenv top",
		Run: func(args []string) error {
			name := command.Optional(args, 0)
			list, err := c.Services.Usage.Top(c.Ctx, c.Actor, name, true)
			if err != nil {
				return err
			}
			if name == "" {
				term.Columns[usage.Env]{
					Header: "ENV " + view.UsageHeader,
					Row: func(env usage.Env) []string {
						return append([]string{env.Name}, view.Usage(env.Figures)...)
					},
					Empty: "No environments yet. Create one with: ssh dodo env create NAME",
				}.Result(c.Console, list)
			} else {
				c.Result(list[0], func() { printTop(c.Console, list[0]) })
			}
			for _, env := range list {
				for _, missing := range env.Missing {
					c.Notef("note: %s lacks %s", env.Name, missing)
				}
			}
			return nil
		},
	})
}

func printTop(console *term.Console, env usage.Env) {
	rows := env.Apps
	if len(rows) > 1 {
		rows = append(rows, usage.App{Name: "(all)", Figures: env.Figures})
	}
	term.Columns[usage.App]{
		Header: "APP " + view.UsageHeader,
		Row:    func(app usage.App) []string { return append([]string{app.Name}, view.Usage(app.Figures)...) },
		Empty:  "No apps yet. Choose one from: ssh dodo app catalog",
	}.Print(console, rows)
}
