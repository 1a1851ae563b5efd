package certs

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

var home = ForDomain("home.test")

// testCA speaks as much ACME as one order takes, and checks no signature.
// It is also the Prover, so that it sees which records are served.
type testCA struct {
	*testing.T
	url string
	ca  Pair

	mu sync.Mutex
	// refuseOrder, if set, may answer a new order in place of the CA, and reports whether it has.
	refuseOrder func(http.ResponseWriter, acme.Order) bool
	// verdict is the status of an authorization once its challenge has been asked for.
	verdict    string
	presentErr error
	asked      map[string]bool
	served     map[string][]string
	presented  map[string]int
	chain      []byte
}

func newTestCA(t *testing.T) (*testCA, ACME) {
	t.Parallel() // the client waits between its polls
	ca, err := newCA("home.test", time.Now())
	expect.Must(t, err)
	c := &testCA{T: t, ca: ca, verdict: acme.StatusValid, asked: map[string]bool{}, presented: map[string]int{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c, ACME{Store: openStore(t), Directory: c.url + "/directory", Email: "ops@example.org"}
}

func (c *testCA) Present(_ context.Context, values map[string][]string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.served = values
	for name, list := range values {
		c.presented[name] = len(list)
	}
	return c.presentErr
}

func (c *testCA) Challenge() string { return DNS01 }

func (c *testCA) Withdraw() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.served = nil
	return nil
}

func (c *testCA) check(err error) {
	if err != nil {
		c.Error(err)
	}
}

func (c *testCA) decode(encoded string) []byte {
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	c.check(err)
	return raw
}

func (c *testCA) readPayload(r *http.Request, into any) {
	var signed struct{ Payload string }
	c.check(json.NewDecoder(r.Body).Decode(&signed))
	c.check(json.Unmarshal(c.decode(signed.Payload), into))
}

func (c *testCA) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.Header().Set("Replay-Nonce", rand.Text())
	w.Header().Set("Location", c.url+r.URL.Path)
	w.Header().Set("Content-Type", "application/json")
	send := func(body any) { c.check(json.NewEncoder(w).Encode(body)) }
	switch endpoint, name, _ := strings.Cut(r.URL.Path[1:], "/"); endpoint {
	case "directory":
		send(acme.Directory{
			NewNonce: c.url + "/nonce", NewAccount: c.url + "/account", NewOrder: c.url + "/order",
			RenewalInfo: c.url + "/advice",
		})
	case "account":
		send(acme.Account{Status: acme.StatusValid})
	case "order":
		var order acme.Order
		c.readPayload(r, &order)
		if c.refuseOrder != nil && c.refuseOrder(w, order) {
			return
		}
		order.Status, order.Finalize = acme.StatusPending, c.url+"/finalize"
		for _, id := range order.Identifiers {
			order.Authorizations = append(order.Authorizations, c.url+"/authorization/"+id.Value)
		}
		send(order)
	case "authorization":
		send(c.authorization(name))
	case "challenge":
		c.asked[name] = true
		send(c.authorization(name).Challenges[0])
	case "finalize":
		c.issue(r)
		send(acme.Order{Status: acme.StatusValid, Certificate: c.url + "/certificate"})
	case "certificate":
		w.Header().Set("Content-Type", "application/pem-certificate-chain")
		_, _ = w.Write(c.chain)
	case "advice":
		var info acme.RenewalInfo
		info.SuggestedWindow.Start, info.SuggestedWindow.End = inDays(10), inDays(12)
		w.Header().Set("Retry-After", "3600")
		send(info)
	}
}

func inDays(n int) time.Time { return time.Now().AddDate(0, 0, n) }

func (c *testCA) authorization(name string) acme.Authorization {
	domain, wildcard := strings.CutPrefix(name, "*.")
	challenge := acme.Challenge{
		Type: acme.ChallengeTypeDNS01, URL: c.url + "/challenge/" + name, Token: name, Status: acme.StatusPending,
	}
	if c.asked[name] {
		challenge.Status = c.verdict
	}
	if challenge.Status == acme.StatusInvalid {
		challenge.Error = &acme.Problem{Type: acme.ProblemTypeDNS, Detail: "no TXT record was found"}
	}
	return acme.Authorization{
		Identifier: acme.Identifier{Type: "dns", Value: domain}, Wildcard: wildcard,
		Status: challenge.Status, Expires: inDays(1), Challenges: []acme.Challenge{challenge},
	}
}

