package pages

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

// tapTwice sends a form, drops the answer as a browser does, and sends it again.
func (b browser) tapTwice(address string, form url.Values) tab {
	b.serve(b.request(http.MethodPost, address, form))
	return b.post(address, form)
}

func TestAFormSentTwiceGivesItsFirstAnswerTwice(t *testing.T) {
	f := newFixture(t)
	for _, signIn := range []bool{true, false} {
		b, link := f.browser(), f.link(signIn)
		form := b.open(link).form(`method="post"`, "password", password)
		b.serve(b.request(http.MethodPost, link, form))
		r := b.request(http.MethodPost, link, form)
		again := b.serve(r).Result()
		b.must(again.Body.Close())
		b.jar.SetCookies(r.URL, again.Cookies())
		b.open(wikiURL).shows("for ana")
		// Another page of the same link is another form.
		f.browser().post(link, with(form, onceField, "other")).shows("This link no longer works")
	}

	b := f.browser()
	form := b.signIn("ana").form(`action="/account"`, "current", password, "password", "another one")
	page := b.tapTwice(portalURL+"/account", form).shows("Your password is changed")
	b.tapTwice(portalURL+"/logout", page.form(signOutForm)).shows("You are signed out")
}

func TestAMultipartFormSignsIn(t *testing.T) {
	const body = "--x\r\nContent-Disposition: form-data; name=name\r\n\r\nana\r\n" +
		"--x\r\nContent-Disposition: form-data; name=password\r\n\r\n" + password + "\r\n--x--\r\n"
	r := httptest.NewRequest(http.MethodPost, portalURL+"/login?next=/account", strings.NewReader(body))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=x")
	newFixture(t).browser().send(r).shows(`value="ana"`, `action="/account"`)
}

// deviceMaker makes each device once, with a new key.
type deviceMaker struct {
	Devices
	made           atomic.Int32
	begun, proceed chan struct{}
}

func (d *deviceMaker) List() ([]Device, error) { return nil, nil }

func (d *deviceMaker) Add(string, string) (config string, isLocal bool, err error) {
	if d.made.Add(1) > 1 {
		return "", false, errors.New("that name is taken")
	}
	close(d.begun)
	<-d.proceed
	return "PrivateKey = " + rand.Text(), false, nil
}

func TestASecondTapWaitsForTheFirst(t *testing.T) {
	f := newFixture(t)
	maker := &deviceMaker{begun: make(chan struct{}), proceed: make(chan struct{})}
	f.operations.Devices = maker
	b := f.browser()
	b.signIn("ana")
	page := b.open(portalURL + "/devices")
	form := page.form(`action="/devices"`, "name", "phone")

	bodies := make(chan string)
	tap := func(ctx context.Context) {
		bodies <- b.serve(b.request(http.MethodPost, portalURL+"/devices", form).WithContext(ctx)).Body.String()
	}
	first, leave := context.WithCancel(t.Context())
	go tap(first)
	<-maker.begun
	leave()
	// A tap that is given up in turn shows that it has found the first one under way.
	go tap(first)
	if body := <-bodies; body != "" {
		t.Fatalf("the second tap did not wait:\n%s", body)
	}
	go tap(t.Context())
	close(maker.proceed)
	if one, other := <-bodies, <-bodies; one != other || !strings.Contains(one, "PrivateKey = ") {
		t.Errorf("the answers are:\n%s\n%s", one, other)
	}

	// The key does not outlast the session.
	b.post(portalURL+"/logout", page.form(signOutForm))
	b.post(portalURL+"/devices", form).shows("Sign in to home")
	b.signIn("ben")
	b.post(portalURL+"/devices", form).shows("That form has expired")
}

func TestOnlyAFewSuccessesAreKept(t *testing.T) {
	all := newAnswers()
	finish := func(n int, member string, status int) {
		key := formKey{byte(n)}
		a, _ := all.begin(key)
		a.WriteHeader(status)
		all.end(key, member)
	}
	finish(0, "ben", http.StatusSeeOther)
	finish(1, "ben", http.StatusUnprocessableEntity)
	finish(2, "", http.StatusSeeOther)
	for n := range 2 * maxAnswers {
		finish(3+n, "ana", http.StatusOK)
	}
	if len(all.byForm) != 1+maxAnswers || all.byForm[formKey{0}] == nil {
		t.Errorf("%d answers are kept, of which ben has %d", len(all.byForm), len(all.byMember["ben"]))
	}
}

func TestEveryFormCanBeSentTwice(t *testing.T) {
	names, _ := fs.Glob(files, "templates/*.html")
	forms, marked := 0, regexp.MustCompile(`^[^>]*>\{\{template "(csrf|leaver|once)"`)
	for _, name := range names {
		page, _ := fs.ReadFile(files, name)
		for _, form := range strings.Split(string(page), "<form")[1:] {
			forms++
			if !marked.MatchString(form) {
				t.Errorf("%s has a form with no field %s: %.80s", name, onceField, form)
			}
		}
	}
	if forms == 0 {
		t.Error("no form was found")
	}
}
