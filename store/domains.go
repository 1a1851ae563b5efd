package store

import (
	"slices"
	"strings"
	"time"
)

// The tables that say how domains stand.
const (
	// Records are the lines of dns.zone as last accepted, by environment.
	Records   Table[[]string] = "records"
	Delegated Table[bool]     = "delegated" // by the domain at the registrar
	Orders    Table[Order]    = "orders"    // by domain
)

// Order is how a domain's certificate from a public CA stands.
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

// Portal is the host of an environment's own pages, which is also its OpenID issuer.
func (e Env) Portal() string { return "portal." + e.Domain }

// DomainKey reverses the labels, so that the domains inside one share its prefix.
func DomainKey(domain string) string {
	labels := strings.Split(domain, ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "."
}

// EnvOfDomain returns the environment that has a domain, if one does.
func EnvOfDomain(tx *Tx, domain string) (Env, bool) {
	name, _ := Domains.Get(tx, DomainKey(domain))
	return Envs.Get(tx, name)
}

// EnvOfHost returns the environment with the closest domain at or above a host.
func EnvOfHost(tx *Tx, host string) (Env, bool) {
	for more := len(host) <= 253; more; _, host, more = strings.Cut(host, ".") {
		if env, ok := EnvOfDomain(tx, host); ok {
			return env, true
		}
	}
	return Env{}, false
}
