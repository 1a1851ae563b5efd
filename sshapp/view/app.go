package view

import (
	"fmt"
	"slices"
	"strings"

	"dodo/provision/appstatus"
	"dodo/provision/hosts"
	"dodo/sshapp/term"
)

// AppColumns is the table of an environment's apps.
func AppColumns(env string) term.Columns[appstatus.App] {
	return term.Columns[appstatus.App]{
		Header: "APP SOURCE VERSION STATE ADDRESS",
		Row: func(a appstatus.App) []string {
			return []string{a.Name, a.Source, AppVersion(a), AppState(a), strings.Join(AppAddresses(a), " ")}
		},
		Empty: fmt.Sprintf("No apps yet. Install one with: ssh dodo app install %s hello", env),
	}
}

// AppVersion is an app's version, with the update on offer.
func AppVersion(app appstatus.App) string {
	if app.Update != "" {
		return fmt.Sprintf("%s (update: %s)", app.Version, app.Update)
	}
	return app.Version
}

// AppState is an app's state, with that of a change that is not in force.
func AppState(app appstatus.App) string {
	if app.Change != nil {
		return fmt.Sprintf("%s (change %s)", app.State, app.Change.State)
	}
	return string(app.State)
}

// AppAddresses lists where an app is reached.
func AppAddresses(app appstatus.App) []string {
	list := append([]string{}, app.URLs...)
	if len(list) == 0 && app.Host != "" {
		list = append(list, app.Host)
	}
	for _, port := range app.Ports {
		list = append(list, port.Protocol+"://"+port.Address)
	}
	return list
}

// AppChange tells of the change that is not in force, if there is one, and what to do about it.
func AppChange(app appstatus.App, env string) string {
	change := app.Change
	if change == nil {
		return ""
	}
	if change.State == appstatus.ChangePending {
		return fmt.Sprintf("%s; it is under way in job %s", change.Summary, change.Job)
	}
	failed := fmt.Sprintf("%s; it failed, and is not in force. Try again with `ssh dodo job retry %s`",
		change.Summary, change.Job)
	if change.Revision == "" || app.Cluster != "" {
		return failed
	}
	return fmt.Sprintf("%s, or drop it with `ssh dodo app discard %s %s`", failed, env, app.Name)
}

// AppSummary says in one line how an app is doing, and where it is.
func AppSummary(app appstatus.App) string {
	if app.Cluster != "" {
		app.Name += " in " + app.Cluster
	}
	for _, host := range app.Hosts {
		isThere := func(url string) bool { return strings.HasPrefix(url+"/", "https://"+host.Name+"/") }
		if host.State == hosts.Unproved {
			app.URLs = slices.DeleteFunc(slices.Clone(app.URLs), isThere)
		}
	}
	switch where := AppAddresses(app); {
	case app.State == appstatus.Pending && app.Source == appstatus.CodeSource && app.Commit == "":
		return fmt.Sprintf("%s is pending: %s", app.Name, app.Problem)
	case app.State == appstatus.Pending:
		return fmt.Sprintf("%s is pending: %s. It starts by itself once there is one.", app.Name, app.Problem)
	case len(where) > 0 && app.State != appstatus.Stopped:
		return fmt.Sprintf("%s is %s at %s", app.Name, app.State, strings.Join(where, " and "))
	}
	return fmt.Sprintf("%s is %s.", app.Name, app.State)
}

// PrintAppSummaries says how the apps of an environment are doing after a job.
func PrintAppSummaries(console *term.Console, env string, list ...appstatus.App) {
	for _, app := range list {
		console.Printf("%s", AppSummary(app))
		PrintHosts(console, app.Hosts)
		if app.Change != nil && app.Change.State == appstatus.ChangeFailed {
			console.Notef("An earlier change still waits: %s", AppChange(app, env))
		}
	}
}
