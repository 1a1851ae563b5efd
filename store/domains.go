package store

import (
	"slices"
	"strings"
	"time"
)

// The tables that say how domains stand.
const (
	// Records are the lines of dns.zone as last accepted, by environment.
	Records Table[[]string] = "records"
	// Delegated and Pointed are what the last look at a domain has found: that dodo is its name server, or that its
	// address records lead here. A domain that was never delegated has no entry in the first.
	Delegated Table[bool]     = "delegated"
	Pointed   Table[bool]     = "pointed"
	Providers Table[Provider] = "dns-providers" // by the domain for which the credentials were given
	Orders    Table[Order]    = "orders"        // by the key of the certificate's subject
	// Challenges are the values of a CA's TXT records by name, under Key(domain, the key of the order).
	Challenges Table[map[string][]string] = "challenges"
)

// Provider is the DNS host at which dodo writes a domain's records. Its credentials are sealed.
type Provider struct {
	Name   string `json:"name"`
	Zone   string `json:"zone"`
	ZoneID string `json:"zoneID,omitempty"`
	// Anywhere means that a server admin gave it, so that it may be at a private address.
	Anywhere bool `json:"anywhere,omitempty"`
}

// Order is how a certificate from a public CA stands.
type Order struct {
	// Directory is that of the CA that issued it, and empty if there is none yet.
	Directory string    `json:"directory,omitempty"`
	RenewAt   time.Time `json:"renewAt,omitzero"`
	// AskAt is when to ask the CA again whether RenewAt still holds.
	AskAt time.Time `json:"askAt,omitzero"`
	// Tried is the directory of the last attempt, which the rest is about.
	Tried    string    `json:"tried,omitempty"`
	Error    string    `json:"error,omitempty"`
	Failures int       `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	// Limited means that the CA has set RetryAt, so that nobody may hurry it.
	Limited bool `json:"limited,omitempty"`
	// Queued is when the order that is under way asked for its turn under the CA's limits.
	Queued time.Time `json:"queued,omitzero"`
}

// Domains returns all of an environment's domains, its first one first.
func (e Env) Domains() []string { return append([]string{e.Domain}, e.More...) }

// DomainOf returns the domain of an environment that is, or holds, a host. It is empty for a host outside them all.
func (e Env) DomainOf(host string) string {
	for _, domain := range e.Domains() {
		if host == domain || strings.HasSuffix(host, "."+domain) {
			return domain
		}
	}
	return ""
}

// Portal is the host of an environment's own pages, which is also its OpenID issuer.
func (e Env) Portal() string { return "portal." + e.Domain }

// DomainKey reverses the labels, so that the domains inside one share its prefix.
func DomainKey(domain string) string {
	labels := strings.Split(domain, ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "."
}

// DomainOfKey undoes DomainKey.
func DomainOfKey(key string) string {
	return strings.TrimSuffix(DomainKey(strings.TrimSuffix(key, ".")), ".")
}

// EnvOfDomain returns the environment that has a domain, if one does.
func EnvOfDomain(tx *Tx, domain string) (Env, bool) {
	name, _ := Domains.Get(tx, DomainKey(domain))
	return Envs.Get(tx, name)
}

// EnvOfHost returns the environment that has proved a host, or else the one with the closest domain at or above it.
func EnvOfHost(tx *Tx, host string) (Env, bool) {
	for _, name := range []string{host, WildcardOver(host)} {
		if holder, ok := Proofs.Get(tx, DomainKey(name)); ok && len(host) <= 253 {
			return Envs.Get(tx, holder)
		}
	}
	for more := len(host) <= 253; more; _, host, more = strings.Cut(host, ".") {
		if env, ok := EnvOfDomain(tx, host); ok {
			return env, true
		}
	}
	return Env{}, false
}

// HasRecords reports whether a repository's zone file has any, and reads none of them.
func HasRecords(tx *Tx, repository string) bool {
	return Records.size(tx, repository) > len("null")
}
