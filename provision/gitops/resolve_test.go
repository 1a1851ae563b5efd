package gitops_test

import (
	"testing"

	"dodo/provision/change"
	"dodo/provision/gitops"
	pt "dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// startHeld has applied a commit with the app db, while main is on another line of history, with the app web.
func startHeld(t *testing.T) (s *pt.Server, applied, main string) {
	t.Helper()
	s = start(t)
	first := s.Main("home").Commit
	applied = s.Commit("home", pt.Files{"apps/db.yaml": database}).Revision
	expect.Must(t, s.Repos.Get("home").SetMain(first))
	return s, applied, s.CommitBehind("home", pt.Files{"apps/web.yaml": hello})
}

func TestAHeldMainShowsWhatItWouldDoAndTakesNoChange(t *testing.T) {
	s, applied, main := startHeld(t)
	state, err := s.Git.MainState(t.Context(), s.Admin, home)
	expect.Must(t, err)
	expect.Equal(t, "the state", state, gitops.MainState{
		Held: true, Main: main, Applied: applied, Changes: []string{"web"}, Removes: []string{"db"},
		Files: []string{"apps/db.yaml", "apps/web.yaml", "secrets/db.password.age"},
	})

	_, err = s.Git.Sync(t.Context(), s.Admin, home, change.Options{})
	expect.Refused(t, err, errs.Conflict, "so it is held")
	_, err = s.Git.Resolve(t.Context(), s.NewUserIn("home", "walt", store.Write), gitops.Resolve{Target: home})
	expect.Refused(t, err, errs.Denied, "this needs admin access to home")

	clone := s.Clone("admin", "home")
	expect.Contains(t, clone.OK("fetch"), "warning: main of home is at")
	clone.Commit(pt.Files{"notes": "text"})
	clone.Refused("error: main of home is at", "push")
}

func TestResolvingPutsMainBackAndKeepsTheOtherHistory(t *testing.T) {
	s, applied, main := startHeld(t)
	s.Done(s.Git.Resolve(t.Context(), s.Admin, gitops.Resolve{Target: home}))
	expect.Equal(t, "main", s.Main("home").Commit, applied)
	expect.Contains(t, s.Clone("admin", "home").OK("ls-remote", "--heads"), main)

	_, err := s.Git.Resolve(t.Context(), s.Admin, gitops.Resolve{Target: home})
	expect.Refused(t, err, errs.Conflict, "main of home is not held")
}

func TestResolvingWithMainAppliesItAndKeepsThePasswordsOfData(t *testing.T) {
	s, applied, _ := startHeld(t)
	password := s.Secret("home", "db.password")
	s.Done(s.Git.Resolve(t.Context(), s.Admin, gitops.Resolve{Target: home, UseMain: true}))
	expect.Equal(t, "the apps", []string{s.App("home", "web").Name, s.App("home", "db").Name}, []string{"web", ""})
	expect.Equal(t, "the password", s.Secret("home", "db.password"), password)
	expect.Contains(t, s.Clone("admin", "home").OK("ls-remote", "--heads"), applied)
}

func TestAPushThatMergesTheAppliedCommitEndsTheHold(t *testing.T) {
	s, applied, _ := startHeld(t)
	clone := s.Clone("admin", "home")
	clone.OK("fetch", "origin", applied)
	clone.OK("merge", "--no-edit", applied)
	expect.Contains(t, clone.OK("push"), "job is done")
	expect.Equal(t, "the apps", []string{s.App("home", "web").Name, s.App("home", "db").Name}, []string{"web", "db"})
	s.Commit("home", pt.Files{"notes": "text"})
}
