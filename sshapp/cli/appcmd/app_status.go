package appcmd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision/appstatus"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
	"dodo/store/repo"
	"dodo/store/util/text"
)

func appList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list ENV",
		About:   "List an environment's apps, and the updates on offer",
		Example: "app list home",
		Run: func(args []string) error {
			list, err := c.Services.AppStatus.List(c.Ctx, c.Actor, args[0])
			if err != nil {
				return err
			}
			view.AppColumns(args[0]).Result(c.Console, list)
			return nil
		},
	})
}

func appStatus(c *command.Call, naming command.Naming) *cobra.Command {
	return command.New(command.Verb{
		Use:     "status ENV NAME",
		About:   "Show an app's state, addresses, pods and recent events",
		Example: "app status home hello",
		Run: func(args []string) error {
			app, err := c.Services.AppStatus.Status(c.Ctx, c.Actor, naming(args[0]), args[1])
			if err != nil {
				return err
			}
			c.Result(app, func() {
				printApp(c.Console, args[0], app)
				printSection(c.Console, podColumns, app.Pods)
				printSection(c.Console, failureColumns, app.Failures)
				printSection(c.Console, eventColumns, app.Events)
				if app.Notes != "" {
					c.Printf("\n%s", app.Notes)
				}
			})
			return nil
		},
	})
}

func printApp(console *term.Console, env string, status appstatus.Status) {
	app := status.App
	console.Fields(
		"Name", app.Name,
		"State", string(app.State),
		"Problem", app.Problem,
		"Change", view.AppChange(app, env),
		"Source", app.Source,
		"Version", view.AppVersion(app),
		"Code", codeOf(status.Code),
		"Webhook", webhookOf(status.Code, env),
		"Processes", processesOf(app),
		"Links", strings.Join(app.Links, ", "),
		"Address", strings.Join(view.AppAddresses(app), " "),
		"Redirects", redirectsOf(app),
		"Selector", app.Clusters,
		"Network", app.Network,
		"Sign-in", signIn(app),
		"Sleeps", sleepOf(app),
		"OIDC", clientOf(app.OIDC, env),
		"Revision", repo.Short(app.Revision),
		"Job", app.Job,
	)
	view.PrintHosts(console, app.Hosts)
}

func sleepOf(app appstatus.App) string {
	switch {
	case app.SleepAfter == "":
		return ""
	case app.SleepProblem != "":
		return "not now: " + app.SleepProblem
	}
	return "after " + app.SleepAfter + " with no visitor"
}

func codeOf(code *appstatus.Code) string {
	switch {
	case code == nil:
		return ""
	case code.Branch == "":
		return code.Repository
	}
	return code.Repository + ", branch " + code.Branch
}

func processesOf(app appstatus.App) string {
	var list []string
	for _, process := range app.Processes {
		list = append(list, fmt.Sprintf("%s %d/%d", process.Name, process.Ready, process.Replicas))
	}
	return strings.Join(list, ", ")
}

func redirectsOf(app appstatus.App) string {
	var list []string
	for _, redirect := range app.Redirects {
		list = append(list, redirect.From+" to "+redirect.To)
	}
	return strings.Join(list, ", ")
}

// printSection prints a table after an empty line, unless it would have no rows.
func printSection[T any](console *term.Console, columns term.Columns[T], items []T) {
	if len(items) > 0 {
		console.Printf("")
		columns.Print(console, items)
	}
}

func signIn(app appstatus.App) string {
	words := app.Auth
	if words == apps.AuthOff && app.OIDC != nil {
		words = "by the app itself"
	}
	if len(app.Groups) > 0 {
		words += ", for " + strings.Join(app.Groups, " and ")
	}
	if len(app.AuthExempt) > 0 && app.Auth != apps.AuthOff {
		words += ", except at " + strings.Join(app.AuthExempt, " and ")
	}
	return words
}

func clientOf(c *appstatus.Client, env string) string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("client %s of %s; its secret: ssh dodo secret get %s %s", c.ID, c.Issuer, env, c.Secret)
}

var podColumns = term.Columns[appstatus.Pod]{
	Header: "POD STATE READY RESTARTS CREATED",
	Row: func(p appstatus.Pod) []string {
		return []string{p.Name, p.State, term.YesNo(p.Ready), strconv.Itoa(p.Restarts), text.When(p.Created)}
	},
}

var failureColumns = term.Columns[appstatus.Failure]{
	Header: "FAILED OBJECT CONTAINER CODE REASON",
	Row: func(f appstatus.Failure) []string {
		code := ""
		if f.ExitCode != nil {
			code = strconv.Itoa(*f.ExitCode)
		}
		return []string{text.Stamp(f.Time), f.Object, f.Container, code, f.Reason}
	},
}

var eventColumns = term.Columns[appstatus.Event]{
	Header: "WHEN OBJECT EVENT",
	Row: func(e appstatus.Event) []string {
		return []string{text.When(e.Time), e.Object, e.Reason + ": " + e.Message}
	},
}
