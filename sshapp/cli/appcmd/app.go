// Package appcmd owns the commands that install and run apps: app, secret, and infra for the clusters' own apps.
package appcmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/apps"
	"dodo/provision/appops"
	"dodo/provision/appstatus"
	"dodo/provision/builds"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/cmdline"
	"dodo/sshapp/term"
	"dodo/store"
	"dodo/store/util/errs"
)

// App is the noun app.
func App(c *command.Call) *cobra.Command {
	return command.Noun("app", "Install and run apps in an environment",
		catalog(c, "app", "hello"), appInstall(c), appRun(c), appCreate(c), appList(c),
		appStatus(c, target.EnvNamed), appLogs(c, target.EnvNamed), appExec(c),
		appUpdate(c), appScale(c), appRebuild(c), appDockerfile(c), appReleases(c), appRollback(c), appDiscard(c),
		appRotate(c), appRestart(c), appStop(c), appStart(c),
		appBackup(c), appRestore(c), appRemove(c))
}

func appInstall(c *command.Call) *cobra.Command {
	var flags appFlags
	var name string
	var cmd *cobra.Command
	cmd = command.New(command.Verb{
		Use: "install ENV [SOURCE]",
		About: `Install an app from the catalogue, a compose file, any Helm chart, or the code in a git repository
dodo checks the inputs, commits apps/NAME.yaml, makes the Helm release and waits until it is ready.
SOURCE is a catalogue name, charts/NAME or compose/NAME in the repository, oci://REGISTRY/CHART,
a chart's name with --repo, or - for what is on standard input: a compose file, a tar file of its
folder, or a chart archive. --env, --secret and --env-file fill a compose file's variables.
With both - and --values -, send the chart and then the values: cat chart.tgz values.yaml | ssh ...
With --git there is no SOURCE: dodo fetches the code and builds it. To give it settings before its
first build, use app create --git.`,
		Example: `app install home hello --set message=hi
app install home - --name blog < compose.yaml
app install home - --expose 8080 < chart.tgz
app install home wiki --repo https://charts.example.org --version 2.1.0 --values - < values.yaml
app install home --git https://example.org/acme/shop --name shop --branch main`,
		Run: func(args []string) error {
			switch in, git := target.EnvNamed(args[0]), flags.Build.Git; {
			case len(args) == 1 && git == "":
				return command.MissingArg(cmd, args)
			case git == "":
				return flags.install(c, in, name, args[1])
			case len(args) == 1:
				return flags.install(c, in, cmp.Or(name, builds.NameFromURL(git)), apps.ImageChart)
			}
			return errs.Usage.Errorf("give either SOURCE or --git").Hint("usage: %s", command.UsageLine(cmd))
		},
	})
	cmd.Flags().StringVar(&name, "name", "", "the app's name (default: the chart's, or the repository's)")
	flags.addSource(cmd.Flags())
	flags.addSurroundings(cmd.Flags())
	flags.addGit(cmd.Flags())
	flags.addReuseData(cmd.Flags())
	return flags.add(cmd)
}

func appRun(c *command.Call) *cobra.Command {
	var flags appFlags
	var cmd *cobra.Command
	cmd = command.New(command.Verb{
		Use: "run ENV NAME [-- COMMAND...]",
		About: `Run any container image as an app
COMMAND replaces the image's own, and follows its entry point, as with docker run.
With --image -, send what docker save writes, or an OCI archive. dodo then keeps the image itself.`,
		Example: `app run home web --image busybox:1.35 --expose 8080 -- httpd -f -p 8080 -h /etc
app run home notes --image example.org/notes:2 --expose 3000 --volume /data:5Gi --env-file - < .env
app run home shop --image - --expose 8080 --link postgresql < shop.tar`,
		Run: func(args []string) error {
			args, flags.Image.Command = command.SplitAtDash(cmd, args)
			if len(args) != 2 || flags.Image.Image == "" {
				return errs.Usage.Errorf("give ENV, NAME and --image, and any command after --").
					Hint("usage: %s\n%s", command.UsageLine(cmd), cmdline.QuotingHelp)
			}
			return flags.install(c, target.EnvNamed(args[0]), args[1], apps.ImageChart)
		},
	})
	flags.addImage(cmd.Flags())
	flags.addCredentials(cmd.Flags())
	flags.addReuseData(cmd.Flags())
	return flags.add(cmd)
}

