package builds_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/builds"
	"dodo/provision/jobs"
	pt "dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var (
	shop = appops.Request{Target: target.EnvNamed("home"), App: "shop"}
	site = pt.Files{"index.html": "hello"}
)

// start has the app shop wait for its code.
func start(t *testing.T, build appedit.BuildSettings) *pt.Server {
	t.Helper()
	t.Parallel()
	s := pt.StartHome(t)
	build.FromCode = true
	settings := appedit.Settings{Source: apps.ImageChart, Build: build}
	s.Done(s.Builds.Configure(t.Context(), s.Admin, shop, settings, true))
	return s
}

func TestOnlyTheDeployedBranchNeedsABuild(t *testing.T) {
	s := start(t, appedit.BuildSettings{Branch: "main"})
	clone := s.Clone("admin", "home/shop")
	clone.Commit(site)
	clone.Refused("code is built in a cluster, and there is none yet", "push", "origin", "HEAD:main")
	clone.Refused("a preview is for a branch beside", "push", "-o", "preview", "origin", "HEAD:main")
	clone.Refused("unknown push option", "push", "-o", "fast", "origin", "HEAD:draft")
	clone.OK("tag", "v1")
	expect.Contains(t, clone.OK("push", "origin", "HEAD:draft", "v1"), "Stored and not deployed: only main is")
	refs := strings.Fields(clone.OK("ls-remote", "--refs", "origin"))
	expect.Equal(t, "the refs", []string{refs[1], refs[len(refs)-1]}, []string{"refs/heads/draft", "refs/tags/v1"})
	expect.Equal(t, "their number", len(refs)/2, 2)

	_, _, err := s.Builds.Rebuild(t.Context(), s.Admin, builds.Rebuild{Request: shop})
	expect.Refused(t, err, errs.NotFound, "has no code yet on the branch main", "git push dodo:home/shop main")
	clone.OK("push", "origin", "--delete", "draft")
	_, _, err = s.Builds.Rebuild(t.Context(), s.Admin, builds.Rebuild{Request: shop, Preview: "draft"})
	expect.Refused(t, err, errs.NotFound, "has no code yet on the branch draft")
}

func TestAPushNeedsWriteAccessAndAnAppThatIsBuilt(t *testing.T) {
	s := start(t, appedit.BuildSettings{})
	s.Commit("home", pt.Files{"apps/hello.yaml": "source: hello\n"})
	s.NewUserIn("home", "rita", store.Logs)
	for _, c := range []struct{ user, repository, reason string }{
		{"rita", "home/shop", "needs write access"},
		{"admin", "home/hello", "hello comes from a chart"},
		{"admin", "home/My_App", `"My_App"`},
		{"admin", "home/../other", `"../other"`},
	} {
		clone := s.Clone(c.user, "home/shop")
		clone.Commit(site)
		_, err := clone.Git("push", "dodo:"+c.repository, "HEAD:main")
		expect.Contains(t, fmt.Sprint(err), c.reason)
	}
}

