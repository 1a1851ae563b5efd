package gitops_test

import (
	"fmt"
	"testing"

	"dodo/provision/change"
	pt "dodo/provision/provisiontest"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestTheHistoryNamesWhoPushedAndNotOnlyWhatGitSays(t *testing.T) {
	s := start(t)
	s.NewUserIn("home", "walt", store.Write)
	clone := s.Clone("walt", "home")
	clone.OK("commit", "--allow-empty", "--author", "admin <admin@dodo.test>", "--message", "Below")
	clone.OK("commit", "--allow-empty", "--message", "On top")
	clone.OK("push")

	list, err := s.Git.History(s.Admin, home, 10)
	expect.Must(t, err)
	var got []string
	for _, commit := range list {
		got = append(got, fmt.Sprintf("%s: %s as %s, %q", commit.Message, commit.User, commit.Author, commit.State))
	}
	expect.Equal(t, "the history", got, []string{
		`On top: walt as walt, "done"`, `Below: walt as admin, ""`, `Create environment home: admin as admin, "done"`,
	})
	list, err = s.Git.History(s.Admin, home, 2)
	expect.Must(t, err)
	expect.Equal(t, "the length", len(list), 2)
}

func TestARollbackBringsBackFilesAndKeepsThePasswordsOfData(t *testing.T) {
	s := start(t)
	s.Commit("home", pt.Files{"apps/web.yaml": hello})
	s.Commit("home", pt.Files{"apps/web.yaml": "", "apps/db.yaml": database})
	password := s.Secret("home", "db.password")

	job := s.Done(s.Git.Rollback(t.Context(), s.Admin, home, "HEAD~1", change.Options{}))
	expect.Contains(t, job.Title, "Roll back to ")
	expect.Equal(t, "the apps", s.Main("home").Paths("apps/"), []string{"apps/web.yaml"})
	expect.Equal(t, "the password", s.Secret("home", "db.password"), password)

	_, err := s.Git.Rollback(t.Context(), s.Admin, home, "HEAD~99", change.Options{})
	expect.Refused(t, err, errs.NotFound, "ssh dodo env history home")
}
