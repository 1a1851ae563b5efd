// Package envcmd owns the commands for an environment as a whole: env, job, dns and cert, and those that git runs.
package envcmd

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/provision/envs"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Env is the noun env.
func Env(c *command.Call) *cobra.Command {
	return command.Noun("env", "Create and run environments: a domain, a repository and a place for apps",
		envCreate(c), envList(c), envStatus(c), envTop(c), envSet(c),
		History(c, c.Repository), Diff(c, target.EnvNamed), Sync(c, target.EnvNamed), Rollback(c, c.Repository),
		envResolve(c), envMove(c), envDelete(c))
}

func envCreate(c *command.Call) *cobra.Command {
	var req envs.Create
	var flags command.JobFlags
	cmd := command.New(command.Verb{
		Use: "create [NAME]",
		About: `Create an environment
It gets a git repository, a signed DNS zone, certificates, a namespace, sign-in and a private network.
With no NAME, dodo makes one up.`,
		Example: "env create home\nenv create home --domain home.example.org --email ana@example.org",
		Run: func(args []string) error {
			req.Name, req.Timeout = command.Optional(args, 0), flags.Timeout
			if len(args) > 0 && req.Name == "" {
				return errs.Usage.Errorf("NAME is empty").Hint("give a name, or leave it out to get a free one")
			}
			job, err := c.Services.Envs.Create(c.Ctx, c.Actor, req)
			if err != nil {
				return err
			}
			if flags.Detach && !c.JSON {
				c.Notef("Once it is ready, set up your account at %s", job.Welcome)
			}
			defer warnOfLimits(c, job.Env)
			return flags.Finish(c, job, func(done jobs.Job) { printWelcome(c, done.Env, job.Welcome) })
		},
	})
	cmd.Flags().StringVar(&req.Domain, "domain", "", "its domain (default: NAME under the server's base domain)")
	cmd.Flags().StringVar(&req.Email, "email", "", "who to contact about it")
	cmd.Flags().StringVar(&req.Cluster, "cluster", "",
		"the cluster that runs its apps, by name or by a selector such as region=eu "+
			"(default: the healthy one with the fewest)")
	cmd.Flags().StringVar(&req.Owner, "owner", "", "create it for this user (server admins only)")
	return flags.Add(cmd)
}

func printWelcome(c *command.Call, name, link string) {
	env, err := c.Services.Envs.Status(c.Ctx, c.Actor, name)
	if err != nil {
		return // someone has deleted it already
	}
	c.Printf("Environment %s is ready at %s.", env.Name, env.Domain)
	if env.Cluster == "" {
		c.Printf("There is no cluster yet, so its apps will be pending until dodo has one.")
	}
	c.Printf("\nSet up the owner's account in its portal. This link works once:\n  %s", link)
	if env.PortalProblem != "" {
		c.Printf("For now it opens only through ssh -D or the private network; see why with: ssh dodo env status %s",
			env.Name)
	}
	c.Printf("\nNext:")
	c.Table([][]string{
		{"  ssh dodo app install " + env.Name + " hello", "run a first app, at https://hello." + env.Domain},
		{"  ssh dodo cert ca " + env.Name + " > ca.pem", "get the CA to trust until a public one serves"},
		{"  ssh dodo dns check " + env.Name, "see which DNS records to enter"},
		{"  git clone dodo:" + env.Name, "get the configuration"},
	})
}

var envColumns = term.Columns[envs.Env]{
	Header: "NAME DOMAIN STATE CLUSTER REVISION",
	Row: func(e envs.Env) []string {
		return []string{e.Name, e.Domain, string(e.State), e.Cluster, repo.Short(e.Revision)}
	},
	Empty: "No environments yet. Create one with: ssh dodo env create home",
}

func envList(c *command.Call) *cobra.Command {
	return command.New(command.Verb{
		Use:     "list",
		About:   "List your environments",
		Example: "env list",
		Run: func([]string) error {
			envs, err := c.Services.Envs.List(c.Actor)
			if err != nil {
				return err
			}
			envColumns.Result(c.Console, envs)
			return nil
		},
	})
}

func envSet(c *command.Call) *cobra.Command {
	var flags command.JobFlags
	var settings func() envs.Settings
	cmd := command.New(command.Verb{
		Use:   "set NAME",
		About: "Change an environment's settings",
		Example: `env set home --email ana@example.org
env set home --repair paused
env set home --memory 32Gi --pods 100`,
		Run: func(args []string) error {
			req := settings()
			if req.Email == nil && req.Repair == nil && req.SecondFactor == nil &&
				len(req.AddDomains)+len(req.RemoveDomains) == 0 && req.Granted == (envs.Granted{}) {
				return errs.Usage.Errorf("there is nothing to change").
					Hint("see the settings with: ssh dodo help env set")
			}
			req.Options = flags.Options(c)
			job, err := c.Services.Envs.Set(c.Ctx, c.Actor, args[0], req)
			if err != nil {
				return err
			}
			if len(req.AddDomains) == 0 {
				return finishAtRevision(c, &flags, job)
			}
			defer warnOfLimits(c, args[0])
			return flags.Finish(c, job, func(job jobs.Job) {
				printRevision(c, job)
				c.Notef("See which DNS records to enter with: ssh dodo dns check %s", job.Env)
			})
		},
	})
	settings = addEnvSettings(cmd.Flags())
	return flags.Add(cmd)
}

