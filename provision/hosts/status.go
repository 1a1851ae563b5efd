package hosts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/domains"
	"dodo/store"
)

// State is how far a host name has got.
type State string

// The states of a host name.
const (
	Unproved    State = "unproved"    // it waits for Records
	Unconnected State = "unconnected" // it waits for its domain to be connected
	Failing     State = "failing"     // Problem says why
	Starting    State = "starting"    // its route or its certificate is on the way
	Live        State = "live"
)

// Status is a host name as its users see it.
type Status struct {
	Name  string   `json:"name"`
	Env   string   `json:"env"`
	Apps  []string `json:"apps"`
	State State    `json:"state"`
	// Trusted means that a public CA's certificate covers it, until Expires.
	Trusted bool      `json:"trusted"`
	Expires time.Time `json:"expires,omitzero"`
	Problem string    `json:"problem,omitempty"`
	// Warning says that a record leads its visitors elsewhere.
	Warning string `json:"warning,omitempty"`
	// Records prove an outside name, and lead it here. OtherRecords do the same with no CNAME.
	Records      []string `json:"records,omitempty"`
	OtherRecords []string `json:"otherRecords,omitempty"`
}

// NeedsAction reports whether the name waits for something that its users must do.
func (s Status) NeedsAction() bool { return s.State == Unproved || s.State == Failing }

// Describe returns those of some of an environment's names that need more than their domain gives them, or have a
// warning. With no names, it looks through all. The caller has checked who may see them.
func (s *Service) Describe(env store.Env, names ...string) (list []Status, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		warnings := s.detours(tx, env)
		records := recordsOf(tx, env, names)
		if len(names) == 0 {
			records = allRecords(tx, env)
		}
		records = slices.DeleteFunc(records, func(host store.Host) bool {
			return host.Leaving || warnings[host.Name] == "" && !s.needsRecord(tx, env, host.Name)
		})
		list = s.describe(tx, env, records, warnings)
		return nil
	})
	return list, err
}

// recordsOf makes up the record of a name that has none, as it needs none or its app's job is still under way.
func recordsOf(tx *store.Tx, env store.Env, names []string) (records []store.Host) {
	for _, name := range names {
		host, _ := store.Hosts.Get(tx, store.Key(env.Name, name))
		host.Name = name
		records = append(records, host)
	}
	return records
}

// allRecords does the same for every name that an environment uses.
func allRecords(tx *store.Tx, env store.Env) (records []store.Host) {
	for _, wanted := range domains.WantedHosts(tx, env) {
		host, _ := store.Hosts.Get(tx, store.Key(env.Name, wanted.Name))
		host.Name, host.Apps = wanted.Name, wanted.Apps
		records = append(records, host)
	}
	return records
}

func (s *Service) describe(
	tx *store.Tx, env store.Env, records []store.Host, warnings map[string]string,
) (list []Status) {
	certificateOf := s.Certificates.HostStates(tx, env)
	for _, host := range records {
		cert := certificateOf(host)
		status := Status{
			Name: host.Name, Env: env.Name, Apps: append([]string{}, host.Apps...), State: Live,
			Trusted: cert.Trusted, Expires: cert.Expires, Problem: cmp.Or(host.Problem, cert.Problem),
			Warning: warnings[host.Name],
		}
		switch {
		case !store.MayServe(tx, env, host.Name):
			status.State = Unproved
			if err := s.Domains.CheckHostFree(tx, env, host.Name); err != nil {
				status.Problem = err.Error() // no record would help
			} else {
				status.Records, status.OtherRecords = s.recordsToEnter(tx, env, host)
			}
		case s.isUnconnected(tx, env, host):
			status.State = Unconnected
		case status.Problem != "":
			status.State = Failing
		case len(host.Unrouted) > 0 || !cert.Trusted && s.Certificates.Directory != "":
			status.State = Starting
		}
		list = append(list, status)
	}
	return list
}

// recordsToEnter returns the simplest records first. A registered domain can have no CNAME, and one would lead nowhere
// while the environment's own domain is not connected.
func (s *Service) recordsToEnter(tx *store.Tx, env store.Env, host store.Host) (first, other []string) {
	name, value := proofRecord(env, host.Name)
	ingress, to := s.Domains.IngressOf(tx, env), domains.AliasTarget(tx, env, host.Apps)
	plain := append(domains.SpellAddresses(host.Name, ingress), fmt.Sprintf("%s. TXT %q", name, value))
	alias := []string{host.Name + ". CNAME " + to + "."}
	if challenge, ok := s.Certificates.ChallengeAlias(tx, env, host.Name); ok && store.IsWildcard(host.Name) {
		plain, alias = append(plain, challenge), append(alias, challenge)
	}
	way := s.Domains.Way(tx, env.Domain)
	leadsHere := way != domains.NotConnected && way != domains.Reserved
	if certs.Registered(host.Name) == host.Name || !leadsHere || wasAnothers(tx, env, to) {
		return plain, nil
	}
	return alias, plain
}
