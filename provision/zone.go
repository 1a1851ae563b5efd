package provision

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/vpn"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/yamldoc"
)

const zonePath = "dns.zone"

// baseKey holds the base domain's own records in store.Records, while no environment has that domain.
const baseKey = InfraName

func (s *Service) servers() dns.Servers {
	return dns.Servers{Public: s.config.PublicIPs, Secondaries: s.zones.SecondaryAddrs()}
}

// below lists the environments' domains inside a domain.
func below(tx *store.Tx, domain string) (domains []string) {
	for _, key := range store.Domains.Keys(tx, store.DomainKey(domain)) {
		if inner := strings.TrimSuffix(store.DomainKey(strings.TrimSuffix(key, ".")), "."); inner != domain {
			domains = append(domains, inner)
		}
	}
	return domains
}

// foreignDomains lists the other environments' domains that lie inside some
// domains. Only the base domain can have any.
func (s *Service) foreignDomains(domains []string) (foreign []string, err error) {
	if slices.Contains(domains, s.config.BaseDomain) {
		err = s.store.View(func(tx *store.Tx) error {
			foreign = below(tx, s.config.BaseDomain)
			return nil
		})
	}
	return foreign, err
}

func (s *Service) rulesFor(domains []string) (dns.Rules, error) {
	foreign, err := s.foreignDomains(domains)
	return dns.Rules{Domains: domains, Foreign: func(name string) bool { return dns.ZoneOf(name, foreign) != "" }}, err
}

// readZone parses and checks a tree's zone file, which may be missing. accepted means that it is from an earlier commit.
func (s *Service) readZone(env store.Env, tree *repo.Tree, accepted bool) (file *dns.File, err error) {
	var data []byte
	if tree.Has(zonePath) {
		if data, err = tree.Read(zonePath); err != nil {
			return nil, err
		}
	}
	served, _, err := store.Records.Read(s.store, env.Name)
	if err != nil {
		return nil, err
	}
	rules, err := s.rulesFor(env.Domains())
	if err != nil {
		return nil, err
	}
	parse := dns.ParseFile
	if accepted {
		parse = dns.ParseAccepted
	}
	if file, err = parse(env.Domains(), data, served); err == nil {
		err = rules.Check(file)
	}
	return file, placed(zonePath, err)
}

// readZoneOf keeps the base domain's records out of infra while an environment holds that domain.
func (s *Service) readZoneOf(at site, tree *repo.Tree, accepted bool) (*dns.File, error) {
	file, err := s.readZone(at.env, tree, accepted)
	if err != nil || !at.isInfra() || len(file.Records()) == 0 {
		return file, err
	}
	return file, s.store.View(func(tx *store.Tx) error {
		if env, held := store.EnvOfDomain(tx, at.env.Domain); held {
			return &yamldoc.Error{File: zonePath, Line: 1, Cause: "the environment " + env.Name + " holds the base domain; put these records there"}
		}
		return nil
	})
}

// placed gives each mistake in a zone file the name of that file.
func placed(file string, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, err := range joined.Unwrap() {
			errs = append(errs, placed(file, err))
		}
		return errors.Join(errs...)
	}
	if at, ok := errors.AsType[*dns.LineError](err); ok {
		return &yamldoc.Error{File: file, Line: at.Line, Cause: at.Cause}
	}
	return err
}

func hostOf(address string) string {
	u, _ := url.Parse(address)
	if u == nil {
		return ""
	}
	return u.Host
}

// zoneContent gathers what decides a domain's zone.
func (s *Service) zoneContent(tx *store.Tx, domain string) (c dns.Content, err error) {
	c = dns.Content{Servers: s.servers(), Domain: domain, Ingress: s.config.PublicIPs}
	key := baseKey
	if env, ok := store.EnvOfDomain(tx, domain); ok && env.State != store.EnvDeleting {
		cluster, _ := store.Clusters.Get(tx, env.Cluster)
		key, c.Private, c.Ingress = env.Name, vpn.Gateway(env), s.publicIPs(cluster)
	}
	lines, _ := store.Records.Get(tx, key)
	if c.Own, err = dns.FromLines(lines); err != nil {
		return c, err
	}
	c.Own = slices.DeleteFunc(c.Own, func(rr dns.Record) bool { return dns.ZoneOf(rr.Header().Name, []string{domain}) == "" })
	if len(c.Own) > 0 || domain == s.config.BaseDomain {
		c.Hosts = hostsOf(tx, key)
	}
	if domain == s.config.BaseDomain {
		for _, inner := range below(tx, domain) {
			if ds := s.zones.DS(tx, inner); ds != nil {
				c.Delegated = append(append(c.Delegated, c.Delegation(inner)...), ds)
			}
		}
	}
	return c, nil
}

func hostsOf(tx *store.Tx, env string) (hosts []string) {
	for _, record := range store.Apps.Scan(tx, store.Key(env, "")) {
		// An update that failed has left the app at its old addresses.
		for _, address := range slices.Concat(record.Desired.URLs, record.Applied.URLs) {
			hosts = append(hosts, hostOf(address))
		}
	}
	return hosts
}

// publishDomains brings zones up to date. A domain with no key yet is left to its job.
func (s *Service) publishDomains(tx *store.Tx, domains ...string) error {
	for _, domain := range domains {
		if !s.zones.HasKey(tx, domain) {
			continue
		}
		content, err := s.zoneContent(tx, domain)
		if err == nil {
			err = s.zones.Publish(tx, domain, content.Records())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// startZones serves the base domain, and brings all zones up to date if dodo's
// addresses have changed since it last ran.
func (s *Service) startZones() error {
	base := s.config.BaseDomain
	s.zones.OnStale(func(tx *store.Tx, domain string) error { return s.publishDomains(tx, domain) })
	if err := s.zones.GenerateKey(base); err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		now := fmt.Sprint(s.servers())
		before, ran := store.Settings.Get(tx, "addresses")
		if store.Settings.Put(tx, "addresses", now); before == now || !ran {
			return s.publishDomains(tx, base)
		}
		store.Delegated.DeleteAll(tx, "")
		domains := []string{base}
		for _, env := range store.Envs.List(tx, "") {
			domains = append(domains, env.Domains()...)
		}
		for _, domain := range slices.Compact(slices.Sorted(slices.Values(domains))) {
			if s.registered(domain) == domain {
				glue := spellAll(s.servers().Delegation(domain)[2:])
				slog.Warn("dodo's addresses have changed; change the glue records at the registrar", "domain", domain, "glue", strings.Join(glue, ", "))
			}
		}
		if len(store.DeviceKeys.Keys(tx, "")) > 0 {
			slog.Warn("if --public-ip has changed, so must the Endpoint in every WireGuard device's configuration")
		}
		return s.publishDomains(tx, domains...)
	})
}

// registered returns the domain whose entry at a registrar covers a domain.
func (s *Service) registered(domain string) string {
	if isInside(domain, s.config.BaseDomain) {
		return s.config.BaseDomain
	}
	return domain
}

func spellAll(records []dns.Record) (lines []string) {
	for _, rr := range records {
		lines = append(lines, dns.Spell(rr))
	}
	return lines
}
