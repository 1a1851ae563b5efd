package appcmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"dodo/provision/appops"
	"dodo/provision/appstatus"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cli/envcmd"
	"dodo/sshapp/term"
	"dodo/sshapp/view"
)

// Infra is the noun infra. Most of its verbs are those of app and env, with a cluster in place of the environment.
func Infra(c *command.Call) *cobra.Command {
	cmd := command.Noun("infra", "Run what the clusters themselves need, such as storage (server admins only)",
		catalog(c, "infra", "longhorn"),
		infraInstall(c),
		infraList(c),
		forCluster(c, appStatus(c, target.InfraOf), "status CLUSTER NAME", "infra status default traefik"),
		forCluster(c, appLogs(c, target.InfraOf), "logs CLUSTER NAME", "infra logs default traefik --tail 20"),
		infraUpdate(c),
		infraRemove(c),
		forInfraRepository(envcmd.History(c, target.InfraOf), "history", "infra history"),
		forCluster(c, envcmd.Diff(c, target.InfraOf), "diff CLUSTER", "infra diff default"),
		forCluster(c, envcmd.Sync(c, target.InfraOf), "sync CLUSTER", "infra sync default"),
		forInfraRepository(envcmd.Rollback(c, target.InfraOf), "rollback REV", "infra rollback HEAD~1"),
	)
	cmd.Long = cmd.Short + "\nTo install, update or remove, CLUSTER may be a selector such as region=eu, or all. " +
		"That also covers clusters that come later."
	return cmd
}

// forCluster words a command for a cluster, and has it refuse a selector.
func forCluster(c *command.Call, cmd *cobra.Command, use, example string) *cobra.Command {
	cmd.Use, cmd.Example = use, example
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		return c.Services.ClusterOps.NeedCluster(c.Actor, args[0])
	}
	return cmd
}

// forInfraRepository words a command for the repository of all clusters, which it then need not name.
func forInfraRepository(cmd *cobra.Command, use, example string) *cobra.Command {
	run := cmd.RunE
	cmd.Use, cmd.Example = use, example
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return run(cmd, append([]string{target.InfraRepository}, args...))
	}
	return cmd
}

func infraInstall(c *command.Call) *cobra.Command {
	var flags appFlags
	var name string
	cmd := command.New(command.Verb{
		Use: "install CLUSTER SOURCE",
		About: "Install an infrastructure app in a cluster, or in all that a selector matches\n" +
			"SOURCE is as for `app install`. The chart runs in dodo-system, and may hold anything.",
		Example: "infra install default longhorn --set replicas=1\ninfra install fleet=edge cert-manager",
		Run: func(args []string) error {
			return flags.install(c, target.InfraOf(args[0]), name, args[1])
		},
	})
	cmd.Flags().StringVar(&name, "name", "", "the app's name (default: the chart's)")
	flags.addReuseData(cmd.Flags())
	return flags.addInfra(cmd)
}

func infraUpdate(c *command.Call) *cobra.Command {
	var flags appFlags
	cmd := command.New(command.Verb{
		Use: "update CLUSTER NAME [SOURCE]",
		About: `Change an infrastructure app's inputs or chart
With nothing else given, it takes the latest version of its chart.`,
		Example: `infra update default traefik --set logLevel=INFO
infra update fleet=edge cert-manager --clusters all`,
		Run: func(args []string) error {
			return flags.update(c, target.InfraOf(args[0]), args[1], command.Optional(args, 2))
		},
	})
	cmd.Flags().StringVar(&flags.Clusters, "clusters", "", "give an app of several clusters another `selector`")
	return flags.addInfra(cmd)
}

func infraRemove(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var purge bool
	cmd := command.New(command.Verb{
		Use: "remove CLUSTER NAME",
		About: `Remove an infrastructure app
Its volumes and generated passwords stay, and an app of the same name finds them again.`,
		Example: "infra remove fleet=edge cert-manager",
		Run: func(args []string) error {
			req := appops.Request{Target: target.InfraOf(args[0]), App: args[1], Options: flags.Options(c)}
			job, err := c.Services.Apps.Remove(c.Ctx, c.Actor, appops.Remove{Request: req, Purge: purge})
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { c.Printf("%s is removed.", args[1]) })
		},
	})
	cmd.Flags().BoolVar(&purge, "purge", false,
		"also delete its volumes in this cluster, and its generated secrets, for good")
	return flags.Add(cmd)
}

var infraColumns = term.Columns[appstatus.App]{
	Header: "CLUSTER APP SOURCE VERSION STATE SELECTOR",
	Row: func(a appstatus.App) []string {
		return []string{a.Cluster, a.Name, a.Source, view.AppVersion(a), view.AppState(a), a.Clusters}
	},
	Empty: "No infrastructure apps there. See those on offer with: ssh dodo infra catalog",
}

func infraList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list [CLUSTER]",
		About:   "List the infrastructure apps of a cluster, or of all",
		Example: "infra list\ninfra list default",
		Run: func(args []string) error {
			list, err := c.Services.AppStatus.ListInfra(c.Ctx, c.Actor, cmp.Or(command.Optional(args, 0), "all"))
			if err != nil {
				return err
			}
			infraColumns.Result(c.Console, list)
			return nil
		},
	})
}
