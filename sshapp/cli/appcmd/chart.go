package appcmd

import (
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision/appops"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
)

// Chart is the noun chart.
func Chart(c *command.Call) *cobra.Command {
	file := func(pick func(*apps.Chart) (string, error)) inspection {
		return func(req appops.Inspect) (string, error) { return c.Services.Apps.ReadFile(c.Ctx, c.Actor, req, pick) }
	}
	render := func(req appops.Inspect) (string, error) { return c.Services.Apps.Render(c.Ctx, c.Actor, req) }
	values, _ := chartVerb(c, "values", "Show a chart's values.yaml", file((*apps.Chart).Values))
	readme, _ := chartVerb(c, "readme", "Show a chart's README", file((*apps.Chart).Readme))
	objects, flags := chartVerb(c, "render",
		"Show the Kubernetes objects of a chart or a compose file, also those that would be refused", render)
	flags.addValues(objects.Flags())
	flags.addSurroundings(objects.Flags())
	return command.Noun("chart", "Read a chart before you install it", values, readme, objects)
}

type inspection func(appops.Inspect) (string, error)

type chartText struct {
	Text string `json:"text"`
}

func chartVerb(c *command.Call, verb, about string, read inspection) (*cobra.Command, *appFlags) {
	var flags appFlags
	var name string
	example := "chart " + verb + " home wiki --repo https://charts.example.org"
	if verb != "readme" {
		example += "\nchart " + verb + " home hello"
	}
	cmd := command.New(command.Verb{
		Use:     verb + " ENV [SOURCE]",
		About:   about + "\nSOURCE is as for app install. With --name alone, it is that of an installed app.",
		Example: example,
		ForFile: true,
		Run: func(args []string) error {
			settings, err := flags.settings(c, command.Optional(args, 1))
			if err != nil {
				return err
			}
			content, err := read(appops.Inspect{
				Request: appops.Request{Target: target.EnvNamed(args[0]), App: name}, Settings: settings,
			})
			if err != nil {
				return err
			}
			c.Resultf(chartText{content}, "%s", strings.TrimSuffix(content, "\n"))
			return nil
		},
	})
	cmd.Flags().StringVar(&name, "name", "", "the app's name")
	flags.addSource(cmd.Flags())
	flags.addVersion(cmd.Flags())
	return cmd, &flags
}