func (c *testCA) issue(r *http.Request) {
	var request struct{ CSR string }
	c.readPayload(r, &request)
	csr, err := x509.ParseCertificateRequest(c.decode(request.CSR))
	c.check(err)
	signer, err := c.ca.TLS()
	c.check(err)
	template := &x509.Certificate{DNSNames: csr.DNSNames, NotBefore: inDays(-1), NotAfter: inDays(89)}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, csr.PublicKey, signer.PrivateKey)
	c.check(err)
	c.chain = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// earlierLeaf is a certificate that the CA has issued before.
func (c *testCA) earlierLeaf() *x509.Certificate {
	pair, err := issue(c.ca, home.Names(), time.Now())
	expect.Must(c.T, err)
	leaf, err := pair.Leaf()
	expect.Must(c.T, err)
	return leaf
}

func refuse(w http.ResponseWriter, status int, kind string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(acme.Problem{Type: kind, Status: status})
}

func TestAnOrderCoversTheDomainAndItsWildcards(t *testing.T) {
	ca, client := newTestCA(t)
	pair, err := client.Order(t.Context(), home, nil, ca)
	expect.Must(t, err)
	for _, name := range []string{"home.test", "wiki.home.test", "wiki.p.home.test"} {
		expect.Must(t, verify(t, ca.ca.Chain, pair, name, time.Now()))
	}
	want := map[string]int{"_acme-challenge.home.test": 2, "_acme-challenge.p.home.test": 1}
	if !maps.Equal(ca.presented, want) || len(ca.served) > 0 {
		t.Errorf("it presented %v, and left %v", ca.presented, ca.served)
	}
}

func TestAFailedOrderLeavesNoRecord(t *testing.T) {
	for reason, breakIt := range map[string]func(*testCA){
		"no TXT record was found": func(c *testCA) { c.verdict = acme.StatusInvalid },
		"a secondary lags":        func(c *testCA) { c.presentErr = errors.New("a secondary lags") },
	} {
		t.Run(reason, func(t *testing.T) {
			ca, client := newTestCA(t)
			breakIt(ca)
			_, err := client.Order(t.Context(), home, nil, ca)
			if err == nil || !strings.Contains(err.Error(), reason) || len(ca.presented) == 0 || len(ca.served) > 0 {
				t.Errorf("got %v; it presented %v, and left %v", err, ca.presented, ca.served)
			}
		})
	}
}

func TestARenewalIsOrderedAgainIfItsCertificateIsReplacedAlready(t *testing.T) {
	ca, client := newTestCA(t)
	var namedOld []bool
	ca.refuseOrder = func(w http.ResponseWriter, order acme.Order) bool {
		namedOld = append(namedOld, order.Replaces != "")
		if order.Replaces != "" {
			refuse(w, http.StatusConflict, acme.ProblemTypeMalformed)
		}
		return order.Replaces != ""
	}
	_, err := client.Order(t.Context(), home, ca.earlierLeaf(), ca)
	if err != nil || !slices.Equal(namedOld, []bool{true, false}) {
		t.Errorf("got %v; the orders named the old certificate: %v", err, namedOld)
	}
}

func TestALimitSaysUntilWhen(t *testing.T) {
	for header, wait := range map[string]time.Duration{
		"600":                                   10 * time.Minute,
		inDays(2).UTC().Format(http.TimeFormat): time.Until(inDays(2)),
		"":                                      time.Hour,
	} {
		t.Run(wait.Round(time.Minute).String(), func(t *testing.T) {
			ca, client := newTestCA(t)
			ca.refuseOrder = func(w http.ResponseWriter, _ acme.Order) bool {
				w.Header().Set("Retry-After", header)
				refuse(w, http.StatusTooManyRequests, acme.ProblemTypeRateLimited)
				return true
			}
			_, err := client.Order(t.Context(), home, nil, ca)
			limit, ok := errors.AsType[*LimitError](err)
			if !ok || errs.CodeOf(err) != errs.Limit || (time.Until(limit.Until)-wait).Abs() > time.Minute {
				t.Errorf("got %#v", err)
			}
		})
	}
}

func TestAdviceMovesARenewalOnlyIntoTheCAsWindow(t *testing.T) {
	ca, client := newTestCA(t)
	leaf := ca.earlierLeaf()
	moved, askAt := client.Advice(t.Context(), leaf, inDays(60))
	if moved.Before(inDays(9)) || moved.After(inDays(12)) || (time.Until(askAt)-time.Hour).Abs() > time.Minute {
		t.Errorf("renew at %s, and ask at %s", moved, askAt)
	}
	inside := inDays(11)
	if renewAt, _ := client.Advice(t.Context(), leaf, inside); !renewAt.Equal(inside) {
		t.Errorf("%s was moved to %s", inside, renewAt)
	}
}
