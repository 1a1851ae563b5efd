package kube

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

	"github.com/cenkalti/backoff/v5"

	"dodo/store/util/errs"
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

// link carries all requests to a cluster, and knows whether it can be reached.
type link struct {
	name        string
	credentials atomic.Pointer[credentials]
	life        context.Context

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
	tunnelBroken := l.watchTunnel()
	err := fn(work)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if trouble.Load() || tunnelBroken() != nil || errors.As(err, new(*url.Error)) ||
		strings.Contains(err.Error(), "etcdserver:") {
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
	resp, err := l.credentials.Load().RoundTrip(req)
	slow.Stop()
	switch {
	case err != nil && req.Context().Err() != nil: // the caller has given up
	case err != nil || isOutage(resp.StatusCode):
		noteTrouble(req.Context())
		l.check()
	case resp.StatusCode != http.StatusSwitchingProtocols:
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

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && b.ctx.Err() == nil && !b.closed.Load() {
		noteTrouble(b.ctx)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.closed.Store(true)
	return b.ReadCloser.Close()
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
	defer close(back)
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstRecheck, Multiplier: 2, MaxInterval: lastRecheck}
	wasDown := false
	endFirstCheck := sync.OnceFunc(func() { close(checked) })
	_, err := backoff.Retry(l.life, func() (struct{}, error) {
		defer endFirstCheck()
		err := l.ping()
		if err != nil && !wasDown && l.life.Err() == nil {
			wasDown = true
			slog.Warn("cluster is unreachable", "cluster", l.name, "error", err)
			setDown(&UnreachableError{cluster: l.name, cause: err, Back: back})
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return // the connection is closed, as whoever waits then finds
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checked = nil
	if wasDown {
		slog.Info("cluster is back", "cluster", l.name)
		l.up, l.setDown = context.WithCancelCause(l.life)
	}
}

func (l *link) ping() error {
	ctx, cancel := context.WithTimeoutCause(l.life, checkTimeout, fmt.Errorf("no answer within %s", checkTimeout))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "/readyz", nil)
	if err != nil {
		return err
	}
	credentials := l.credentials.Load()
	resp, err := credentials.RoundTrip(req)
	if err != nil && credentials.tunnel != nil {
		if trouble := credentials.tunnel.Trouble(); trouble != nil {
			return trouble
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w, by way of its agent", context.Cause(ctx))
		}
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err // tenants see this, and need not learn the address
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	switch resp.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized:
		return errs.Unavailable.Errorf("it refuses dodo's credentials, as when another dodo has taken it over").
			Hint("a server admin can renew them with `cluster add`")
	}
	return errs.Unavailable.Errorf("its API server is not ready: %s", resp.Status)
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
