package gitops_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

const (
	hello    = "source: hello\n"
	database = "source: postgresql\n"
)

var home = target.EnvNamed("home")

func start(t *testing.T) *pt.Server {
	t.Helper()
	t.Parallel()
	return pt.StartHome(t)
}

func TestAPushToMainBecomesAJob(t *testing.T) {
	s := start(t)
	s.NewUserIn("home", "walt", store.Write)
	clone := s.Clone("walt", "home.git")
	clone.Commit(pt.Files{"apps/web.yaml": hello})
	expect.Contains(t, clone.OK("push"), "job is done")
	expect.Equal(t, "the app's commit", s.App("home", "web").Desired.Commit, clone.OK("rev-parse", "HEAD"))

	clone.Commit(pt.Files{"apps/db.yaml": database})
	expect.Contains(t, clone.OK("push", "-o", "detach"), "dodo has generated the app's secrets", "ssh dodo job status")
	clone.OK("pull")
	expect.Equal(t, "dodo's commit", clone.OK("log", "-1", "--format=%an: %s"), "walt: Generate secrets")
	expect.Equal(t, "the app's commit", s.App("home", "db").Desired.Commit, clone.OK("rev-parse", "HEAD"))
}

func TestARefusedPushMovesNoRef(t *testing.T) {
	s := start(t)
	s.Commit("home", pt.Files{"apps/web.yaml": hello})
	clone := s.Clone("admin", "home")
	before := clone.OK("ls-remote", "origin")

	clone.Refused("main cannot be deleted", "push", "origin", ":main")
	clone.Refused("main takes no force push", "push", "--force", "origin", "HEAD~1:main")
	clone.Refused(`the ref "refs/heads/Main" is not accepted`, "push", "origin", "HEAD:refs/heads/Main")
	clone.Refused(`the ref "refs/other/x" is not accepted`, "push", "origin", "HEAD:refs/other/x")
	clone.Refused("unknown push option", "push", "-o", "force", "origin", "HEAD:refs/heads/side")

	clone.Commit(pt.Files{"apps/web.yaml": hello + "colour: red\n"})
	clone.Refused("error: apps/web.yaml:2", "push", "origin", "main", "main:side")

	expect.Must(t, os.RemoveAll(filepath.Join(clone.Dir, "apps")))
	expect.Must(t, os.Symlink("elsewhere", filepath.Join(clone.Dir, "apps")))
	clone.Commit(nil)
	clone.Refused("link", "push")
	expect.Equal(t, "the refs", clone.OK("ls-remote", "origin"), before)
}

func TestOtherBranchesAreStoredUncheckedWithinTheQuota(t *testing.T) {
	s := start(t)
	before, clone := s.Env("home"), s.Clone("admin", "home")
	clone.Commit(pt.Files{"apps/bad.yaml": "values: {}\n"})
	expect.Contains(t, clone.OK("push", "origin", "main:master"),
		"Stored and not applied", "git push origin master:main")
	expect.Equal(t, "the revision", s.Env("home").Revision, before.Revision)

	expect.Must(t, target.EditEnv(s.Store, before, func(env *store.Env) { env.Quota.Disk = "100Ki" }))
	noise := make([]byte, 200<<10)
	_, _ = rand.Read(noise)
	clone.Commit(pt.Files{"large": string(noise)})
	clone.Refused("more than its quota of 100Ki", "push", "origin", "main:master")
}

func TestGitNeedsTheSameRightsAsACommand(t *testing.T) {
	s := start(t)
	s.NewUserIn("home", "rita", store.Read)
	clone := s.Clone("rita", "home")
	clone.Commit(pt.Files{"apps/web.yaml": hello})
	_, err := clone.Git("push")
	expect.Refused(t, err, errs.Denied, "this needs write access to home")

	s.CreateEnv("other")
	for _, name := range []string{"other", "infra", "none"} {
		_, err = clone.Git("ls-remote", "dodo:"+name)
		expect.Refused(t, err, errs.NotFound, "there is no environment")
	}
	expect.Equal(t, "infra, for an admin", strings.Fields(s.Clone("admin", "infra").OK("ls-files"))[0], "README.md")
}
