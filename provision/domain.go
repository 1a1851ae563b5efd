package provision

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"dodo/apps"
	"dodo/store"
	"dodo/store/util/text"
)

// maxDomain leaves room for a 63-character label and "p." in a name of 253.
const maxDomain = 187

var domainProfile = idna.New(idna.MapForLookup(), idna.VerifyDNSLength(true), idna.BidiRule())

// normalizeDomain returns a domain in lower-case ASCII, with no final dot.
func normalizeDomain(typed string) (string, error) {
	name := strings.TrimSpace(typed)
	if u, err := url.Parse(name); err == nil && u.Host != "" && u.Port() == "" && strings.Trim(u.Path, "/") == "" {
		name = u.Hostname()
	}
	domain, err := domainProfile.ToASCII(strings.TrimSuffix(name, "."))
	labels := strings.Split(domain, ".")
	switch {
	case err != nil || len(labels) < 2 || slices.Contains(labels, "") || strings.Trim(labels[len(labels)-1], "0123456789") == "":
		return "", fmt.Errorf("%q is not a domain; write it like home.example.org", text.Shorten(typed, 80))
	case len(domain) > maxDomain:
		return "", fmt.Errorf("the domain has %d characters, and the limit is %d; choose a shorter one", len(domain), maxDomain)
	}
	return domain, nil
}

func isInside(domain, outer string) bool { return strings.HasSuffix(domain, "."+outer) }

// checkDomain refuses a domain that overlaps another. It does not say whose
// that is, since the caller may not be allowed to know.
func (s *Service) checkDomain(tx *store.Tx, domain string, byAdmin bool) error {
	base := s.config.BaseDomain
	labels := strings.Split(strings.TrimSuffix(domain, "."+base), ".")
	switch {
	case domain == base && !byAdmin || isInside(base, domain):
		return fmt.Errorf("the domain %s would hold this server's base domain %s; choose one such as home.%s", domain, base, base)
	case isInside(domain, base) && apps.IsReserved(labels[len(labels)-1]):
		return fmt.Errorf("the domain %s is reserved for dodo itself; choose another with --domain", domain)
	case store.Domains.Has(tx, store.DomainKey(domain)) || isInside(domain, base) && s.baseUses(tx, domain):
		return fmt.Errorf("the domain %s is taken; choose another with --domain", domain)
	case domain == base:
		if lines, _ := store.Records.Get(tx, baseKey); len(lines) > 0 {
			return fmt.Errorf("%s has records of its own, which an environment would hide; export them, remove them, and import them there", base)
		}
		return nil
	case len(below(tx, domain)) > 0:
		return fmt.Errorf("the domain %s is above one that is taken; choose another with --domain", domain)
	}
	for _, above, more := strings.Cut(domain, "."); more; _, above, more = strings.Cut(above, ".") {
		// An admin's environment may hold the base domain, with the others delegated beneath it.
		if above != base && store.Domains.Has(tx, store.DomainKey(above)) {
			return fmt.Errorf("the domain %s is inside one that is taken; choose another with --domain", domain)
		}
	}
	return nil
}

// baseUses reports whether the base domain has a record or a website that a domain would hide, or hide beneath.
func (s *Service) baseUses(tx *store.Tx, domain string) bool {
	key := baseKey
	if env, ok := store.EnvOfDomain(tx, s.config.BaseDomain); ok {
		key = env.Name
	}
	names := hostsOf(tx, key)
	lines, _ := store.Records.Get(tx, key)
	for _, line := range lines {
		name, _, _ := strings.Cut(line, ".\t")
		names = append(names, name)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == domain || isInside(name, domain) || name != s.config.BaseDomain && isInside(domain, name)
	})
}

// settleBase records the base domain, and refuses another while the one before is in use.
func (s *Service) settleBase(tx *store.Tx) error {
	base := s.config.BaseDomain
	before, ran := store.Settings.Get(tx, "base-domain")
	if store.Settings.Put(tx, "base-domain", base); !ran || before == base {
		return nil
	}
	refuse := func(cause string) error {
		return fmt.Errorf("--base-domain was %s, and cannot become %s while %s; start with --base-domain %[1]s", before, base, cause)
	}
	for _, env := range store.Envs.List(tx, "") {
		for _, domain := range env.Domains() {
			if domain == before || isInside(domain, before) || isInside(base, domain) {
				return refuse(fmt.Sprintf("the environment %s has %s", env.Name, domain))
			}
		}
	}
	if lines, _ := store.Records.Get(tx, baseKey); len(lines) > 0 {
		return refuse("it has records")
	}
	return nil
}
