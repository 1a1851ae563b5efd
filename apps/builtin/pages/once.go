package pages

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"dodo/store"
	"dodo/store/util/errs"
)

// A second tap on a button makes the browser drop the first answer and send the form again. So the
// forms of each page that is shown have a random field, and a form that comes twice gets the same answer twice.
// Answers hold cookies and devices' keys, and are kept in memory alone.
const (
	onceField = "once"
	// answerLife covers a slow line. maxAnswers is per member, so that nobody can push out another's.
	answerLife = 2 * time.Minute
	maxAnswers = 20
	// formTimeout bounds the work on a form, which goes on when the browser has left.
	formTimeout = 5 * time.Minute
)

// answer is what the portal has said to a form.
type answer struct {
	header http.Header
	status int
	body   bytes.Buffer
	// session is the one that the browser has afterwards, if any.
	session string
	// done is closed once the rest is final.
	done chan struct{}
	// expiry drops an answer that is kept.
	expiry *time.Timer
}

func (a *answer) Header() http.Header         { return a.header }
func (a *answer) WriteHeader(status int)      { a.status = status }
func (a *answer) Write(p []byte) (int, error) { return a.body.Write(p) }

func (a *answer) sendTo(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header.Clone())
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body.Bytes()) // the browser may have left
}

// formKey is the digest of a form's address and of all its fields.
type formKey [sha256.Size]byte

// answers are those to the forms that are under way, or have just succeeded.
type answers struct {
	mu     sync.Mutex
	byForm map[formKey]*answer
	// byMember has the forms whose answers are kept, the oldest first.
	byMember map[string][]formKey
}

func newAnswers() *answers {
	return &answers{byForm: map[formKey]*answer{}, byMember: map[string][]formKey{}}
}

// begin returns a form's answer, which the first caller must fill in and pass to end.
func (all *answers) begin(key formKey) (a *answer, first bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if a, ok := all.byForm[key]; ok {
		return a, false
	}
	// The status stays if the page panics.
	a = &answer{header: http.Header{}, status: http.StatusInternalServerError, done: make(chan struct{})}
	all.byForm[key] = a
	return a, true
}

// end keeps only a member's success. A refusal has changed nothing, so that form may be tried again.
func (all *answers) end(key formKey, member string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	a := all.byForm[key]
	close(a.done)
	if member == "" || a.status >= http.StatusBadRequest {
		delete(all.byForm, key)
		return
	}
	if len(all.byMember[member]) >= maxAnswers {
		all.drop(all.byMember[member][0], member)
	}
	all.byMember[member] = append(all.byMember[member], key)
	a.expiry = time.AfterFunc(answerLife, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if all.byForm[key] == a {
			all.drop(key, member)
		}
	})
}

func (all *answers) drop(key formKey, member string) {
	all.byForm[key].expiry.Stop() // or it would keep the answer in memory
	delete(all.byForm, key)
	all.byMember[member] = slices.DeleteFunc(all.byMember[member], func(other formKey) bool { return other == key })
	if len(all.byMember[member]) == 0 {
		delete(all.byMember, member)
	}
}

// parseForm reads a form of either encoding.
func parseForm(r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return err
	}
	err := r.ParseMultipartForm(maxForm)
	if errors.Is(err, http.ErrNotMultipart) {
		return nil
	}
	return err
}

// once runs the page that takes a form, unless that very form has come before.
func (v *visit) once(page func(*visit)) {
	if err := parseForm(v.r); err != nil {
		v.fail(http.StatusBadRequest, "That form did not arrive",
			errs.Invalid.Errorf("it was cut off, or is larger than 1 MiB").Hint("go back, and try again"))
		return
	}
	if v.r.PostForm.Get(onceField) == "" {
		page(v)
		return
	}
	key := sha256.Sum256([]byte(v.env.ID + " " + v.r.URL.RequestURI() + " " + v.r.PostForm.Encode()))
	a, first := v.answers.begin(key)
	if first {
		v.record(a, key, page)
		a.sendTo(v.w)
		return
	}
	select {
	case <-a.done:
	case <-v.r.Context().Done():
		return
	}
	if v.mayRepeat(a) {
		a.sendTo(v.w)
	} else {
		page(v)
	}
}

// record runs a page to its end, even if the browser leaves.
func (v visit) record(a *answer, key formKey, page func(*visit)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.r.Context()), formTimeout)
	defer cancel()
	before := v.who.ID
	defer func() { v.answers.end(key, cmp.Or(v.who.ID, before)) }()
	v.w, v.r = a, v.r.WithContext(ctx)
	page(&v)
	a.session = v.who.Session
}

// mayRepeat reports whether an answer still holds: nobody has signed in or out since.
func (v *visit) mayRepeat(a *answer) bool {
	var signedIn bool
	v.who, signedIn = v.auth.Visitor(v.env, v.r)
	if signedIn || a.session == "" {
		return v.who.Session == a.session
	}
	// The browser has dropped the answer that would have given it the session.
	var lasts bool
	err := v.store.View(func(tx *store.Tx) error {
		lasts = store.Sessions.Has(tx, v.env.Key(a.session))
		return nil
	})
	return lasts && err == nil
}
