package pages

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strings"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

// Notice is what a visitor gets at an app's own address when the app cannot answer.
type Notice struct {
	status      int
	Title, Text string
	Steps       []step
	// Refreshes means that the page tries again by itself.
	Refreshes bool
}

func appSteps(env store.Env, app string) []step {
	return []step{
		{Label: "Manage " + app, URL: auth.Issuer(env) + "/apps/" + app},
		{Label: "Go to your apps", URL: auth.Issuer(env)},
	}
}

// Stopped is for an app that an admin has stopped.
func Stopped(env store.Env, app string) Notice {
	const text = "An admin can start it again in the portal."
	return Notice{http.StatusServiceUnavailable, app + " is stopped", text, appSteps(env, app), true}
}

// StillAsleep is for one that a request has not woken in time.
func StillAsleep(env store.Env, app string) Notice {
	const text = "Try again in a moment. An admin can see why in the portal."
	title := app + " was asleep, and has not woken up"
	return Notice{http.StatusServiceUnavailable, title, text, appSteps(env, app), true}
}

// Silent is for one that takes no connection.
func Silent(env store.Env, app string) Notice {
	const text = "It may be stopped or starting. An admin can see why in the portal."
	return Notice{http.StatusBadGateway, app + " does not answer", text, appSteps(env, app), true}
}

// NeedsVPN is for any private name, so that it tells a stranger nothing of the apps.
func NeedsVPN(env store.Env) Notice {
	const text = "Turn WireGuard on, and load this page again. If this device has no tunnel yet, add it in the portal."
	steps := []step{{Label: "Add this device", URL: auth.Issuer(env) + "/devices"}}
	return Notice{http.StatusNotFound, "This address is on the private network", text, steps, false}
}

// NoPrivateApp is for a private name that no app has.
func NoPrivateApp(env store.Env) Notice {
	const text = "Check the address, or pick the app in the portal."
	steps := []step{{Label: "Go to your apps", URL: auth.Issuer(env)}}
	return Notice{http.StatusNotFound, "There is no private app at this address", text, steps, false}
}

// Down is the page that a cluster shows by itself, in place of a guarded app, while it cannot ask dodo.
func Down() []byte {
	return render("notice", Notice{
		Title: "Sign-in is not answering",
		Text: "This app stays closed while dodo, which checks who may open it, is down. Load this page again in a " +
			"minute. If nothing has changed, tell whoever runs the server.",
	})
}

// Style is the portal's, which a page at another address carries with it.
func (Notice) Style() (template.CSS, error) {
	css, err := fs.ReadFile(files, "static/portal.css")
	return template.CSS(css), err
}

// Send gives a browser a page, and any other client one line.
func (n Notice) Send(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if n.Refreshes {
		w.Header().Set("Retry-After", "30")
	}
	if !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, fmt.Sprintf("%s. %s %s", n.Title, n.Text, n.Steps[0].URL), n.status)
		return
	}
	// Loading it again would turn a form into a request for its address.
	n.Refreshes = n.Refreshes && r.Method == http.MethodGet
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; script-src "+reloadHash)
	w.WriteHeader(n.status)
	_, _ = w.Write(render("notice", n)) // the browser may have left
}

// reload is a script, as a browser takes a refresh of an address with a #fragment for a jump within the page.
const reload = "setTimeout(() => location.reload(), 10000)"

var reloadHash = fmt.Sprintf("'sha256-%s'", hashOfScript(reload))

func hashOfScript(script string) string {
	sum := sha256.Sum256([]byte(script))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Script is what the page runs.
func (Notice) Script() template.JS { return reload }
