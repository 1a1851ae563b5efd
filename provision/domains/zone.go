package domains

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/vpn"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// baseRecords is the key of the base domain's own records, which the infra repository holds while no environment
// has that domain.
const baseRecords = target.InfraRepository

func (s *Service) servers() dns.Servers {
	return dns.Servers{Public: s.PublicIPs(), Secondaries: s.Zones.SecondaryAddrs()}
}

// IngressIPs are the addresses at which visitors reach a cluster.
func (s *Service) IngressIPs(cluster store.Cluster) []netip.Addr {
	if len(cluster.PublicIPs) > 0 {
		return cluster.PublicIPs
	}
	return s.PublicIPs()
}

// IngressOf are those of an environment's cluster.
func (s *Service) IngressOf(tx *store.Tx, env store.Env) []netip.Addr {
	cluster, _ := store.Clusters.Get(tx, env.Cluster)
	return s.IngressIPs(cluster)
}

func (s *Service) ingressOf(tx *store.Tx, domain string) []netip.Addr {
	env, _ := store.EnvOfDomain(tx, domain)
	return s.IngressOf(tx, env)
}

// Keeps reports whether a domain is an environment's, and is not on its way out.
func Keeps(env store.Env, domain string) bool {
	return env.State != store.EnvDeleting && slices.Contains(env.Domains(), domain)
}

// Content gathers what decides a domain's zone.
func (s *Service) Content(tx *store.Tx, domain string) dns.Content {
	c := dns.Content{Servers: s.servers(), Domain: domain, Ingress: s.PublicIPs(), Challenges: challengesOf(tx, domain)}
	key := baseRecords
	if env, ok := store.EnvOfDomain(tx, domain); ok && Keeps(env, domain) {
		key, c.Private, c.Ingress = env.Name, vpn.Gateway(env), s.IngressOf(tx, env)
	}
	lines, _ := store.Records.Get(tx, key)
	inDomain := []string{domain}
	c.Own = slices.DeleteFunc(lines, func(line string) bool { return dns.ZoneOf(dns.OwnerOf(line), inDomain) == "" })
	if s.needsHosts(tx, key, domain) {
		c.Hosts = hostsOf(tx, key)
	}
	if domain == s.Base {
		c.Delegated = s.delegatedBeside(tx, c.Hosts)
	}
	return c
}

// delegatedBeside lists the zones under the base domain that could hide its wildcard from some hosts.
func (s *Service) delegatedBeside(tx *store.Tx, hosts []string) (list []string) {
	for _, host := range hosts {
		if relative, ok := strings.CutSuffix(host, "."+s.Base); ok {
			top := host[strings.LastIndexByte(relative, '.')+1:]
			list = append(append(list, top), below(tx, top)...)
		}
	}
	return slices.DeleteFunc(list, func(domain string) bool { return !s.Zones.Delegates(tx, s.Base, domain) })
}

// needsHosts reports whether a zone may have records that hide its wildcard from an app, and so depends on the apps.
func (s *Service) needsHosts(tx *store.Tx, repository, domain string) bool {
	_, _, hasProvider := s.ProviderOf(tx, domain)
	return store.HasRecords(tx, repository) || domain == s.Base || hasProvider || len(challengesOf(tx, domain)) > 0
}

func hostsOf(tx *store.Tx, repository string) (hosts []string) {
	env, isEnv := store.Envs.Get(tx, repository)
	if !isEnv {
		return nil
	}
	for _, host := range WantedHosts(tx, env) {
		hosts = append(hosts, host.Name)
		if env.DomainOf(host.Name) == "" {
			hosts = append(hosts, AliasTarget(tx, env, host.Apps))
		}
	}
	return hosts
}

// OnPublish names a function that hears of each domain whose zone may have changed.
func (s *Service) OnPublish(published func(domain string)) {
	s.onPublish = append(s.onPublish, published)
}

// SetChallenges serves the TXT records of one order in a domain's zone. With none, it takes them away.
func (s *Service) SetChallenges(tx *store.Tx, domain, order string, values map[string][]string) {
	key := store.Key(domain, order)
	switch {
	case len(values) > 0:
		store.Challenges.Put(tx, key, values)
	case store.Challenges.Has(tx, key):
		store.Challenges.Delete(tx, key)
	default:
		return
	}
	s.Publish(tx, domain)
}

func challengesOf(tx *store.Tx, domain string) map[string][]string {
	all := map[string][]string{}
	for _, order := range store.Challenges.Scan(tx, store.Key(domain, "")) {
		for name, values := range order {
			all[name] = append(all[name], values...)
		}
	}
	return all
}

// Publish brings zones up to date, with their delegations from the base domain. A domain with no key yet is left to
// its job.
func (s *Service) Publish(tx *store.Tx, list ...string) {
	for _, domain := range list {
		s.publish(tx, domain)
	}
	s.delegate(tx, list...)
}

func (s *Service) publish(tx *store.Tx, domain string) {
	if !s.Zones.HasKey(tx, domain) {
		return
	}
	s.Zones.Publish(tx, domain, s.Content(tx, domain).Lines())
	for _, published := range s.onPublish {
		tx.AfterCommit(func() { published(domain) })
	}
}

// delegate has the base domain lead to those of some domains that lie under it, and have a key.
func (s *Service) delegate(tx *store.Tx, list ...string) {
	inner, comesOrGoes := map[string][]dns.Record{}, false
	for _, domain := range list {
		if !IsInside(domain, s.Base) {
			continue
		}
		inner[domain] = nil
		ds := s.Zones.DS(tx, domain)
		if ds != nil {
			inner[domain] = append(s.servers().Delegation(domain), ds)
		}
		comesOrGoes = comesOrGoes || s.Zones.Delegates(tx, s.Base, domain) != (ds != nil)
	}
	s.Zones.Delegate(tx, s.Base, inner)
	// A delegation can hide the wildcard from the apps of an environment that holds the base domain.
	if comesOrGoes && store.Domains.Has(tx, store.DomainKey(s.Base)) {
		s.publish(tx, s.Base)
	}
}

// PublishCommit brings a target's zones up to date with a commit. file is its zone file, if that has changed.
func (s *Service) PublishCommit(tx *store.Tx, at target.Target, file *dns.File) {
	if file != nil {
		store.Records.Put(tx, at.Repository(), file.Lines())
	}
	mayChange := func(domain string) bool { return s.needsHosts(tx, at.Repository(), domain) }
	if file != nil || slices.ContainsFunc(at.Domains(), mayChange) {
		s.Publish(tx, s.zonesOf(at)...)
	}
}

// zonesOf lists the domains whose records a target's zone file holds.
func (s *Service) zonesOf(at target.Target) []string {
	if at.Ref().IsInfra() {
		return []string{s.Base}
	}
	return at.Domains()
}

// KeyStep gives each domain of an environment its DNSSEC key.
const KeyStep task.Kind[target.EnvRef] = "env.zone-key"

// Register says how KeyStep runs.
func (s *Service) Register(engine *task.Engine) {
	target.HandleEnvStep(engine, s.Store, KeyStep, s.generateKeys)
}

func (s *Service) generateKeys(_ context.Context, _ *task.Run, env store.Env) error {
	for _, domain := range env.Domains() {
		if err := s.Zones.GenerateKey(domain); err != nil {
			return err
		}
	}
	return nil
}
