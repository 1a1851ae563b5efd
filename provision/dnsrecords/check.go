package dnsrecords

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/provision/authz"
	"dodo/provision/dnssync"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/store"
)

// syncTimeout bounds a command's wait for a provider. The sync then goes on by itself.
const syncTimeout = 30 * time.Second

// Check is how a domain is connected, with the host names that need more than that.
type Check struct {
	domains.Connection
	// Hosts are those in the domain. An environment's first domain also has those outside.
	Hosts []hosts.Status `json:"hosts,omitempty"`
}

// Check looks at each of a zone's domains as the world sees it now.
func (s *Service) Check(ctx context.Context, actor *authz.Actor, zone domains.Zone) (list []Check, err error) {
	env, names, err := s.Domains.FindZone(actor, zone, store.Read)
	if err != nil {
		return nil, err
	}
	for _, domain := range zone.Chosen(names) {
		connection, err := s.Connection(ctx, domain)
		if err != nil {
			return nil, err
		}
		list = append(list, Check{Connection: connection})
	}
	if env.Name == "" {
		return list, nil
	}
	statuses, err := s.Hosts.Check(ctx, env)
	for _, host := range statuses {
		domain := cmp.Or(env.DomainOf(host.Name), env.Domain)
		if i := slices.IndexFunc(list, func(c Check) bool { return c.Domain == domain }); i >= 0 {
			list[i].Hosts = append(list[i].Hosts, host)
		}
	}
	return list, err
}

// CheckDelegation is Check for one who means to delegate, however the domains are connected now.
func (s *Service) CheckDelegation(
	ctx context.Context, actor *authz.Actor, zone domains.Zone,
) (list []Check, err error) {
	_, names, err := s.Domains.FindZone(actor, zone, store.Read)
	if err != nil {
		return nil, err
	}
	for _, domain := range zone.Chosen(names) {
		d, err := s.Domains.CheckDelegation(ctx, domain)
		if err != nil {
			return nil, err
		}
		list = append(list, Check{Connection: domains.Connection{Delegation: d, Way: s.Domains.WayOf(domain)}})
	}
	return list, nil
}

// Connection first brings a domain's provider up to date, if it has one. The caller has checked who may see it.
func (s *Service) Connection(ctx context.Context, domain string) (domains.Connection, error) {
	state := s.synced(ctx, domain)
	c, err := s.Domains.CheckConnection(ctx, domain)
	if err != nil || c.Way != domains.ByProvider {
		return c, err
	}
	if state.Problem != "" {
		c.Problems = slices.Insert(c.Problems, 0, state.Problem)
	} else if len(c.AddressProblems) > 0 && len(state.Omitted) == 0 {
		c.Warnings = append(c.Warnings, "dodo has written its records. If the world does not see them within minutes, "+
			"check that the domain's name servers are those of "+c.Provider)
	}
	for _, omitted := range state.Omitted {
		c.Warnings = append(c.Warnings, omitted.String())
	}
	return c, nil
}

func (s *Service) synced(ctx context.Context, domain string) dnssync.State {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := s.Providers.Sync(ctx, domain)
	state, _ := s.Providers.StateOf(domain)
	if err != nil {
		state.Problem = err.Error()
	}
	return state
}

// Unseen says why the world will not see a change to some records of a zone, if it will not. At a provider, it waits
// until they are written.
func (s *Service) Unseen(
	ctx context.Context, actor *authz.Actor, zone domains.Zone, changed ...Record,
) (notes []string) {
	_, names, _ := s.Domains.FindZone(actor, zone, store.Read) // the change itself is made
	for _, domain := range names {
		inside := slices.DeleteFunc(slices.Clone(changed), func(r Record) bool {
			return dns.ZoneOf(r.Name, []string{domain}) == ""
		})
		if len(inside) > 0 {
			notes = append(notes, s.unseenIn(ctx, domain, inside)...)
		}
	}
	return notes
}

func (s *Service) unseenIn(ctx context.Context, domain string, changed []Record) (notes []string) {
	switch s.Domains.WayOf(domain) {
	case domains.ByRecords:
		return []string{"the world will not see this, as " + domain + " is served by its own DNS host. " +
			"Make the same change there, or let dodo write there with `dns provider`"}
	case domains.NotConnected:
		return []string{"the world will not see this until " + domain + " is delegated, or has a `dns provider`"}
	case domains.ByProvider:
		state := s.synced(ctx, domain)
		if state.Problem != "" {
			return []string{"the world does not see this yet, and dodo keeps trying: " + state.Problem}
		}
		for _, omitted := range state.Omitted {
			isIt := func(r Record) bool { return r.Name == omitted.Record.Name+"." && r.Type == omitted.Record.Type }
			if slices.ContainsFunc(changed, isIt) {
				notes = append(notes, "the world will not see this, as it is "+omitted.String())
			}
		}
	}
	return notes
}

// Rollover is how far the change of a zone's DNSSEC key has got.
type Rollover struct {
	Domain string `json:"domain"`
	State  string `json:"state"`
}

// Rollover begins to change a zone's key, unless that is under way.
func (s *Service) Rollover(ctx context.Context, actor *authz.Actor, zone domains.Zone) (r Rollover, err error) {
	_, r.Domain, err = s.Domains.FindToManage(actor, zone)
	if err != nil {
		return r, err
	}
	r.State, err = s.Domains.StartRollover(ctx, actor, r.Domain)
	return r, err
}
