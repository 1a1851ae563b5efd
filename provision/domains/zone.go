package domains

import (
	"context"
	"net/netip"
	"slices"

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
	return dns.Servers{Public: s.PublicIPs, Secondaries: s.Zones.SecondaryAddrs()}
}

// IngressIPs are the addresses at which visitors reach a cluster.
func (s *Service) IngressIPs(cluster store.Cluster) []netip.Addr {
	if len(cluster.PublicIPs) > 0 {
		return cluster.PublicIPs
	}
	return s.PublicIPs
}

// Content gathers what decides a domain's zone.
func (s *Service) Content(tx *store.Tx, domain string) (dns.Content, error) {
	c := dns.Content{Servers: s.servers(), Domain: domain, Ingress: s.PublicIPs}
	key := baseRecords
	if env, ok := store.EnvOfDomain(tx, domain); ok && env.State != store.EnvDeleting {
		cluster, _ := store.Clusters.Get(tx, env.Cluster)
		key, c.Private, c.Ingress = env.Name, vpn.Gateway(env), s.IngressIPs(cluster)
	}
	lines, _ := store.Records.Get(tx, key)
	own, err := dns.FromLines(lines)
	if err != nil {
		return c, err
	}
	c.Own = slices.DeleteFunc(own, func(rr dns.Record) bool {
		return dns.ZoneOf(rr.Header().Name, []string{domain}) == ""
	})
	if len(c.Own) > 0 || domain == s.Base {
		c.Hosts = hostsOf(tx, key)
	}
	if domain != s.Base {
		return c, nil
	}
	for _, inner := range below(tx, domain) {
		if ds := s.Zones.DS(tx, inner); ds != nil {
			c.Delegated = append(append(c.Delegated, c.Delegation(inner)...), ds)
		}
	}
	return c, nil
}

func hostsOf(tx *store.Tx, env string) (hosts []string) {
	for _, record := range store.Apps.Scan(tx, store.Key(env, "")) {
		// An update that failed has left the app at its old addresses.
		for _, address := range slices.Concat(record.Desired.URLs, record.Applied.URLs) {
			hosts = append(hosts, HostOf(address))
		}
	}
	return hosts
}

// Publish brings zones up to date. A domain with no key yet is left to its job.
func (s *Service) Publish(tx *store.Tx, list ...string) error {
	for _, domain := range list {
		if !s.Zones.HasKey(tx, domain) {
			continue
		}
		content, err := s.Content(tx, domain)
		if err != nil {
			return err
		}
		if err := s.Zones.Publish(tx, domain, content.Records()); err != nil {
			return err
		}
	}
	return nil
}

// PublishCommit brings a target's zones up to date with a commit. file is its zone file, if that has changed.
func (s *Service) PublishCommit(tx *store.Tx, at target.Target, file *dns.File) error {
	if file != nil {
		store.Records.Put(tx, at.Repository(), dns.Lines(file.Records()))
	}
	// With records of the user's, or delegations, a zone also depends on the apps' hosts.
	if store.Records.Has(tx, at.Repository()) || slices.Contains(at.Domains(), s.Base) {
		return s.Publish(tx, s.zonesOf(at)...)
	}
	return nil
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
