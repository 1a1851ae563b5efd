package gitops

import (
	"slices"
	"strings"

	"dodo/provision/target"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func checkRefs(push *repo.Push) error {
	if push.OtherOption || push.Preview {
		return errs.Invalid.Errorf("unknown push option").Hint("the only one is -o detach")
	}
	return CheckRefKinds(push)
}

// CheckRefKinds takes branches, tags and notes, and no branch that could be mistaken for main.
func CheckRefKinds(push *repo.Push) error {
	mains := 0
	for _, ref := range push.Refs {
		looksLikeMain := strings.EqualFold(ref.Name, repo.Main)
		if looksLikeMain {
			mains++
		}
		if !isOrdinary(ref.Name) || mains > 1 || looksLikeMain && ref.Name != repo.Main {
			return errs.Invalid.Errorf("the ref %q is not accepted", text.Shorten(ref.Name, 80)).
				Hint("push main, other branches, tags or notes. " +
					"In place of --mirror, use: git push --all && git push --tags")
		}
	}
	return nil
}

func isOrdinary(ref string) bool {
	return slices.ContainsFunc([]string{"refs/heads/", "refs/tags/", "refs/notes/"}, func(prefix string) bool {
		return strings.HasPrefix(ref, prefix)
	})
}

// checkMove lets main move only forward. One that is held must get back the commit that dodo last applied.
func checkMove(now target.Snapshot, held error, push *repo.Push, main repo.RefUpdate) error {
	name := now.Target.Repository()
	if main.New == "" {
		return errs.Invalid.Errorf("main cannot be deleted").
			Hint("to remove the environment: ssh dodo env delete %s", name)
	}
	if main.Old != now.Head.Commit {
		return errs.Conflict.Errorf("main has moved since your push began").
			Hint("run git pull --rebase, then push again")
	}
	isCommit, err := push.IsCommit(main.New)
	if err != nil {
		return err
	}
	if !isCommit {
		return errs.Invalid.Errorf("main must be a commit").
			Hint("push that of a tag with: git push origin 'TAG^{commit}:main'")
	}
	for _, earlier := range []string{main.Old, now.Target.Revision()} {
		continues, err := push.Continues(main.New, earlier)
		switch {
		case err != nil:
			return err
		case !continues && held != nil:
			return held
		case !continues:
			return errs.Conflict.Errorf("main takes no force push").
				Hint("run git pull --rebase, or go back with: ssh dodo env rollback %s REV", name)
		}
	}
	return nil
}
