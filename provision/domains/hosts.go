package domains

import (
	"maps"
	"slices"
	"strings"

	"dodo/apps/builtin/certs"
	"dodo/store"
	"dodo/store/util/errs"
)

// MaxHosts bounds an environment's host names that its domains' certificates do not cover.
const MaxHosts = 500

// Wanted is a host name that an environment uses.
type Wanted struct {
	Name string
	Apps []string
	// Private means that only private apps have it.
	Private bool
}

// WantedHosts lists those of an environment's portal and apps, and those that a command has added, in order.
func WantedHosts(tx *store.Tx, env store.Env) []Wanted {
	byName := map[string]Wanted{env.Portal(): {Name: env.Portal()}}
	for _, host := range store.Hosts.Scan(tx, store.Key(env.Name, "")) {
		if host.Added {
			byName[host.Name] = Wanted{Name: host.Name}
		}
	}
	for _, app := range store.Apps.Scan(tx, store.Key(env.Name, "")) {
		// An update that failed has left the app at its old addresses.
		for _, revision := range []store.Revision{app.Desired, app.Applied} {
			for _, name := range revision.Hosts() {
				w, isKnown := byName[name]
				w.Name, w.Private = name, revision.Access.Private && (w.Private || !isKnown)
				if !slices.Contains(w.Apps, app.Name) {
					w.Apps = append(w.Apps, app.Name)
				}
				byName[name] = w
			}
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Wanted) int { return strings.Compare(a.Name, b.Name) })
}

// IsPlain reports whether the certificate of one of an environment's domains covers a host.
func IsPlain(env store.Env, host string) bool {
	domain := env.DomainOf(host)
	return domain != "" && certs.ForDomain(domain).Covers(host)
}

// ProvedHosts lists the names outside an environment's domains that it may serve.
func ProvedHosts(tx *store.Tx, env store.Env) (names []string) {
	for _, host := range store.Hosts.Scan(tx, store.Key(env.Name, "")) {
		if host.Proved && !host.Leaving {
			names = append(names, host.Name)
		}
	}
	return names
}

// CheckHostFree refuses a host that would take visitors from another environment, or from the base domain. It does not
// say whose that is, since the caller may not be allowed to know.
func (s *Service) CheckHostFree(tx *store.Tx, env store.Env, host string) error {
	holder, isHeld := store.EnvOfHost(tx, host)
	switch {
	case isHeld && holder.ID != env.ID && holder.DomainOf(host) == host:
		return errs.Exists.Errorf("%s is the domain of another environment", host).Hint("choose another name")
	case isHeld && holder.ID != env.ID:
		return errs.Exists.Errorf("%s belongs to another environment", host).
			Hint("choose another name or, if it is yours now, ask a server admin to remove it there")
	case env.DomainOf(host) == "" && (isLeaving(env, host) || host == s.Base || IsInside(host, s.Base)):
		return errs.Invalid.Errorf("%s is outside this environment's domains, and inside one that this server holds",
			host).Hint("use a name in %s", env.Domain)
	case store.IsWildcard(host) && s.coversOthers(tx, env, host):
		return errs.Exists.Errorf("%s covers names that are not this environment's", host).
			Hint("give each name with a --host of its own")
	}
	return nil
}

func isLeaving(env store.Env, host string) bool {
	return slices.ContainsFunc(env.Leaving, func(domain string) bool { return IsInside("."+host, domain) })
}

func (s *Service) coversOthers(tx *store.Tx, env store.Env, wildcard string) bool {
	parent := strings.TrimPrefix(wildcard, "*.")
	if parent == s.Base || store.Covers(wildcard, s.Base) {
		return true
	}
	for _, table := range []store.Table[string]{store.Domains, store.Proofs} {
		for key, holder := range table.Scan(tx, store.DomainKey(parent)) {
			if holder != env.Name && store.Covers(wildcard, store.DomainOfKey(key)) {
				return true
			}
		}
	}
	return false
}

// overlapsProof reports whether a domain would take a name that an environment other than the given one has proved.
func overlapsProof(tx *store.Tx, domain, env string) bool {
	holders := store.Proofs.List(tx, store.DomainKey(domain))
	if above, ok := store.Proofs.Get(tx, store.DomainKey(store.WildcardOver(domain))); ok {
		holders = append(holders, above)
	}
	return slices.ContainsFunc(holders, func(holder string) bool { return holder != env })
}

// AliasTarget is the name for the CNAME record of a host outside an environment: that of the host's first app.
func AliasTarget(tx *store.Tx, env store.Env, apps []string) string {
	if len(apps) == 0 {
		return env.Portal()
	}
	name := apps[0] + "." + env.Domain
	// In the base domain, that may be another environment's.
	if holder, _ := store.EnvOfHost(tx, name); holder.ID != env.ID {
		return env.Portal()
	}
	return name
}

// CheckHostCount refuses names that would take an environment past MaxHosts.
func CheckHostCount(tx *store.Tx, env store.Env, more []string) error {
	names := slices.Clone(more)
	for _, wanted := range WantedHosts(tx, env) {
		names = append(names, wanted.Name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return IsPlain(env, name) })
	if count := len(slices.Compact(slices.Sorted(slices.Values(names)))); count > MaxHosts {
		return errs.Limit.Errorf("%s would have %d host names outside its domains or deep inside them, "+
			"and the limit is %d", env.Name, count, MaxHosts).Hint("use a wildcard, or another environment")
	}
	return nil
}
