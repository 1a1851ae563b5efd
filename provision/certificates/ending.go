package certificates

import (
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/domains"
	"dodo/store"
)

// Ending says when those of an environment's certificates end whose renewal is long overdue, by name. Renewal begins
// with a third of a certificate's life left, and these have less than a sixth.
func (s *Service) Ending(tx *store.Tx, env store.Env, now time.Time) map[string]time.Time {
	ending := map[string]time.Time{}
	add := func(name string, pair certs.Pair) {
		leaf, err := pair.Leaf()
		if err == nil && leaf.NotAfter.Sub(now) < leaf.NotAfter.Sub(leaf.NotBefore)/6 {
			ending[name] = leaf.NotAfter
		}
	}
	for _, domain := range env.Domains() {
		own, _ := certs.Current(tx, domain)
		add(domain, own)
		if s.Directory != "" && s.Domains.Way(tx, domain) != domains.ByRecords {
			trusted, _ := certs.Trusted(tx, certs.ForDomain(domain))
			add(domain, trusted)
		}
	}
	for _, host := range store.Hosts.Scan(tx, store.Key(env.Name, "")) {
		// One that has ended counts until another serves the name.
		_, serving, isServed := s.trustedFor(tx, env, host.Name)
		if subject := certs.ForHost(env, host.Name); s.Directory != "" && (!isServed || serving == subject) {
			trusted, _ := certs.Trusted(tx, subject)
			add(host.Name, trusted)
		}
	}
	return ending
}
