package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"dodo/store"
	"dodo/store/util/expect"
)

func fromBrowser(address string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, address, nil)
	r.Header.Set("Accept", "text/html")
	return r
}

func TestAnAppThatCannotAnswerHasAPageWithANextStep(t *testing.T) {
	f := newFixture(t)
	check := func(address string, status int, title, link string) {
		t.Helper()
		w := f.serve(fromBrowser(address))
		expect.Equal(t, "the status", w.Code, status)
		expect.Contains(t, w.Body.String(), "<h1>"+title+"</h1>")
		expect.Contains(t, w.Body.String(), `href="https://portal.home.test`+link+`"`)
	}
	edit := func(change func(*store.App)) {
		f.update(func(tx *store.Tx) { store.Apps.Edit(tx, "home/wiki", change) })
	}
	edit(func(app *store.App) { app.Applied.Access.Auth = "" })
	f.pod.Close()
	check(wikiURL, http.StatusBadGateway, "wiki does not answer", "/apps/wiki")
	edit(func(app *store.App) { app.Applied.Stopped = true })
	check(wikiURL, http.StatusServiceUnavailable, "wiki is stopped", "/apps/wiki")
	check("https://other.p.home.test", http.StatusNotFound, "There is no private app at this address", "")

	const line = "wiki is stopped. An admin can start it again in the portal. https://portal.home.test/apps/wiki\n"
	plain := f.serve(httptest.NewRequest(http.MethodGet, wikiURL, nil))
	expect.Equal(t, "a program's answer", plain.Body.String(), line)
}

func TestAPrivateNameFromOutsideLeadsToTheDevices(t *testing.T) {
	f := newFixture(t)
	r, w := fromBrowser("https://any.p.home.test/gate"), httptest.NewRecorder()
	r.Header.Set(store.KeyHeader, "key")
	f.server.serveFront(w, r)
	expect.Equal(t, "the status", w.Code, http.StatusNotFound)
	expect.Contains(t, w.Body.String(), `href="https://portal.home.test/devices"`)
}
