package domains

import (
	"fmt"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/dns"
	"dodo/store"
	"dodo/store/util/errs"
)

const chooseAnother = "choose another with --domain"

// CheckAllowed refuses a domain that a user has no consent to use.
func (s *Service) CheckAllowed(user store.User, domain string) error {
	covers := func(allowed string) bool { return domain == allowed || IsInside(domain, allowed) }
	if user.Admin || IsInside(domain, s.Base) || slices.ContainsFunc(user.Domains, covers) {
		return nil
	}
	consent := fmt.Sprintf("ssh dodo user set %s --domain %s",
		user.Name, strings.Join(append(user.Domains, domain), " --domain "))
	return errs.Denied.Errorf("the domain %s is not under %s, so it needs a server admin's consent: %s",
		domain, s.Base, consent).Step(consent)
}

// CheckFree refuses an environment a domain that overlaps another. It does not say whose that is, since the caller
// may not be allowed to know. Only an environment that a server admin owns may have the base domain.
func (s *Service) CheckFree(tx *store.Tx, domain, env string, forAdmin bool) error {
	labels := strings.Split(strings.TrimSuffix(domain, "."+s.Base), ".")
	switch {
	case domain == s.Base && !forAdmin || IsInside(s.Base, domain):
		return errs.Conflict.Errorf("the domain %s would hold this server's base domain %s", domain, s.Base).
			Hint("choose one such as home.%s", s.Base)
	case IsInside(domain, s.Base) && apps.IsReserved(labels[len(labels)-1]):
		return errs.Invalid.Errorf("the domain %s is reserved for dodo itself", domain).Hint(chooseAnother)
	case store.Domains.Has(tx, store.DomainKey(domain)) || IsInside(domain, s.Base) && s.baseUses(tx, domain):
		return errs.Exists.Errorf("the domain %s is taken", domain).Hint(chooseAnother)
	case overlapsProof(tx, domain, env):
		return errs.Conflict.Errorf("the domain %s holds a name that another environment has proved", domain).
			Hint(chooseAnother)
	case domain == s.Base:
		return s.checkBaseHasNoRecords(tx)
	case len(below(tx, domain)) > 0:
		return errs.Conflict.Errorf("the domain %s is above one that is taken", domain).Hint(chooseAnother)
	}
	for _, above, more := strings.Cut(domain, "."); more; _, above, more = strings.Cut(above, ".") {
		// An admin's environment may hold the base domain, with the others delegated beneath it.
		if above != s.Base && store.Domains.Has(tx, store.DomainKey(above)) {
			return errs.Conflict.Errorf("the domain %s is inside one that is taken", domain).Hint(chooseAnother)
		}
	}
	return nil
}

func (s *Service) checkBaseHasNoRecords(tx *store.Tx) error {
	if store.HasRecords(tx, baseRecords) {
		return errs.Conflict.Errorf("%s has records of its own, which an environment would hide", s.Base).
			Hint("export them, remove them, and import them there")
	}
	return nil
}

// baseUses reports whether the base domain has a record or a website that a domain would hide, or hide beneath.
func (s *Service) baseUses(tx *store.Tx, domain string) bool {
	key := baseRecords
	if env, ok := store.EnvOfDomain(tx, s.Base); ok {
		key = env.Name
	}
	names := hostsOf(tx, key)
	lines, _ := store.Records.Get(tx, key)
	for _, line := range lines {
		names = append(names, strings.TrimSuffix(dns.OwnerOf(line), "."))
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == domain || IsInside(name, domain) || name != s.Base && IsInside(domain, name)
	})
}

// below lists the environments' domains inside a domain.
func below(tx *store.Tx, domain string) (inner []string) {
	for _, key := range store.Domains.Keys(tx, store.DomainKey(domain)) {
		if name := store.DomainOfKey(key); name != domain {
			inner = append(inner, name)
		}
	}
	return inner
}

// Foreign lists the other environments' domains that lie inside some domains. Only the base domain can have any.
func (s *Service) Foreign(own []string) (foreign []string, err error) {
	if !slices.Contains(own, s.Base) {
		return nil, nil
	}
	err = s.Store.View(func(tx *store.Tx) error {
		foreign = below(tx, s.Base)
		return nil
	})
	return foreign, err
}
