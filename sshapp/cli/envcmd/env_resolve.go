package envcmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision/gitops"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/term"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func envResolve(c *command.Call) *cobra.Command {
	var use string
	var flags command.JobFlags
	cmd := command.New(command.Verb{
		Use: "resolve NAME",
		About: `Choose what to do with a main that has moved backwards
dodo holds a main that lacks the commit that it last applied, as when an old copy of the repository is put in its place.
Without --use, this shows what each choice would do. For the infra repository, NAME is infra.`,
		Example: "env resolve home",
		Run: func(args []string) error {
			name := c.Repository(args[0])
			switch use {
			case "":
				state, err := c.Services.Git.MainState(c.Ctx, c.Actor, name)
				if err != nil {
					return err
				}
				c.Result(state, func() { printMainState(c, args[0], state) })
				return nil
			case "applied", "main":
				req := gitops.Resolve{Target: name, UseMain: use == "main", Options: flags.Options(c)}
				job, err := c.Services.Git.Resolve(c.Ctx, c.Actor, req)
				if err != nil {
					return err
				}
				return finishAtRevision(c, &flags, job)
			}
			cause := errs.Usage.Errorf("--use cannot be %q", text.Shorten(use, 40))
			return term.WithAdvice(cause, ": ", "give applied or main")
		},
	})
	cmd.Flags().StringVar(&use, "use", "", "the `commit` to go on from: applied, which changes no app, or main")
	return flags.Add(cmd)
}

func printMainState(c *command.Call, env string, state gitops.MainState) {
	if !state.Held {
		c.Printf("main of %s is at %s, which dodo has applied. There is nothing to choose.",
			env, repo.Short(state.Main))
		return
	}
	list := func(names []string) string { return text.Shorten(strings.Join(names, ", "), 500) }
	c.Printf("main is at %s, which does not follow from %s, the commit that dodo last applied.",
		repo.Short(state.Main), repo.Short(state.Applied))
	c.Printf("\nTo keep what runs, and put main back:")
	if state.AppliedIsMissing {
		c.Printf("  git push origin %s:refs/heads/applied    # in a clone that has it", state.Applied)
	}
	c.Printf("  ssh dodo env resolve %s --use applied", env)
	c.Printf("\nTo apply main as it is:\n  ssh dodo env resolve %s --use main", env)
	c.Fields(
		"  Changes", cmp.Or(list(state.Changes), "no app"),
		"  Removes", cmp.Or(list(state.Removes), "no app"),
		"  Files", list(state.Files),
	)
	if state.AppliedIsMissing {
		c.Printf("  Secrets and DNS records also become those of main, " +
			"so kept data may lose the passwords that open it.")
	}
}
