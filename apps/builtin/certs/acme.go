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
	"slices"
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

// Prover shows a CA that dodo holds a domain.
type Prover interface {
	// Present serves TXT records, by name, and returns once every server of the zone has them.
	Present(ctx context.Context, values map[string][]string) error
	// Withdraw stops serving one of them.
	Withdraw(name, value string) error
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

func (a ACME) account(ctx context.Context, client *acme.Client) (acme.Account, error) {
	raw, err := a.Store.SecretOnce(store.Key("acme", a.Directory, "key"), func() ([]byte, error) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		return key.Bytes()
	})
	if err != nil {
		return acme.Account{}, err
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
	if err != nil {
		return acme.Account{}, err
	}
	account := acme.Account{PrivateKey: key, TermsOfServiceAgreed: true}
	if a.Email != "" {
		account.Contact = []string{"mailto:" + a.Email}
	}
	// For a key that it knows, the CA returns the account that it has.
	return client.NewAccount(ctx, account)
}

// Order gets a certificate for a domain and its wildcards. old is the one that
// it replaces, if that is this CA's.
func (a ACME) Order(ctx context.Context, domain string, old *x509.Certificate, prover Prover) (Pair, error) {
	limit := new(limitWatch)
	pair, err := a.order(ctx, a.client(limit), domain, old, prover)
	if err != nil && !limit.until.IsZero() {
		return pair, &LimitError{err, limit.until}
	}
	return pair, err
}

func (a ACME) order(
	ctx context.Context, client *acme.Client, domain string, old *x509.Certificate, prover Prover,
) (Pair, error) {
	account, err := a.account(ctx, client)
	if err != nil {
		return Pair{}, fmt.Errorf("register with the CA: %w", err)
	}
	s := caSession{client, account}
	order, err := s.newOrder(ctx, domain, old)
	if err != nil {
		return Pair{}, err
	}
	if err := s.authorize(ctx, order, prover); err != nil {
		return Pair{}, err
	}
	return s.finalize(ctx, order, domain)
}

// caSession is a client that has registered with the CA.
type caSession struct {
	client  *acme.Client
	account acme.Account
}

func (s caSession) newOrder(ctx context.Context, domain string, old *x509.Certificate) (acme.Order, error) {
	var wanted acme.Order
	for _, name := range names(domain) {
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
func (s caSession) finalize(ctx context.Context, order acme.Order, domain string) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: names(domain)}, key)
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

// proof is an authorization that is not valid yet, with its DNS-01 challenge.
type proof struct {
	authorization acme.Authorization
	challenge     acme.Challenge
}

func (p proof) record() (name, value string) {
	return p.challenge.DNS01TXTRecordName(), p.challenge.DNS01KeyAuthorization()
}

func (s caSession) neededProofs(ctx context.Context, order acme.Order) (proofs []proof, err error) {
	for _, url := range order.Authorizations {
		authz, err := s.client.GetAuthorization(ctx, s.account, url)
		if err != nil {
			return nil, err
		}
		if authz.Status == acme.StatusValid {
			continue
		}
		isDNS01 := func(c acme.Challenge) bool { return c.Type == acme.ChallengeTypeDNS01 }
		i := slices.IndexFunc(authz.Challenges, isDNS01)
		if i < 0 {
			return nil, errs.Unavailable.Errorf("the CA offers no DNS-01 challenge for %s", authz.IdentifierValue())
		}
		proofs = append(proofs, proof{authz, authz.Challenges[i]})
	}
	return proofs, nil
}

// authorize withdraws each record once the CA has seen it, and all that are left after an error.
func (s caSession) authorize(ctx context.Context, order acme.Order, prover Prover) error {
	proofs, err := s.neededProofs(ctx, order)
	if err != nil {
		return err
	}
	if err := s.present(ctx, proofs, prover); err != nil {
		return errors.Join(err, withdraw(prover, proofs))
	}
	for i, p := range proofs {
		if _, err := s.client.PollAuthorization(ctx, s.account, p.authorization); err != nil {
			return errors.Join(err, withdraw(prover, proofs[i:]))
		}
		if err := prover.Withdraw(p.record()); err != nil {
			return errors.Join(err, withdraw(prover, proofs[i+1:]))
		}
	}
	return nil
}

// present serves all challenges at once, as a name and its wildcard share one TXT name, and has the CA look.
func (s caSession) present(ctx context.Context, proofs []proof, prover Prover) error {
	values := map[string][]string{}
	for _, p := range proofs {
		name, value := p.record()
		values[name] = append(values[name], value)
	}
	if err := prover.Present(ctx, values); err != nil {
		return err
	}
	for _, p := range proofs {
		if p.challenge.Status != acme.StatusPending {
			continue
		}
		if _, err := s.client.InitiateChallenge(ctx, s.account, p.challenge); err != nil {
			return err
		}
	}
	return nil
}

func withdraw(prover Prover, proofs []proof) error {
	var failures []error
	for _, p := range proofs {
		failures = append(failures, prover.Withdraw(p.record()))
	}
	return errors.Join(failures...)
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
