package appcmd

import (
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/sshapp/cli/command"
	"dodo/store"
)

// appFlags are those of the commands that set up an app.
type appFlags struct {
	appedit.Settings
	job             command.JobFlags
	values, envFile string
	dryRun          bool
	// upload is standard input, if an image comes there.
	upload      io.Reader
	stripPrefix func() *bool
	replicas    func() *int
}

// replacing ends the help of a flag whose values together take the place of the app's present ones.
const replacing = "; repeatable, replaces those before, and none removes all"

// add adds the flags of an app in an environment, and returns cmd.
func (f *appFlags) add(cmd *cobra.Command) *cobra.Command {
	f.addInputs(cmd.Flags())
	f.addUpkeep(cmd.Flags())
	return f.addRoutes(cmd)
}

// addUpkeep adds the flags for sleep and for a backup hook.
func (f *appFlags) addUpkeep(flags *pflag.FlagSet) {
	flags.StringVar(&f.SleepAfter, "sleep-after", "",
		"scale it to zero after this `time` with no visitor, until the next one comes; off keeps it awake")
	flags.StringVar(&f.Backup.Dump, "backup-dump", "",
		"a `command` that prints its data, so that backups need not pause it; none removes the hook")
	flags.StringVar(&f.Backup.Load, "backup-load", "", "the `command` that reads such a dump again, in a restore")
	flags.StringArrayVar(&f.Backup.Replaces, "backup-replaces", nil,
		"the `path` of a volume that the dump stands for, whose files are then not copied"+replacing)
	flags.StringVar(&f.Backup.Service, "backup-service", "",
		"the `service` or process in which those commands run (default: the main one)")
	command.KeepFromAudit(flags, "backup-dump")
	command.KeepFromAudit(flags, "backup-load")
}

// addInfra is add for an infrastructure app.
func (f *appFlags) addInfra(cmd *cobra.Command) *cobra.Command {
	f.addSource(cmd.Flags())
	f.addInputs(cmd.Flags())
	cmd.Flags().StringSliceVar(&f.Needs, "needs", nil, "an `app` that must be ready first"+replacing)
	return f.addChange(cmd)
}

// addRoutes adds the flags that say how an app is reached.
func (f *appFlags) addRoutes(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Expose, "expose", nil,
		"serve `[SERVICE:]PORT` as a website; repeatable, and none removes all")
	flags.StringArrayVar(&f.Subdomain, "subdomain", nil,
		"the website's `label` in the domain, or @ (default: the app's name); one for each --expose")
	flags.StringArrayVar(&f.Host, "host", nil,
		"the website's whole host `name`, in place of --subdomain: in any domain, at any depth, or a wildcard")
	flags.StringArrayVar(&f.RedirectFrom, "redirect-from", nil,
		"send the visitors of this `host` to the website; repeatable, and none removes all")
	flags.StringArrayVar(&f.Path, "path", nil, "serve the website below this `path` only")
	f.stripPrefix = command.Given(flags, "strip-prefix",
		flags.Bool("strip-prefix", false, "take that path off each request"))
	flags.StringArrayVar(&f.Publish, "publish", nil,
		"open `tcp|udp:[SERVICE:]PORT` to the world, at a port that dodo chooses; repeatable, and none removes all")
	flags.Var(command.OneOf(&f.Network, apps.Public, apps.Private), "network",
		"its `network`, public or private; private answers only to the environment's devices, and through ssh -D or -L")
	flags.Var(command.OneOf(&f.Auth, string(store.AuthRequired), string(store.AuthOptional), apps.AuthOff), "auth",
		"the `mode` of sign-in for its websites: required, optional or off")
	flags.StringSliceVar(&f.Groups, "group", nil, "admit only the members of this `group`"+replacing)
	flags.StringArrayVar(&f.AuthExempt, "auth-exempt", nil,
		"a `path` that needs no sign-in, with all below it"+replacing)
	flags.StringArrayVar(&f.OIDC, "oidc", nil,
		"give it an OpenID Connect client with this `callback` path or address"+replacing)
	return f.addChange(cmd)
}

func (f *appFlags) addChange(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "check the change and show it, but do not make it")
	return f.job.Add(cmd)
}

func (f *appFlags) addInputs(flags *pflag.FlagSet) {
	f.addVersion(flags)
	f.addValues(flags)
}

func (f *appFlags) addVersion(flags *pflag.FlagSet) {
	flags.StringVar(&f.Version, "version", "", "the chart's version, a range such as ^1.2, or latest")
}

func (f *appFlags) addValues(flags *pflag.FlagSet) {
	command.AddAssignments(flags, &f.Set, "set",
		"set an input, as `KEY=VALUE`; repeatable, and a comma is part of the value")
	command.AddAssignments(flags, &f.SetString, "set-string", "set an input to text, as `KEY=VALUE`; repeatable")
	command.AddAssignments(flags, &f.SetSecret, "set-secret", "set an input from a secret, as `KEY=SECRET`; repeatable")
	command.AddAssignments(flags, &f.Unset, "unset",
		"take the input of this `KEY` back to the chart's default; repeatable")
	flags.StringVar(&f.values, "values", "",
		"with `-`, read a YAML file of inputs from standard input, after the chart if that comes there too")
}

