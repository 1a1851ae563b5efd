package unsplit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A request that takes slowAfter prompts a health check, and a check that
	// takes checkTimeout means that the cluster is unreachable.
	slowAfter    = 2 * time.Second
	checkTimeout = 5 * time.Second
	// No watch tells when a server comes back, so it is asked again and again.
	firstRecheck = 100 * time.Millisecond
	lastRecheck  = 2 * time.Second
)

// UnreachableError means that work must wait for the cluster.
type UnreachableError struct {
	cluster string
	cause   error
	// Back is closed when the cluster answers again.
	Back <-chan struct{}
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cluster %s is unreachable (%v)", e.cluster, e.cause)
}

// TransientError is a failure that may well pass.
type TransientError struct{ error }

// link carries all requests to a cluster, and knows whether it can be reached.
type link struct {
	name   string
	access atomic.Pointer[access]
	life   context.Context

	mu sync.Mutex
	// up ends when the cluster is found unreachable, with that as its cause.
	up      context.Context
	setDown context.CancelCauseFunc
	checked chan struct{} // closed when the running check has a first result
}

func newLink(life context.Context, name string) *link {
	l := &link{name: name, life: life}
	l.up, l.setDown = context.WithCancelCause(life)
	return l
}

func (l *link) current() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up
}

// Unreachable returns an *UnreachableError while the cluster is known to be down.
func (l *link) Unreachable() error { return context.Cause(l.current()) }

type troubleKey struct{}

// Do runs fn, and cuts it short if the cluster goes away. It marks errors that
// are not fn's fault as *UnreachableError or TransientError.
func (l *link) Do(ctx context.Context, fn func(context.Context) error) error {
	up := l.current()
	if up.Err() != nil {
		return context.Cause(up)
	}
	var trouble atomic.Bool
	work, cancel := context.WithCancelCause(context.WithValue(ctx, troubleKey{}, &trouble))
	defer cancel(nil)
	defer context.AfterFunc(up, func() { cancel(context.Cause(up)) })()
	err := fn(work)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if trouble.Load() || errors.As(err, new(*url.Error)) || strings.Contains(err.Error(), "etcdserver:") {
		err = TransientError{err}
		select {
		case <-l.check():
		case <-work.Done():
		}
	}
	if up.Err() != nil {
		return context.Cause(up)
	}
	return err
}

// RoundTrip implements http.RoundTripper.
func (l *link) RoundTrip(req *http.Request) (*http.Response, error) {
	slow := time.AfterFunc(slowAfter, func() { l.check() })
	resp, err := l.access.Load().RoundTrip(req)
	slow.Stop()
	if err != nil && req.Context().Err() == nil || err == nil && isOutage(resp.StatusCode) {
		noteTrouble(req.Context())
		l.check()
	} else if err == nil && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &watchedBody{ReadCloser: resp.Body, ctx: req.Context()}
	}
	return resp, err
}

func noteTrouble(ctx context.Context) {
	if trouble, ok := ctx.Value(troubleKey{}).(*atomic.Bool); ok {
		trouble.Store(true)
	}
}

// watchedBody notices a connection that breaks in the middle of a response.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	closed atomic.Bool
}

func (a *watchedBody) Read(p []byte) (int, error) {
	n, err := a.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && a.ctx.Err() == nil && !a.closed.Load() {
		noteTrouble(a.ctx)
	}
	return n, err
}

func (a *watchedBody) Close() error {
	a.closed.Store(true)
	return a.ReadCloser.Close()
}

func isOutage(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusTooManyRequests || status >= http.StatusBadGateway
}

// check starts a health check, which goes on for as long as it fails.
func (l *link) check() (firstResult <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checked == nil {
		l.checked = make(chan struct{})
		go l.awaitHealth(l.setDown, l.checked)
	}
	return l.checked
}

func (l *link) awaitHealth(setDown context.CancelCauseFunc, checked chan struct{}) {
	back := make(chan struct{})
	err := l.ping()
	wasDown := err != nil && l.life.Err() == nil
	if wasDown {
		slog.Warn("cluster is unreachable", "cluster", l.name, "error", err)
		setDown(&UnreachableError{cluster: l.name, cause: err, Back: back})
	}
	close(checked)
	for pause := firstRecheck; err != nil; pause = min(2*pause, lastRecheck) {
		select {
		case <-time.After(pause):
			err = l.ping()
		case <-l.life.Done():
			close(back) // whoever waits finds that the cluster is gone
			return
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.checked = nil; wasDown {
		slog.Info("cluster is back", "cluster", l.name)
		l.up, l.setDown = context.WithCancelCause(l.life)
		close(back)
	}
}

func (l *link) ping() error {
	ctx, cancel := context.WithTimeoutCause(l.life, checkTimeout, fmt.Errorf("no answer within %s", checkTimeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "/readyz", nil)
	if err != nil {
		return err
	}
	resp, err := l.access.Load().RoundTrip(req)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err // tenants see this, and need not learn the address
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized:
		return errors.New("it refuses dodo's credentials, as when another dodo has taken it over; a server admin can renew them with `cluster add`")
	}
	return fmt.Errorf("its API server is not ready: %s", resp.Status)
}

// awaitUp returns once the cluster is not known to be down.
func (l *link) awaitUp(ctx context.Context) error {
	if down, ok := errors.AsType[*UnreachableError](l.Unreachable()); ok {
		select {
		case <-down.Back:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Ping makes one request, so that Do can tell whether the cluster is there.
func (c *Cluster) Ping(ctx context.Context) error {
	return c.admin.core.RESTClient().Get().AbsPath("version").Do(ctx).Error()
}

// glance is how long a check waits for a cluster before it does without.
const glance = 2 * time.Second

// Glance is Do for a caller who can manage without the answer.
func (c *Cluster) Glance(ctx context.Context, fn func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, glance, slowError(c.name))
	defer cancel()
	return c.Do(ctx, fn)
}

type slowError string

func (e slowError) Error() string { return "cluster " + string(e) + " is slow to answer" }
