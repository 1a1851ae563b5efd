package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"dodo/store"
	"dodo/store/util/errs"
)

// Directory expands the short names of ACME directories.
func Directory(name string) string {
	switch name {
	case "letsencrypt":
		return "https://acme-v02.api.letsencrypt.org/directory"
	case "letsencrypt-staging":
		return "https://acme-staging-v02.api.letsencrypt.org/directory"
	}
	return name
}

// ACME orders certificates from one CA, under one account for the whole server.
type ACME struct {
	Store     *store.Store
	Directory string
	// Email, if there is one, is where the CA writes to.
	Email string
	// Limit is the CA's on the new certificates of a registered domain.
	Limit Limit
}

// LimitError means that the CA wants no order before a time.
type LimitError struct {
	error
	Until time.Time
}

func (*LimitError) Code() errs.Code { return errs.Limit }

// limitWatch notes when the CA allows the next try, which the library does not pass on.
type limitWatch struct{ until time.Time }

func (l *limitWatch) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusTooManyRequests {
		l.until = retryAfter(resp.Header.Get("Retry-After"))
	}
	return resp, nil
}

// retryAfter reads that header, which holds seconds or a date. With neither, it is in an hour.
func retryAfter(value string) time.Time {
	if seconds, err := strconv.Atoi(value); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(value); err == nil {
		return date
	}
	return time.Now().Add(time.Hour)
}

func (a ACME) client(limit *limitWatch) *acme.Client {
	return &acme.Client{
		Directory:  a.Directory,
		UserAgent:  "dodo",
		HTTPClient: &http.Client{Transport: limit, Timeout: 30 * time.Second},
	}
}

// Order gets a certificate. old is the one that it replaces, if that is this CA's.
func (a ACME) Order(ctx context.Context, subject Subject, old *x509.Certificate, prover Prover) (Pair, error) {
	limit := new(limitWatch)
	pair, err := a.order(ctx, a.client(limit), subject, old, prover)
	if err != nil && !limit.until.IsZero() {
		return pair, &LimitError{err, limit.until}
	}
	return pair, err
}

func (a ACME) order(
	ctx context.Context, client *acme.Client, subject Subject, old *x509.Certificate, prover Prover,
) (Pair, error) {
	account, err := a.account(ctx, client)
	if err != nil {
		return Pair{}, fmt.Errorf("register with the CA: %w", err)
	}
	s := caSession{client, account}
	order, err := s.newOrder(ctx, subject, old)
	if err != nil {
		return Pair{}, err
	}
	if err := s.authorize(ctx, order, prover); err != nil {
		return Pair{}, err
	}
	return s.finalize(ctx, order, subject)
}

// caSession is a client that has registered with the CA.
type caSession struct {
	client  *acme.Client
	account acme.Account
}

func (s caSession) newOrder(ctx context.Context, subject Subject, old *x509.Certificate) (acme.Order, error) {
	var wanted acme.Order
	for _, name := range subject.Names() {
		wanted.Identifiers = append(wanted.Identifiers, acme.Identifier{Type: "dns", Value: name})
	}
	if old != nil {
		wanted.Replaces, _ = acme.ARIUniqueIdentifier(old) // naming it only spares the CA's limits
	}
	order, err := s.client.NewOrder(ctx, s.account, wanted)
	problem, refused := errors.AsType[acme.Problem](err)
	if refused && wanted.Replaces != "" && problem.Status != http.StatusTooManyRequests {
		wanted.Replaces = "" // an order that was cut off has replaced it already
		return s.client.NewOrder(ctx, s.account, wanted)
	}
	return order, err
}

// finalize makes a key, and has the CA issue an authorized order's certificate for it.
func (s caSession) finalize(ctx context.Context, order acme.Order, subject Subject) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	request := &x509.CertificateRequest{DNSNames: subject.Names()}
	csr, err := x509.CreateCertificateRequest(rand.Reader, request, key)
	if err != nil {
		return Pair{}, err
	}
	order, err = s.client.FinalizeOrder(ctx, s.account, order, csr)
	if err != nil {
		return Pair{}, err
	}
	chains, err := s.client.GetCertificateChain(ctx, s.account, order.Certificate)
	if err != nil {
		return Pair{}, err
	}
	if len(chains) == 0 {
		return Pair{}, errs.Unavailable.Errorf("the CA sent no certificate")
	}
	return newPair(chains[0].ChainPEM, key)
}

// Advice asks the CA when to renew a certificate, and when to ask again. A CA
// that has no answer leaves current as it is.
func (a ACME) Advice(ctx context.Context, leaf *x509.Certificate, current time.Time) (renewAt, askAt time.Time) {
	renewAt, askAt = current, time.Now().Add(6*time.Hour)
	info, err := a.client(new(limitWatch)).GetRenewalInfo(ctx, leaf)
	if err != nil {
		return renewAt, askAt
	}
	// Drawing a new time at each look would favour the start of the window.
	if current.Before(info.SuggestedWindow.Start) || current.After(info.SuggestedWindow.End) {
		renewAt = info.SelectedTime
	}
	if info.RetryAfter != nil && time.Until(*info.RetryAfter) < 24*time.Hour {
		askAt = time.Now().Add(max(time.Minute, time.Until(*info.RetryAfter)))
	}
	return renewAt, askAt
}
