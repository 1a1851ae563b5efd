package sshapp

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision"
	"dodo/store/repo"
	"dodo/store/util/text"
)

func (s *session) catalogCommand(noun, example string) *cobra.Command {
	kind, target := apps.Env, "ENV"
	if noun == "infra" {
		kind, target = apps.Infra, "CLUSTER"
	}
	return verb("catalog [APP]", "List the apps on offer, or show one's inputs", fmt.Sprintf("%s catalog\n%[1]s catalog %s", noun, example), func(args []string) error {
		if len(args) == 0 {
			list, err := s.actor.Catalog(kind)
			return columns[provision.CatalogApp]{
				header: "NAME VERSION PROGRAM DESCRIPTION",
				row:    func(a provision.CatalogApp) []string { return []string{a.Name, a.Version, a.AppVersion, a.Description} },
			}.list(s, list, err)
		}
		app, err := s.actor.CatalogApp(kind, args[0])
		return s.result(app, err, func() {
			s.fields("Name", app.Name, "About", app.Description, "Version", app.Version, "Program", app.AppVersion, "Needs", strings.Join(app.Needs, ", "))
			s.printf("")
			columns[apps.Input]{header: "INPUT TYPE DEFAULT DESCRIPTION", row: inputRow, empty: "It has no inputs."}.show(s, app.Inputs)
			s.printf("\nInstall it with: ssh dodo %s install %s %s [--set INPUT=VALUE]", noun, target, app.Name)
		})
	})
}

func inputRow(in apps.Input) []string {
	value := strings.TrimSpace(jsonLine(in.Default))
	switch {
	case in.Generated:
		value = "(generated)"
	case in.Required:
		value = "(required)"
	case in.Default == nil:
		value = ""
	}
	if len(in.Choices) > 0 {
		in.Description += "; one of " + strings.TrimSpace(jsonLine(in.Choices))
	}
	return []string{in.Name, in.Type, value, in.Description}
}

func versionOf(app provision.App) string {
	if app.Update != "" {
		return fmt.Sprintf("%s (update: %s)", app.Version, app.Update)
	}
	return app.Version
}

func stateOf(app provision.App) string {
	if app.Change != nil {
		return fmt.Sprintf("%s (change %s)", app.State, app.Change.State)
	}
	return string(app.State)
}

// changeOf tells of the change that is not in force, if there is one, and what to do about it.
func changeOf(app provision.App, env string) string {
	switch c := app.Change; {
	case c == nil:
		return ""
	case c.State == provision.ChangePending:
		return fmt.Sprintf("%s; it is under way in job %s", c.Summary, c.Job)
	case c.Revision == "" || app.Cluster != "":
		return fmt.Sprintf("%s; it failed, and is not in force. Try again with `ssh dodo job retry %s`", c.Summary, c.Job)
	default:
		return fmt.Sprintf("%s; it failed, and is not in force. Try again with `ssh dodo job retry %s`, or drop it with `ssh dodo app discard %s %s`",
			c.Summary, c.Job, env, app.Name)
	}
}

// showStanding says how an app is doing after a job.
func (s *session) showStanding(app provision.App, env string) {
	s.printf("%s", standing(app))
	if app.Change != nil && app.Change.State == provision.ChangeFailed {
		s.notef("An earlier change still waits: %s", changeOf(app, env))
	}
}

func appColumns(env string) columns[provision.App] {
	return columns[provision.App]{
		header: "APP SOURCE VERSION STATE ADDRESS",
		row: func(a provision.App) []string {
			return []string{a.Name, a.Source, versionOf(a), stateOf(a), strings.Join(addresses(a), " ")}
		},
		empty: fmt.Sprintf("No apps yet. Install one with: ssh dodo app install %s hello", env),
	}
}

func (s *session) appList() *cobra.Command {
	return verb("list ENV", "List an environment's apps, and the updates on offer", "app list home", func(args []string) error {
		list, err := s.actor.Apps(s.ctx, args[0])
		return appColumns(args[0]).list(s, list, err)
	})
}

func (s *session) appStatus() *cobra.Command {
	return verb("status ENV NAME", "Show an app's state, addresses, pods and recent events", "app status home hello", func(args []string) error {
		app, err := s.actor.AppStatus(s.ctx, args[0], args[1])
		return s.result(app, err, func() {
			s.fields("Name", app.Name, "State", string(app.State), "Problem", app.Problem, "Change", changeOf(app.App, args[0]),
				"Source", app.Source, "Version", versionOf(app.App),
				"Address", strings.Join(addresses(app.App), " "), "Selector", app.Clusters, "Network", app.Network, "Sign-in", signIn(app.App), "OIDC", clientOf(app.OIDC, args[0]), "Revision", repo.Short(app.Revision), "Job", app.Job)
			if len(app.Pods) > 0 {
				s.printf("")
				podColumns.show(s, app.Pods)
			}
			if len(app.Failures) > 0 {
				s.printf("")
				failureColumns.show(s, app.Failures)
			}
			if len(app.Events) > 0 {
				s.printf("")
				eventColumns.show(s, app.Events)
			}
			if app.Notes != "" {
				s.printf("\n%s", app.Notes)
			}
		})
	})
}

func signIn(app provision.App) string {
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

func clientOf(c *provision.Client, env string) string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("client %s of %s; its secret: ssh dodo secret get %s %s", c.ID, c.Issuer, env, c.Secret)
}

var podColumns = columns[provision.Pod]{
	header: "POD STATE READY RESTARTS CREATED",
	row: func(p provision.Pod) []string {
		return []string{p.Name, p.State, yesNo(p.Ready), strconv.Itoa(p.Restarts), text.When(p.Created)}
	},
}

var failureColumns = columns[provision.Failure]{
	header: "FAILED OBJECT CONTAINER CODE REASON",
	row: func(f provision.Failure) []string {
		code := ""
		if f.ExitCode != nil {
			code = strconv.Itoa(*f.ExitCode)
		}
		return []string{text.Stamp(f.Time), f.Object, f.Container, code, f.Reason}
	},
}

var eventColumns = columns[provision.Event]{
	header: "WHEN OBJECT EVENT",
	row: func(e provision.Event) []string {
		return []string{text.When(e.Time), e.Object, e.Reason + ": " + e.Message}
	},
}
