package sshapp

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/apps"
	"dodo/provision"
)

const maxValues = 1 << 20

// appFlags are those of the commands that set up an app.
type appFlags struct {
	jobFlags
	provision.AppSettings
	values, envFile string
	dryRun          bool
	stripPrefix     func() *bool
	replicas        func() *int
}

// addRoutes adds the flags that say how an app is reached.
func (f *appFlags) addRoutes(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Expose, "expose", nil, "serve `[SERVICE:]PORT` as a website; repeatable, and none removes all")
	flags.StringArrayVar(&f.Subdomain, "subdomain", nil, "the website's `label` in the domain, or @ (default: the app's name); one for each --expose")
	flags.StringArrayVar(&f.Host, "host", nil, "the website's whole host `name`, in place of --subdomain")
	flags.StringArrayVar(&f.Path, "path", nil, "serve the website below this `path` only")
	f.stripPrefix = given(flags, "strip-prefix", flags.Bool("strip-prefix", false, "take that path off each request"))
	flags.StringArrayVar(&f.Publish, "publish", nil, "open `tcp|udp:[SERVICE:]PORT` to the world, at a port that dodo chooses; repeatable, and none removes all")
	flags.StringVar(&f.Network, "network", "", "its `network`, public or private; private answers only to the environment's devices, and through ssh -D or -L")
	flags.StringVar(&f.Auth, "auth", "", "the `mode` of sign-in for its websites: required, optional or off")
	flags.StringSliceVar(&f.Groups, "group", nil, "admit only the members of this `group`; repeatable, replaces those before, and none removes all")
	flags.StringArrayVar(&f.AuthExempt, "auth-exempt", nil, "a `path` that needs no sign-in, with all below it; repeatable, replaces those before, and none removes all")
	flags.StringArrayVar(&f.OIDC, "oidc", nil, "give it an OpenID Connect client with this `callback` path or address; repeatable, replaces those before, and none removes all")
	return f.addChange(cmd)
}

func (f *appFlags) addChange(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "check the change and show it, but do not make it")
	return f.jobFlags.add(cmd)
}

func (f *appFlags) add(cmd *cobra.Command) *cobra.Command {
	f.addInputs(cmd.Flags())
	return f.addRoutes(cmd)
}

func (f *appFlags) addInputs(flags *pflag.FlagSet) {
	flags.StringVar(&f.Version, "version", "", "the chart's version, a range such as ^1.2, or latest")
	addAssignments(flags, &f.Set, "set", "set an input, as `KEY=VALUE`; repeatable, and a comma is part of the value")
	addAssignments(flags, &f.SetString, "set-string", "set an input to text, as `KEY=VALUE`; repeatable")
	addAssignments(flags, &f.SetSecret, "set-secret", "set an input from a secret, as `KEY=SECRET`; repeatable")
	flags.StringVar(&f.values, "values", "", "with `-`, read a YAML file of inputs from standard input")
}

func addAssignments(flags *pflag.FlagSet, to *[]string, name, usage string) {
	flags.StringArrayVar(to, name, nil, usage)
	annotate(flags, name, keyOnly)
}

func (f *appFlags) addSource(flags *pflag.FlagSet) {
	flags.StringVar(&f.Repo, "repo", "", "the `URL` of the chart repository that has SOURCE")
	flags.StringVar(&f.Credentials, "credentials", "", "a `secret` that holds USER:PASSWORD for the chart's server")
	annotate(flags, "credentials", unaudited)
}

func (f *appFlags) addImage(flags *pflag.FlagSet) {
	image := &f.Image
	flags.StringVar(&image.Image, "image", "", "the container `image`, with its tag")
	addAssignments(flags, &image.Env, "env", "set a variable, as `NAME=VALUE`; repeatable")
	addAssignments(flags, &image.Secrets, "secret", "set a variable from a secret, as `NAME=SECRET`; repeatable")
	flags.StringVar(&f.envFile, "env-file", "", "with `-`, read a .env file from standard input, and keep its values as secrets")
	flags.StringArrayVar(&image.Volumes, "volume", nil, "keep a folder's data, as `[NAME:]PATH[:SIZE]` (default size 1Gi); repeatable")
	flags.IntSliceVar(&image.Ports, "port", nil, "a TCP `port` for the environment's other apps and for ssh -L; repeatable")
	f.replicas = given(flags, "replicas", flags.Int("replicas", 0, "the `number` of pods (default 1)"))
	flags.StringVar(&image.Memory, "memory", "", "the most memory for a pod, such as 256Mi (default 512Mi)")
	flags.StringVar(&image.CPU, "cpu", "", "the most CPU for a pod, such as 500m")
	flags.StringVar(&image.Health, "health", "", "a `check` on its first port: an HTTP path such as /healthz, tcp (the default) or none")
}

// settings reads standard input, for the one thing that asks for it.
func (f *appFlags) settings(s *session, source string) (_ provision.AppSettings, err error) {
	if f.Options = f.options(); f.stripPrefix != nil {
		f.StripPrefix = f.stripPrefix()
	}
	if f.replicas != nil {
		f.Image.Replicas = f.replicas()
	}
	if f.dryRun {
		f.DryRun = s.showDryRun
	}
	for flag, value := range map[string]string{"values": f.values, "env-file": f.envFile} {
		if value != "" && value != "-" {
			return f.AppSettings, usagef("dodo cannot read files on your machine; send this one on standard input: --%s - < %s", flag, value)
		}
	}
	switch inputs := strings.Join(slices.DeleteFunc([]string{source, f.values, f.envFile}, func(s string) bool { return s != "-" }), ""); {
	case len(inputs) > 1:
		err = usagef("standard input can carry only one thing; send the other with a second command: ssh dodo app update")
	case source == "-":
		f.Archive, err = s.input("a chart archive", apps.MaxChartSize)
		return f.AppSettings, err
	case f.values == "-":
		f.Values, err = s.input("the values", maxValues)
	case f.envFile == "-":
		f.Image.EnvFile, err = s.input("a .env file", maxValues)
	}
	f.Source = source
	return f.AppSettings, err
}

// finish follows the job of a change, unless that was a dry run.
func (f *appFlags) finish(s *session, job provision.Job, err error) error {
	if f.dryRun {
		return err
	}
	return s.started(job, err, &f.jobFlags, s.showChanged)
}

func (s *session) showDryRun(d provision.DryRun) {
	_ = s.result(d, nil, func() {
		for _, name := range slices.Sorted(maps.Keys(d.Apps)) {
			s.printf("# apps/%s.yaml\n%s\n# It makes: %s", name, strings.TrimSpace(strings.ReplaceAll(d.Apps[name], "\r\n", "\n")), strings.Join(d.Objects[name], ", "))
		}
		if len(d.Files) == 0 {
			s.notef("This would change nothing.")
		} else {
			s.notef("This passes the checks. Nothing was changed; leave out --dry-run to go ahead.")
		}
	})
}