func appUpdate(c *command.Call) *cobra.Command {
	var flags appFlags
	var cmd *cobra.Command
	cmd = command.New(command.Verb{
		Use: "update ENV NAME [SOURCE] [-- COMMAND...]",
		About: `Change an app's inputs, addresses, chart, image or build
With nothing else given, it takes the latest version of its chart.
If it does not become ready, it goes back to its last good release.`,
		Example: `app update home hello --set message=bye
app update home gitea
app update home notes --image example.org/notes:3
app update home mine - < chart.tgz`,
		Run: func(args []string) error {
			args, flags.Image.Command = command.SplitAtDash(cmd, args)
			if len(args) < 2 || len(args) > 3 {
				cause := errs.Usage.Errorf("usage: %s", command.UsageLine(cmd))
				return term.WithAdvice(cause, "\n", cmdline.QuotingHelp)
			}
			// A value with a space in it would otherwise pass for the source.
			source, inputs := command.Optional(args, 2), len(flags.Set)+len(flags.SetString)+len(flags.Image.Env)
			hasCommand := len(flags.Image.Processes) > 0 || flags.Image.Release != ""
			if source != "-" && source != "" && (hasCommand || !strings.Contains(source, "/") && inputs > 0) {
				return term.WithAdvice(errs.Usage.Errorf("too many arguments"), ". ", cmdline.QuotingHelp)
			}
			return flags.update(c, target.EnvNamed(args[0]), args[1], source)
		},
	})
	flags.addSource(cmd.Flags())
	flags.addImage(cmd.Flags())
	flags.addGit(cmd.Flags())
	flags.addBuild(cmd.Flags())
	cmd.Flags().StringArrayVar(&flags.Image.Unlink, "unlink", nil,
		"drop the link to this `app`, whose database stays; repeatable")
	cmd.Flags().StringArrayVar(&flags.RemoveHosts, "remove-host", nil,
		"drop the websites and the redirect at this `host`; repeatable")
	return flags.add(cmd)
}

func appRemove(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var purge bool
	cmd := command.New(command.Verb{
		Use: "remove ENV NAME",
		About: `Remove an app
Its volumes and generated passwords stay, and an app of the same name finds them again.`,
		Example: "app remove home hello\napp remove home gitea --purge",
		Run: func(args []string) error {
			app := appops.Request{Target: target.EnvNamed(args[0]), App: args[1], Options: flags.Options(c)}
			req := appops.Remove{Request: app, Purge: purge}
			job, err := c.Services.Apps.Remove(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { printRemoved(c, "app", req) })
		},
	})
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete its volumes and generated secrets, for good")
	return flags.Add(cmd)
}

func printRemoved(c *command.Call, noun string, req appops.Remove) {
	if req.Purge {
		c.Printf("%s is removed, with its data.", req.App)
	} else {
		c.Printf("%s is removed. Any data stays until: ssh dodo %s remove %s %[1]s --purge",
			req.App, noun, req.Target.Text)
	}
}

// printChanged shows the one app that a command was about, with its chart's notes.
func printChanged(c *command.Call, job jobs.Job) {
	list := c.PrintChangedApps(job)
	switch {
	case len(job.Tasks) == 0 && job.Env == target.InfraRepository:
		c.Printf("It is committed, and no cluster had to change.")
	case len(job.Tasks) == 0:
		c.Printf("The app is already so; nothing in the cluster has changed.")
	case len(list) == 1 && list[0].State == appstatus.Running:
		printHowToReach(c, job.Env, list[0])
	}
}

func printHowToReach(c *command.Call, env string, app appstatus.App) {
	if app.Network == apps.Private {
		c.Printf("It is private. Reach it through ssh -D, or from a device: ssh -t dodo vpn add %s phone", env)
	}
	if app.Auth == string(store.AuthRequired) {
		c.Printf("It is behind sign-in. Get in with: ssh dodo login %s", env)
	}
	in := target.EnvNamed(env)
	if app.Cluster != "" {
		in = target.InfraOf(app.Cluster)
	}
	notes, _ := c.Services.AppStatus.Notes(c.Ctx, c.Actor, in, app.Name) // the app runs, with or without them
	if notes != "" {
		c.Printf("\n%s", notes)
	}
}