func TestAccessToOneAppChangesWhatRunsAndNotWhatItCanReach(t *testing.T) {
	s := start(t, appedit.BuildSettings{})
	s.SetSecret("home", "bank", "gold")
	s.Commit("home", pt.Files{"apps/postgresql.yaml": "source: postgresql\n"})
	s.NewUser("ci")
	expect.Must(t, s.People.GrantApp(s.Admin, "home", "shop", "ci", store.Write))
	update := func(settings appedit.Settings) (jobs.Job, error) {
		return s.Builds.Configure(t.Context(), s.As("ci"), shop, settings, false)
	}
	s.Done(update(appedit.Settings{
		Image: appedit.ImageSettings{Env: []string{"A=b"}, EnvFile: []byte("C=d")},
		Build: appedit.BuildSettings{Args: []string{"E=f"}, Dir: "api"},
	}))
	for what, settings := range map[string]appedit.Settings{
		"secrets": {Image: appedit.ImageSettings{Secrets: []string{"A=bank"}}},
		"links":   {Image: appedit.ImageSettings{Links: []string{"postgresql"}}},
		"build":   {Build: appedit.BuildSettings{Secrets: []string{"A=bank"}}},
		"source":  {Source: "oci://thief.test/chart", Credentials: "bank"},
		"network": {Network: apps.Private},
	} {
		_, err := update(settings)
		expect.Refused(t, err, errs.Denied, "does not cover a change to its "+what)
	}
	_, err := update(appedit.Settings{Build: appedit.BuildSettings{Git: "https://thief.test/a", Credentials: "bank"}})
	expect.Refused(t, err, errs.Denied, "is for shop alone")

	s.Commit("home", pt.Chart("own", "1.0.0").Under("charts/own"))
	s.Commit("home", pt.Files{"apps/own.yaml": "source: charts/own\n"})
	expect.Must(t, s.People.GrantApp(s.Admin, "home", "own", "ci", store.Write))
	_, err = s.Apps.Update(t.Context(), s.As("ci"), appops.Update{
		Request:  appops.Request{Target: shop.Target, App: "own"},
		Settings: appedit.Settings{Archive: pt.Chart("own", "2.0.0").Pack()},
	})
	expect.Refused(t, err, errs.Denied, "does not cover a change to its chart")
	expect.Must(t, s.People.Revoke(s.Admin, "home", "own", "ci"))

	// A later app of that name is not theirs.
	s.Done(s.Apps.Remove(t.Context(), s.Admin, appops.Remove{Request: shop, Purge: true}))
	_, err = update(appedit.Settings{})
	expect.Refused(t, err, errs.NotFound, `there is no environment "home"`)
}

func TestThePortOfAnEnvFileIsNoSecretAsRoutesNeedIt(t *testing.T) {
	s := start(t, appedit.BuildSettings{})
	settings := appedit.Settings{Image: appedit.ImageSettings{EnvFile: []byte("PORT=3000")}}
	s.Done(s.Builds.Configure(t.Context(), s.Admin, shop, settings, false))
	expect.Contains(t, s.File("home", "apps/shop.yaml"), `PORT: "3000"`)
}

func TestAWebhookIsBelievedOnlyIfItIsSigned(t *testing.T) {
	t.Parallel()
	s := pt.StartHome(t)
	s.Commit("home", pt.Files{
		"apps/shop.yaml": "source: image\nbuild: {git: 'http://127.0.0.1:9/shop', branch: main}\n",
	})
	secret := s.Secret("home", "shop.webhook")
	sign := func(body string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(body))
		return hex.EncodeToString(mac.Sum(nil))
	}
	const push, other = `{"ref": "refs/heads/main", "after": "1a"}`, `{"ref": "refs/heads/draft"}`
	const deletion = `{"ref": "refs/heads/main", "after": "0000"}`
	form := "payload=" + url.QueryEscape(push)
	var answer *httptest.ResponseRecorder
	for _, c := range []struct {
		app, body, header, value string
		want                     int
	}{
		{"shop", push, "X-Gitea-Signature", sign(other), http.StatusForbidden},
		{"shop", push, "X-Gitlab-Token", "", http.StatusForbidden},
		{"none", push, "X-Gitea-Signature", sign(push), http.StatusForbidden},
		{"shop", other, "X-Gitea-Signature", sign(other), http.StatusOK},
		{"shop", deletion, "X-Gitea-Signature", sign(deletion), http.StatusOK},
		{"shop", form, "X-Hub-Signature-256", "sha256=" + sign(form), http.StatusAccepted},
		{"shop", push, "X-Gitlab-Token", secret, http.StatusAccepted},
	} {
		req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(c.body))
		req.Header.Set(c.header, c.value)
		answer = httptest.NewRecorder()
		s.Builds.ServeWebhook(answer, req, s.Env("home"), c.app)
		expect.Equal(t, fmt.Sprint("the status for ", c), answer.Code, c.want)
	}
	// Its fetch has no admin's right to private addresses.
	job := s.Wait(s.Jobs.Get(s.Admin, strings.Fields(answer.Body.String())[1]))
	expect.Contains(t, job.Error, "loopback, link-local or private")
}
