package provider

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	requestTimeout = 30 * time.Second
	maxResponse    = 32 << 20
	// maxPages bounds a listing that never ends.
	maxPages = 200
	// A provider that asks for a pause is tried again within this time. A longer one is left to the caller.
	patience = 15 * time.Second
	// longPause is taken where a provider keeps refusing, and names no time.
	longPause = time.Minute
)

// webAPI is what the providers with one have in common.
type webAPI struct {
	Credentials
	name   string
	client *http.Client
}

func newWebAPI(name string, c Credentials, dial Dial) webAPI {
	return webAPI{c, name, &http.Client{
		Transport: &http.Transport{DialContext: dial, IdleConnTimeout: 5 * time.Second},
		Timeout:   requestTimeout,
		// A redirect would take the credentials along.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// request is one call of a web API.
type request struct {
	method, url string
	body        []byte
	// prepare adds the headers, anew for each try.
	prepare func(*http.Request) error
}

// response is a whole answer.
type response struct {
	status int
	body   []byte
	pause  time.Duration
}

func (a webAPI) url(own, path string) string {
	return strings.TrimSuffix(cmp.Or(a.Endpoint, own), "/") + path
}

// call sends a request, and again after a short pause if the provider is busy.
func (a webAPI) call(ctx context.Context, r request) (response, error) {
	pauses := backoff.ExponentialBackOff{InitialInterval: time.Second, MaxInterval: patience, Multiplier: 2}
	for deadline := time.Now().Add(patience); ; {
		resp, err := a.send(ctx, r)
		if err != nil || !resp.isBusy() {
			return resp, err
		}
		pause := max(resp.pause, pauses.NextBackOff())
		if time.Now().Add(pause).After(deadline) {
			until := time.Now().Add(min(max(resp.pause, longPause), time.Hour))
			cause := fmt.Errorf("%s takes no more requests for now; dodo asks again at %s", a.name, text.Stamp(until))
			return resp, &LimitError{cause, until}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return resp, ctx.Err()
		}
	}
}

// isBusy knows each provider's way to say so: Cloudflare's 429, Porkbun's 503, and Route 53's codes.
func (r response) isBusy() bool {
	return r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable ||
		r.status == http.StatusBadRequest && route53Busy.Match(r.body)
}

func (a webAPI) send(ctx context.Context, r request) (response, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return response{}, err
	}
	req.Header.Set("User-Agent", "dodo")
	if err := r.prepare(req); err != nil {
		return response{}, err
	}
	resp, err := a.client.Do(req)
	if err != nil {
		return response{}, errs.Unavailable.Errorf("cannot reach %s: %w", a.name, errors.Unwrap(err))
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse))
	if err != nil {
		return response{}, errs.Unavailable.Errorf("the answer of %s broke off: %w", a.name, err)
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // most name no time
	return response{resp.StatusCode, body, time.Duration(seconds) * time.Second}, nil
}

// refusal words an answer that is no success. rights says what the credentials need.
func (a webAPI) refusal(status int, message, rights string) error {
	message = a.hide(cmp.Or(message, http.StatusText(status)))
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return errs.Denied.Errorf("%s refuses the credentials: %s", a.name, message).Hint("%s", rights)
	case status >= http.StatusInternalServerError:
		return errs.Unavailable.Errorf("%s fails: %s", a.name, message)
	}
	return errs.Invalid.Errorf("%s refuses: %s", a.name, message)
}

func (a webAPI) unreadable() error {
	return errs.Unavailable.Errorf("%s sends an answer that dodo cannot read", a.name)
}

func (a webAPI) noZone(domain, rights string) error {
	return errs.NotFound.Errorf("at %s, these credentials reach no zone that holds %s", a.name, domain).
		Hint("%s", rights)
}

func (a webAPI) tooLong(zone Zone) error {
	return errs.Limit.Errorf("the zone %s at %s has more than %d pages of records", zone.Name, a.name, maxPages)
}