func (f *appFlags) addSource(flags *pflag.FlagSet) {
	flags.StringVar(&f.Repo, "repo", "", "the `URL` of the chart repository that has SOURCE")
	f.addCredentials(flags)
}

func (f *appFlags) addCredentials(flags *pflag.FlagSet) {
	flags.StringVar(&f.Credentials, "credentials", "",
		"a `secret` that holds USER:PASSWORD for the server that has the chart, the image or the code")
	command.KeepFromAudit(flags, "credentials")
}

func (f *appFlags) addReuseData(flags *pflag.FlagSet) {
	flags.BoolVar(&f.ReuseData, "reuse-data", false,
		"take the volumes that a removed app of this name kept, whatever program wrote them, and none of its settings")
}

func (f *appFlags) addImage(flags *pflag.FlagSet) {
	flags.StringVar(&f.Image.Image, "image", "",
		"the container `image`, with its tag, or - for an archive of one on standard input")
	f.addContainer(flags)
}

// addSurroundings adds the flags that an image and a compose file have in common.
func (f *appFlags) addSurroundings(flags *pflag.FlagSet) {
	image := &f.Image
	command.AddAssignments(flags, &image.Env, "env", "set a variable, as `NAME=VALUE`; repeatable")
	command.AddAssignments(flags, &image.Secrets, "secret",
		"set a variable from a secret, as `NAME=SECRET`; repeatable")
	flags.StringVar(&f.envFile, "env-file", "",
		"with `-`, read a .env file from standard input, and keep its values as secrets")
	flags.StringArrayVar(&image.Links, "link", nil,
		"give it a database of its own in PostgreSQL, MariaDB or Valkey, as `APP[:VARIABLE]`; repeatable")
	flags.StringArrayVar(&f.Mounts, "mount", nil,
		"give it a shared volume, as `VOLUME[/FOLDER]:PATH[:ro]`; repeatable, and none removes all")
}

// addContainer adds the flags that say how an image is run, wherever it comes from.
func (f *appFlags) addContainer(flags *pflag.FlagSet) {
	f.addSurroundings(flags)
	image := &f.Image
	flags.BoolVar(&image.ExpandEnv, "expand-env", false,
		"expand ${NAME} and $$ in the .env file, as Docker Compose does")
	flags.StringArrayVar(&image.Volumes, "volume", nil,
		"keep a folder's data, as `[NAME:]PATH[:SIZE]` (default size 1Gi); repeatable")
	flags.IntSliceVar(&image.Ports, "port", nil,
		"a TCP `port` for the environment's other apps and for ssh -L; repeatable")
	f.replicas = command.Given(flags, "replicas", flags.Int("replicas", 0, "the `number` of pods (default 1)"))
	flags.StringVar(&image.Memory, "memory", "", "the most memory for a pod, such as 256Mi (default 512Mi)")
	flags.StringVar(&image.CPU, "cpu", "", "the most CPU for a pod, such as 500m")
	flags.StringVar(&image.Health, "health", "",
		"a `check` on its first port: an HTTP path such as /healthz, tcp (the default) or none")
	command.AddAssignments(flags, &image.Processes, "process",
		"run a process, as `NAME=COMMAND`, in place of any in the Procfile; repeatable, and NAME= removes it")
	flags.StringVar(&image.Release, "release", "",
		"a `command` that runs once before each new release, such as a migration; none removes it")
	command.KeepFromAudit(flags, "release")
	flags.Var(command.Seconds(&image.Grace), "grace",
		"how long an old pod goes on with its requests after a deploy (default 10s)")
	flags.Var(command.Seconds(&image.StartTimeout), "start-timeout",
		"how long a new pod may take to become ready before the deploy fails")
	flags.Var(command.OneOf(&image.Rollout, "auto", "rolling", "recreate"), "rollout",
		"the `way` to replace pods: rolling, recreate, or auto, which rolls unless it has a volume")
}

func (f *appFlags) addGit(flags *pflag.FlagSet) {
	flags.StringVar(&f.Build.Git, "git", "",
		"build it from the repository at this HTTPS `URL`; none has it take pushes")
	flags.StringVar(&f.Build.Branch, "branch", "",
		"the `branch` that is deployed (default: the first, or the repository's)")
}

func (f *appFlags) addBuild(flags *pflag.FlagSet) {
	build := &f.Build
	flags.StringVar(&build.Dir, "build-dir", "", "the `folder` of the repository to build (default: its top)")
	flags.StringVar(&build.Dockerfile, "dockerfile", "", "the `path` of the Dockerfile; none has dodo look for one")
	command.AddAssignments(flags, &build.Args, "build-arg",
		"set an argument of the build, as `NAME=VALUE`; repeatable, and none removes all")
	command.AddAssignments(flags, &build.Secrets, "build-secret",
		"let the build mount a secret, as `ID=SECRET`; repeatable, and none removes all")
	flags.StringSliceVar(&build.PreviewsWith, "previews-with", nil,
		"`what` its previews get of its settings: links, secrets or volumes"+replacing)
	flags.StringVar(&build.PreviewsSleepAfter, "previews-sleep-after", "",
		"the `time` with no visitor after which its previews sleep, or off (default "+apps.PreviewSleep+")")
}
