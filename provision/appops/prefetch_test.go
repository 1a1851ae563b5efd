package appops_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/provisiontest"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestARefusedInstallAsksNoSource(t *testing.T) {
	var requests atomic.Int32
	charts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	}))
	defer charts.Close()
	s := provisiontest.Start(t)
	s.CreateEnv("home")
	install := appops.Install{
		Request:  appops.Request{Target: target.EnvNamed("home")},
		Settings: appedit.Settings{Source: "wiki", Repo: charts.URL},
	}
	setAdmin := func(admin bool) {
		s.Update(func(tx *store.Tx) { store.Users.Edit(tx, "ana", func(u *store.User) { u.Admin = admin }) })
	}

	// She is a server admin when her command starts, and no longer when it has its input.
	s.NewUserIn("home", "ana", store.Write)
	setAdmin(true)
	ana := s.As("ana")
	setAdmin(false)
	_, err := s.Apps.Install(t.Context(), ana, install)
	if err == nil {
		t.Fatal("a writer has installed a chart from a private address")
	}
	expect.Contains(t, err.Error(), "--allow-source")

	s.Update(func(tx *store.Tx) { store.Envs.Edit(tx, "home", func(e *store.Env) { e.State = store.EnvDeleting }) })
	_, err = s.Apps.Install(t.Context(), s.Admin, install)
	expect.Refused(t, err, errs.Conflict, "is being deleted")

	if n := requests.Load(); n > 0 {
		t.Errorf("the source got %d requests", n)
	}
}
