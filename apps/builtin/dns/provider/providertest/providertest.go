// Package providertest has the web APIs of Cloudflare, Route 53 and Porkbun, as far as their documentation describes
// what dodo uses. It shares no code with dodo's clients.
package providertest

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/miekg/dns"
)

// The credentials that every API takes. ReadOnly goes in place of Secret, and may change nothing.
const (
	ID       = "AKIDTESTKEY"
	Secret   = "s3cr3t-that-may-write"
	ReadOnly = "s3cr3t-that-may-only-read"
)

// pageSize is far below the services' own, so that every listing has several pages.
const pageSize = 3

// API is one account with one zone.
type API struct {
	// Zone has no final dot.
	Zone string
	// Changed, if there is one, hears of each record that comes or goes.
	Changed func(rr dns.RR, added bool)

	mu      sync.Mutex
	records []record
	lastID  int
	// busy requests are yet to be refused, each with retryAfter.
	busy       int
	retryAfter string
}

type record struct {
	dns.RR
	id      string
	proxied bool
}

// Handler returns the API of a provider.
func (a *API) Handler(provider string) http.Handler {
	serve := map[string]http.HandlerFunc{
		"cloudflare": a.serveCloudflare, "route53": a.serveRoute53, "porkbun": a.servePorkbun,
	}[provider]
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		serve(w, r)
	})
}

// Credentials are a provider's file for an API at a URL.
func Credentials(provider, secret, url string) string {
	return map[string]string{
		"cloudflare": "CLOUDFLARE_API_TOKEN=" + secret,
		"route53":    "AWS_ACCESS_KEY_ID=" + ID + "\nAWS_SECRET_ACCESS_KEY=" + secret,
		"porkbun":    "PORKBUN_API_KEY=" + ID + "\nPORKBUN_SECRET_API_KEY=" + secret,
	}[provider] + "\nENDPOINT=" + url + "\n"
}

// Throttle has the next requests refused for their rate. retryAfter may be empty.
func (a *API) Throttle(requests int, retryAfter string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.busy, a.retryAfter = requests, retryAfter
}

func (a *API) isBusy(w http.ResponseWriter) bool {
	if a.busy == 0 {
		return false
	}
	a.busy--
	if a.retryAfter != "" {
		w.Header().Set("Retry-After", a.retryAfter)
	}
	return true
}

// Enter adds a line of a zone file, as the zone's owner would by hand.
func (a *API) Enter(line string, proxied bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	rr, err := dns.NewRR(line)
	if err != nil {
		return err
	}
	return a.add(rr, proxied)
}

// Lines returns the zone's records in order, each as NAME TYPE VALUE.
func (a *API) Lines() (lines []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.records {
		line := r.name() + " " + r.kind() + " " + r.value()
		if r.proxied {
			line += " (proxied)"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func (r record) name() string  { return strings.TrimSuffix(r.Header().Name, ".") }
func (r record) kind() string  { return dns.TypeToString[r.Header().Rrtype] }
func (r record) value() string { return strings.TrimPrefix(r.String(), r.Header().String()) }

// split returns the value as Cloudflare and Porkbun have it: the priority apart, and no final dot.
func (r record) split() (priority, content string) {
	content = r.value()
	if r.kind() == "MX" || r.kind() == "SRV" {
		priority, content, _ = strings.Cut(content, " ")
	}
	if content == "." {
		return priority, content
	}
	return priority, strings.TrimSuffix(content, ".")
}

func (a *API) add(rr dns.RR, proxied bool) error {
	if rr == nil || !dns.IsSubDomain(a.Zone+".", rr.Header().Name) {
		return errors.New("the record is not in the zone")
	}
	for _, other := range a.records {
		isAlias := rr.Header().Rrtype == dns.TypeCNAME || other.kind() == "CNAME"
		if dns.IsDuplicate(other.RR, rr) || isAlias && other.Header().Name == rr.Header().Name {
			return errors.New("a record with that host already exists")
		}
	}
	a.lastID++
	a.records = append(a.records, record{rr, strconv.Itoa(a.lastID), proxied})
	if a.Changed != nil {
		a.Changed(dns.Copy(rr), true)
	}
	return nil
}

func (a *API) remove(id string) bool {
	i := slices.IndexFunc(a.records, func(r record) bool { return r.id == id })
	if i < 0 {
		return false
	}
	if a.Changed != nil {
		a.Changed(dns.Copy(a.records[i].RR), false)
	}
	a.records = slices.Delete(a.records, i, i+1)
	return true
}

// object is any JSON object that an API sends.
type object = map[string]any

func sendJSON(w http.ResponseWriter, status int, body object) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
