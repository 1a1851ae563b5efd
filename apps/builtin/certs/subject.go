package certs

import (
	"slices"
	"strings"

	"dodo/store"
)

// hostPrefix starts the keys of the certificates for single host names. No domain has a colon.
const hostPrefix = "host:"

// Subject is what a certificate from a public CA is for: a domain with its wildcards, or one host name.
type Subject struct {
	Name string
	// EnvID is set for a host name. A name can pass to another environment, and its key must not.
	EnvID string
}

// ForDomain is the subject of a domain's certificate.
func ForDomain(domain string) Subject { return Subject{Name: domain} }

// ForHost is the subject of the certificate for one of an environment's host names.
func ForHost(env store.Env, host string) Subject { return Subject{host, env.ID} }

// IsHost reports whether the subject is one host name.
func (s Subject) IsHost() bool { return s.EnvID != "" }

// Key is that of the subject's records in the store.
func (s Subject) Key() string {
	if s.IsHost() {
		return HostKeys(s.Name) + s.EnvID
	}
	return s.Name
}

// HostKeys is the prefix of the keys of all host names at or below a domain. With no domain, it is that of all.
func HostKeys(domain string) string {
	if domain == "" {
		return hostPrefix
	}
	return hostPrefix + store.DomainKey(domain)
}

// HostOfKey undoes Key, for a host name.
func HostOfKey(key string) Subject {
	end := strings.LastIndex(key, ".") + 1
	return Subject{store.DomainOfKey(strings.TrimPrefix(key[:end], hostPrefix)), key[end:]}
}

// Names are those in the certificate.
func (s Subject) Names() []string {
	if s.IsHost() {
		return []string{s.Name}
	}
	return []string{s.Name, "*." + s.Name, "*.p." + s.Name}
}

// Covers reports whether the certificate is good for a host.
func (s Subject) Covers(host string) bool {
	return slices.ContainsFunc(s.Names(), func(name string) bool { return store.Covers(name, host) })
}
