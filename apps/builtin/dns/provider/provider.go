// Package provider reads and writes records at the DNS hosts that dodo can use: Cloudflare, Route 53, Porkbun, and any
// name server that takes updates by RFC 2136. Each call changes one record, and none is told to replace a set, so
// that dodo cannot take away what it has not made.
package provider

import (
	"context"
	"net"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"

	"dodo/store/util/errs"
)

// Names are those of the providers.
var Names = []string{"cloudflare", "route53", "porkbun", "rfc2136"}

// Provider is one account at a DNS host.
type Provider interface {
	// FindZone returns the closest zone that holds a domain.
	FindZone(ctx context.Context, domain string) (Zone, error)
	List(ctx context.Context, zone Zone) ([]Record, error)
	Add(ctx context.Context, zone Zone, r Record) error
	// Remove takes a record as List has returned it.
	Remove(ctx context.Context, zone Zone, r Record) error
}

// Zone is a zone as its host knows it.
type Zone struct{ Name, ID string }

// Dial opens the connections to a provider, and may refuse an address.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Open returns the provider of a name. Its errors hold none of the credentials.
func Open(name string, c Credentials, dial Dial) (Provider, error) {
	web := newWebAPI(name, c, dial)
	switch name {
	case "cloudflare":
		return &cloudflare{web}, nil
	case "route53":
		return &route53{web}, nil
	case "porkbun":
		return &porkbun{web}, nil
	case "rfc2136":
		return &rfc2136{c, dial}, nil
	}
	return nil, errs.Invalid.Errorf("this dodo knows no DNS provider %q", name)
}

// LimitError means that a provider wants no request before a time.
type LimitError struct {
	Cause error
	Until time.Time
}

func (e *LimitError) Error() string { return e.Cause.Error() }

func (*LimitError) Code() errs.Code { return errs.Limit }

// zoneNames are those that a zone which holds a domain can have, the closest first.
func zoneNames(domain string) (names []string) {
	suffix, isRegistry := publicsuffix.PublicSuffix(domain)
	for strings.Contains(domain, ".") && (domain != suffix || !isRegistry) {
		names = append(names, domain)
		_, domain, _ = strings.Cut(domain, ".")
	}
	return names
}
