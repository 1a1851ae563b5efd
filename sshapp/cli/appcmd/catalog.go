package appcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision/appops"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
)

var catalogColumns = term.Columns[appops.CatalogApp]{
	Header: "NAME VERSION PROGRAM DESCRIPTION",
	Row:    func(a appops.CatalogApp) []string { return []string{a.Name, a.Version, a.AppVersion, a.Description} },
}

var inputColumns = term.Columns[apps.Input]{
	Header: "INPUT TYPE DEFAULT DESCRIPTION",
	Row:    inputRow,
	Empty:  "It has no inputs.",
}

// catalog is the verb catalog of a noun, app or infra. example is an app that it offers.
func catalog(c *command.Call, noun, example string) *cobra.Command {
	kind, target := apps.Env, "ENV"
	if noun == "infra" {
		kind, target = apps.Infra, "CLUSTER"
	}
	return command.New(command.Verb{
		Use:     "catalog [APP]",
		About:   "List the apps on offer, or show one's inputs",
		Example: fmt.Sprintf("%s catalog\n%[1]s catalog %s", noun, example),
		Run: func(args []string) error {
			if len(args) == 0 {
				list, err := c.Services.Apps.ListCatalog(c.Actor, kind)
				if err != nil {
					return err
				}
				catalogColumns.Result(c.Console, list)
				return nil
			}
			app, err := c.Services.Apps.CatalogApp(c.Actor, kind, args[0])
			if err != nil {
				return err
			}
			c.Result(app, func() {
				c.Fields(
					"Name", app.Name,
					"About", app.Description,
					"Version", app.Version,
					"Program", app.AppVersion,
					"Needs", strings.Join(app.Needs, ", "),
				)
				c.Printf("")
				inputColumns.Print(c.Console, app.Inputs)
				c.Printf("\nInstall it with: ssh dodo %s install %s %s [--set INPUT=VALUE]", noun, target, app.Name)
			})
			return nil
		},
	})
}

func inputRow(in apps.Input) []string {
	value := strings.TrimSpace(term.JSONLine(in.Default))
	switch {
	case in.Generated:
		value = "(generated)"
	case in.Required:
		value = "(required)"
	case in.Default == nil:
		value = ""
	}
	if len(in.Choices) > 0 {
		in.Description += "; one of " + strings.TrimSpace(term.JSONLine(in.Choices))
	}
	return []string{in.Name, in.Type, value, in.Description}
}
