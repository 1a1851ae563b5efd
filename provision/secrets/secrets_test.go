package secrets_test

import (
	"strings"
	"testing"

	pt "dodo/provision/provisiontest"
	"dodo/provision/secretfile"
	"dodo/provision/secrets"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var home = target.EnvNamed("home")

func named(name string) secrets.Request { return secrets.Request{Target: home, Name: name} }

const usingToken = "source: image\nvalues: {image: 'example.test/web:1'}\nsecrets: {env.TOKEN: token}\n"

func TestASecretIsCommittedEncryptedAndComesBackExactly(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	const value = "hunter2\r\n\x00\xff"
	s.SetSecret("home", "token", value)
	expect.Equal(t, "the value", s.Secret("home", "token"), value)
	expect.Equal(t, "it is in the clear", strings.Contains(s.File("home", "secrets/token.age"), "hunter2"), false)

	before := s.Main("home").Commit
	s.SetSecret("home", "token", value)
	expect.Equal(t, "main, after the same value", s.Main("home").Commit, before)
}

func TestABadSecretIsRefused(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	_, err := s.Secrets.Set(t.Context(), s.Admin, named("../token"), []byte("value"))
	expect.Refused(t, err, errs.Invalid, "a secret's name has only letters")
	_, err = s.Secrets.Set(t.Context(), s.Admin, named("token"), nil)
	expect.Refused(t, err, errs.Invalid, "standard input is empty", "ssh dodo secret set home token < FILE")
	_, err = s.Secrets.Set(t.Context(), s.Admin, named("token"), make([]byte, secretfile.MaxSecret+1))
	expect.Refused(t, err, errs.Limit, "the secret is larger than the limit")
}

func TestAReaderSeesNamesAndNoValues(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	s.SetSecret("home", "token", "value")
	s.SetSecret("home", "spare", "value")
	s.Commit("home", pt.Files{"apps/web.yaml": usingToken})
	rita := s.NewUserIn("home", "rita", store.Read)

	list, err := s.Secrets.List(rita, home)
	expect.Must(t, err)
	want := []secrets.Secret{{Name: "spare", Apps: []string{}}, {Name: "token", Apps: []string{"web"}}}
	expect.Equal(t, "the list", list, want)
	_, err = s.Secrets.Get(rita, home, "token")
	expect.Refused(t, err, errs.Denied, "this needs write access to home")
	_, err = s.Secrets.List(rita, target.AllInfra)
	expect.Refused(t, err, errs.Denied, "only a server admin")
}

func TestReadingASecretIsAudited(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	s.SetSecret("home", "token", "value")
	walt := s.NewUserIn("home", "walt", store.Write)
	walt.Describe("secret get home token")
	_, err := s.Secrets.Get(walt, home, "token")
	expect.Must(t, err)
	s.View(func(tx *store.Tx) {
		entries := store.Audit.List(tx, "")
		last := entries[len(entries)-1]
		expect.Equal(t, "the entry", last.User+": "+last.Action, "walt: secret get home token")
	})
}

func TestANewValueRestartsOnlyTheAppsThatUseIt(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	s.SetSecret("home", "token", "first")
	first := s.Commit("home", pt.Files{"apps/web.yaml": usingToken, "apps/other.yaml": "source: hello\n"})
	before := s.App("home", "web").Desired
	job := s.Done(s.Secrets.Set(t.Context(), s.Admin, named("token"), []byte("second")))
	web := s.App("home", "web")
	expect.Equal(t, "the jobs", []string{web.Job, s.App("home", "other").Job}, []string{job.ID, first.ID})
	expect.Equal(t, "its pods stay", web.Desired.Roll == before.Roll, false)
}

func TestASecretStaysWhileAnAppRunsWithIt(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	s.SetSecret("home", "token", "value")
	s.Commit("home", pt.Files{"apps/web.yaml": usingToken})
	s.MarkRunning("home", "web")
	_, err := s.Secrets.Remove(t.Context(), s.Admin, named("token"))
	expect.Refused(t, err, errs.Conflict, "the secret token is used by web")

	s.Commit("home", pt.Files{"apps/web.yaml": "source: hello\n"})
	s.MarkFailed("home", "web")
	_, err = s.Secrets.Remove(t.Context(), s.Admin, named("token"))
	expect.Refused(t, err, errs.Conflict, "the secret token is used by web")

	s.Commit("home", pt.Files{"apps/web.yaml": ""})
	s.Done(s.Secrets.Remove(t.Context(), s.Admin, named("token")))
	_, err = s.Secrets.Get(s.Admin, home, "token")
	expect.Refused(t, err, errs.NotFound, `home has no secret "token"`)
	_, err = s.Secrets.Remove(t.Context(), s.Admin, named("token"))
	expect.Refused(t, err, errs.NotFound, `home has no secret "token"`)
}