// addEnvSettings adds the flags of env set, and returns a function that reads them.
func addEnvSettings(f *pflag.FlagSet) func() envs.Settings {
	var mode, factor, sockets, access string
	var domains, leaving []string
	var quota store.Quota
	email := command.Given(f, "email", f.String("email", "", "who to contact about it"))
	f.Var(command.OneOf(&mode, "on", "paused"), "repair",
		"the `mode` of repair, which undoes changes made to the cluster by hand: on or paused")
	repair := command.Given(f, "repair", &mode)
	f.Var(command.OneOf(&factor, "required", "optional"), "second-factor",
		"the `rule` for its members' passkeys and authenticator apps: required or optional")
	secondFactor := command.Given(f, "second-factor", &factor)
	owner := command.Given(f, "owner", f.String("owner", "", "pass it to this user (server admins only)"))
	f.StringArrayVar(&domains, "add-domain", nil, "give it another `domain`, with a zone and certificate; repeatable")
	f.StringArrayVar(&leaving, "remove-domain", nil,
		"take an added `domain` away, with its records, keys and certificate; repeatable")
	f.StringVar(&quota.CPU, "cpu", "", "the CPU that its pods may request, such as 4 (server admins only)")
	f.StringVar(&quota.Memory, "memory", "", "the sum of its pods' memory limits, such as 16Gi (server admins only)")
	f.StringVar(&quota.Storage, "storage", "", "the sum of its volumes, such as 200Gi (server admins only)")
	f.StringVar(&quota.Pods, "pods", "", "how many pods it may have (server admins only)")
	f.StringVar(&quota.Disk, "disk", "",
		"the room for its repository on dodo's own disk, such as 2Gi (server admins only)")
	f.StringVar(&quota.Images, "images", "",
		"the room there for its apps' images and code, such as 20Gi (server admins only)")
	f.StringVar(&quota.BuildMemory, "build-memory", "", "the most memory for a build, such as 8Gi (server admins only)")
	f.StringVar(&quota.BuildDisk, "build-disk", "",
		"the room for a builder's files and cache, such as 40Gi (server admins only)")
	f.StringVar(&quota.BuildTime, "build-time", "", "how long a build may take, such as 1h (server admins only)")
	sources := command.Given(f, "allow-source", f.StringArray("allow-source", nil,
		"a private `HOST[:PORT]` that its charts or its DNS provider may be at; "+
			"repeatable, and replaces those before (server admins only)"))
	f.Var(command.OneOf(&sockets, "allow", "deny"), "raw-sockets",
		"the `rule` for raw sockets, which can forge packets: allow or deny, from each app's next change "+
			"(server admins only)")
	rawSockets := command.Given(f, "raw-sockets", &sockets)
	groups := command.Given(f, "allow-kinds", f.StringSlice("allow-kinds", nil,
		"an operator's API `group`, whose namespaced kinds its charts may make; "+
			"repeatable, replaces those before, and none removes all (server admins only)"))
	f.Var(command.OneOf(&access, "read", "none"), "allow-api",
		"the `access` of its pods to the API server: none, or read within their namespace (server admins only)")
	api := command.Given(f, "allow-api", &access)
	return func() envs.Settings {
		return envs.Settings{
			Email:         email(),
			Repair:        repair(),
			SecondFactor:  secondFactor(),
			AddDomains:    slices.DeleteFunc(domains, func(d string) bool { return d == "" }),
			RemoveDomains: slices.DeleteFunc(leaving, func(d string) bool { return d == "" }),
			Granted: envs.Granted{
				Owner: owner(), Quota: quota, Sources: sources(), RawSockets: rawSockets(), Groups: groups(),
				API: api(),
			},
		}
	}
}

func envDelete(c *command.Call) *cobra.Command {
	var confirm string
	var force bool
	var flags command.JobFlags
	cmd := command.New(command.Verb{
		Use:     "delete NAME",
		About:   "Delete an environment, with its apps, their data, its zone and its repository",
		Example: "env delete home --confirm home",
		Run: func(args []string) error {
			job, err := c.Services.Envs.Delete(c.Actor, envs.Delete{
				Name: args[0], Confirm: confirm, Force: force, Timeout: flags.Timeout,
			})
			if err != nil {
				return err
			}
			return flags.Finish(c, job, func(jobs.Job) { c.Printf("Environment %s is deleted.", args[0]) })
		},
	})
	cmd.Flags().StringVar(&confirm, "confirm", "", "its name again, as this cannot be undone")
	cmd.Flags().BoolVar(&force, "force", false,
		"do not wait for its unreachable cluster, and leave its namespace there (server admins only)")
	return flags.Add(cmd)
}
