package store

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// The tables of the host names that a domain's own records and certificate do not take care of.
const (
	Hosts  Table[Host]   = "hosts"       // by Key(environment, name)
	Proofs Table[string] = "host-proofs" // DomainKey of a name to the environment that has proved it
)

// Host is how one such name stands.
type Host struct {
	Name string `json:"name"`
	// Apps are those that use it. Added means that a command asked for it, and it stays without any.
	Apps  []string `json:"apps,omitempty"`
	Added bool     `json:"added,omitempty"`
	// Proved is for a name outside the environment's domains.
	Proved bool `json:"proved,omitempty"`
	// Unrouted are the apps whose routes do not have the proved name yet. An empty one stands for the admission policy.
	Unrouted []string `json:"unrouted,omitempty"`
	// Leaving means that nothing uses the name any more, and that it is held until the cluster has let it go.
	Leaving bool `json:"leaving,omitempty"`

	Reach Reach `json:"reach,omitempty"`
	// Problem names the record at fault, and says what to do.
	Problem string `json:"problem,omitempty"`
	// Since is when Reach last changed.
	Since time.Time `json:"since"`
}

// Reach is how a CA can check a host name. Empty is not at all.
type Reach string

// What the last look at a name has found.
const (
	// ReachDNS means that dodo can write the name's challenge into a zone.
	ReachDNS Reach = "dns"
	// ReachHTTP means that dodo has fetched its own challenge at each of the name's addresses.
	ReachHTTP Reach = "http"
	// ReachUntested means that the name leads to dodo's public address, which dodo cannot call from behind its router.
	ReachUntested Reach = "untested"
	// ReachProxy means that a proxy keeps dodo from its challenge, and may yet let a CA through.
	ReachProxy Reach = "proxy"
)

// Redirect sends the visitors of a host to a website.
type Redirect struct {
	From string `json:"from"`
	// To is the website's URL.
	To string `json:"to"`
}

// Hosts are the names at which a revision answers, redirects included.
func (r Revision) Hosts() (hosts []string) {
	for _, address := range r.URLs {
		host, _, _ := strings.Cut(strings.TrimPrefix(address, "https://"), "/")
		hosts = append(hosts, host)
	}
	for _, redirect := range r.Redirects {
		hosts = append(hosts, redirect.From)
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

// MayServe reports whether a host is an environment's: in one of its domains, or proved.
func MayServe(tx *Tx, env Env, host string) bool {
	if env.DomainOf(host) != "" {
		return true
	}
	record, _ := Hosts.Get(tx, Key(env.Name, host))
	return record.Proved && !record.Leaving
}

// IsWildcard reports whether a host stands for every name one label below another.
func IsWildcard(host string) bool { return strings.HasPrefix(host, "*.") }

var firstLabel = regexp.MustCompile(`^[a-z0-9_-]{1,63}\.`)

// WildcardOver returns the wildcard that covers a host. What is no host name comes back as it is.
func WildcardOver(host string) string { return firstLabel.ReplaceAllString(host, "*.") }

// Covers reports whether a website's host, which may be a wildcard, serves a name.
func Covers(host, name string) bool {
	return host == name || IsWildcard(host) && host == WildcardOver(name)
}
