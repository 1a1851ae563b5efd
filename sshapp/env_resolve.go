package sshapp

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dodo/provision"
	"dodo/store/repo"
	"dodo/store/util/text"
)

func (s *session) envResolve() *cobra.Command {
	var use string
	var flags jobFlags
	cmd := verb("resolve NAME", `Choose what to do with a main that has moved backwards
dodo holds a main that lacks the commit that it last applied, as when an old copy of the repository is put in its place.
Without --use, this shows what each choice would do. For the infra repository, NAME is infra.`,
		"env resolve home", func(args []string) error {
			actor := s.in(args[0])
			switch use {
			case "":
				state, err := actor.MainState(s.ctx, args[0])
				return s.result(state, err, func() { s.showMainState(args[0], state) })
			case "applied", "main":
				job, err := actor.ResolveMain(s.ctx, args[0], use == "main", flags.options(s))
				return s.started(job, err, &flags, s.showRevision)
			}
			return usagef("--use cannot be %q: give applied or main", text.Shorten(use, 40))
		})
	cmd.Flags().StringVar(&use, "use", "", "the `commit` to go on from: applied, which changes no app, or main")
	return flags.add(cmd)
}

func (s *session) showMainState(env string, state provision.MainState) {
	if !state.Held {
		s.printf("main of %s is at %s, which dodo has applied. There is nothing to choose.", env, repo.Short(state.Main))
		return
	}
	list := func(names []string) string { return text.Shorten(strings.Join(names, ", "), 500) }
	s.printf("main is at %s, which does not follow from %s, the commit that dodo last applied.",
		repo.Short(state.Main), repo.Short(state.Applied))
	s.printf("\nTo keep what runs, and put main back:")
	if state.AppliedIsMissing {
		s.printf("  git push origin %s:refs/heads/applied    # in a clone that has it", state.Applied)
	}
	s.printf("  ssh dodo env resolve %s --use applied", env)
	s.printf("\nTo apply main as it is:\n  ssh dodo env resolve %s --use main", env)
	s.fields("  Changes", cmp.Or(list(state.Changes), "no app"), "  Removes", cmp.Or(list(state.Removes), "no app"),
		"  Files", list(state.Files))
	if state.AppliedIsMissing {
		s.printf("  Secrets and DNS records also become those of main, so kept data may lose the passwords that open it.")
	}
}
