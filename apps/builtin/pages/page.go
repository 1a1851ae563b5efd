package pages

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"dodo/apps/builtin/auth"
	"dodo/store"
)

// page is what every template gets. Data is the page's own.
type page struct {
	Title, Env, Domain string
	// CSRF and SignOutToken are set for a member. Once tells this page's forms from those of the next.
	CSRF, SignOutToken, Once string
	// Section is the entry of the menu that is current.
	Section string
	// Who is empty on a page with no menu.
	Who              auth.Visitor
	Manages, IsAdmin bool
	// LacksFactor means that anybody with the member's password could choose the second factor that is required.
	LacksFactor   bool
	Error, Notice string
	Data          any
}

// sections are the entries of the menu, for the pages whose addresses begin otherwise.
var sections = map[string]string{
	"": "apps", "jobs": "apps", "kept": "apps", "open": "apps", "compose": "catalog",
	"groups": "members", "links": "members", "second-factor": "members",
}

func (v *visit) page(title string, data any) page {
	section, _, _ := strings.Cut(v.r.URL.Path[1:], "/")
	p := page{
		Title: title, Env: v.env.Name, Domain: v.env.Domain, Section: cmp.Or(sections[section], section),
		Who: v.who, Manages: v.who.Role.Includes(store.Write), IsAdmin: v.who.Role.Includes(store.Admin),
		Once: rand.Text(), Data: data,
	}
	if v.who.ID != "" {
		p.CSRF = auth.FormToken(v.r)
		p.LacksFactor = v.env.NeedsSecondFactor && v.who.Password != "" && !v.factors().Any()
		p.SignOutToken, _ = v.auth.SignOutToken(v.env, v.who.ID) // signing out works without it
	}
	return p
}

// alone is a page with no menu, as on the way in or out.
func (v *visit) alone(title string, data any) page {
	p := v.page(title, data)
	p.Who = auth.Visitor{}
	return p
}

func render(name string, data any) []byte {
	var buf bytes.Buffer
	if err := templates.ExecuteTemplate(&buf, name, data); err != nil {
		slog.Error("cannot render a page", "page", name, "error", err)
	}
	return buf.Bytes()
}

func (v *visit) send(status int, name string, p page) {
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(render(name, p)) // the browser may have left
}

// show sends a page, with the mistake that was made on it, if any.
func (v *visit) show(name string, p page, mistake error) {
	status := http.StatusOK
	switch {
	case errors.Is(mistake, auth.ErrTooMany) || errors.Is(mistake, auth.ErrTooManyCodes):
		v.w.Header().Set("Retry-After", "60")
		status = http.StatusTooManyRequests
	case errors.Is(mistake, auth.ErrWrongPassword):
		status = http.StatusUnauthorized
	case mistake != nil:
		status = http.StatusUnprocessableEntity
	}
	if mistake != nil {
		p.Error, p.Notice = sentence(mistake), ""
	}
	v.send(status, name, p)
}

// message is a page that ends in links, of which the first is the likeliest next step.
type message struct {
	Text  string
	Steps []step
}

// step is such a link. One that KeepsHash passes on the #fragment, which only the browser knows.
type step struct {
	Label, URL string
	KeepsHash  bool
}

func (v *visit) home() step {
	if v.who.ID == "" {
		return step{Label: "Go to sign-in", URL: "/"}
	}
	return step{Label: "Back to your apps", URL: "/"}
}

func (v *visit) tell(status int, title, text string, steps ...step) {
	v.send(status, "message", v.page(title, message{text, append(steps, v.home())}))
}

func (v *visit) fail(status int, title string, err error) {
	if back := v.cameFrom(); back != "" && back != "/" {
		v.tell(status, title, sentence(err), step{Label: "Go back", URL: back})
		return
	}
	v.tell(status, title, sentence(err))
}

// refuse ends a page whose operation has failed.
func (v *visit) refuse(err error) { v.fail(http.StatusForbidden, "That is not possible", err) }

// showOrRefuse sends a page that only reads, unless that has failed.
func (v *visit) showOrRefuse(name, title string, data any, err error) {
	if err != nil {
		v.refuse(err)
		return
	}
	v.show(name, v.page(title, data), nil)
}

// done ends a form that has no page of its own to show a mistake on.
func (v *visit) done(err error, next string) {
	if err != nil {
		v.refuse(err)
		return
	}
	v.redirect(next)
}

// question comes before what cannot be undone with one tap. Its form posts to its own address.
type question struct{ Text, Button, Back string }

func (v *visit) ask(title string, q question) { v.show("question", v.page(title, q), nil) }

// stream starts server-sent events, each of which replaces a part of the page.
func (v *visit) stream(part string) (send func(data any)) {
	v.w.Header().Set("Content-Type", "text/event-stream")
	control, p, last := http.NewResponseController(v.w), v.page("", nil), ""
	return func(data any) {
		p.Data = data
		if html := string(render(part, p)); html != last {
			last = html
			_ = control.SetWriteDeadline(time.Now().Add(time.Minute)) // a browser that has left ends the context
			_, _ = fmt.Fprintf(v.w, "data: %s\n\n", strings.NewReplacer("\r", "", "\n", "\ndata: ").Replace(html))
			_, _ = control.Flush(), control.SetWriteDeadline(time.Time{})
		}
	}
}

// endStream keeps the browser from connecting again.
func (v *visit) endStream() { _, _ = fmt.Fprint(v.w, "event: end\ndata:\n\n") } // the browser may have left
