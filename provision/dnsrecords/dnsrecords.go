// Package dnsrecords has the commands on a DNS zone: list, add, remove and import its records, roll its key over, and
// check how it is connected. A user's records are a file in their repository, so each edit is a commit.
package dnsrecords

import (
	"fmt"
	"slices"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/dnssync"
	"dodo/provision/domains"
	"dodo/provision/hosts"
	"dodo/provision/target"
	"dodo/store"
)

// Service has the commands.
type Service struct {
	Store     *store.Store
	Domains   *domains.Service
	Changes   *change.Service
	Providers *dnssync.Service
	Hosts     *hosts.Service
}

// Record is a DNS record. Own means that it is the user's, and not one that dodo makes.
type Record struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	TTL   uint32 `json:"ttl"`
	Value string `json:"value"`
	Own   bool   `json:"own"`
}

func (r Record) String() string {
	return fmt.Sprintf("%s\t%s\tIN\t%s\t%s", r.Name, dns.SpellTTL(r.TTL), r.Type, r.Value)
}

func recordView(rr dns.Record, own bool) Record {
	return Record{rr.Header().Name, dns.Type(rr), rr.Header().Ttl, dns.Value(rr), own}
}

// List returns what a zone serves, apart from what signing adds.
func (s *Service) List(actor *authz.Actor, zone domains.Zone) (list []Record, err error) {
	_, names, err := s.Domains.FindZone(actor, zone, store.Read)
	if err != nil {
		return nil, err
	}
	err = s.Store.View(func(tx *store.Tx) error {
		for _, domain := range zone.Chosen(names) {
			content := s.Domains.Content(tx, domain)
			lines := content.Own
			// The delegations name other people's environments.
			if actor.Whoami().Admin {
				lines = slices.Concat(lines, s.Domains.Zones.Delegations(tx, domain))
			} else {
				content.Delegated = nil
			}
			stored, err := dns.FromLines(lines)
			if err != nil {
				return err
			}
			for _, rr := range content.Delegation(domain) {
				list = append(list, recordView(rr, false))
			}
			for i, rr := range append(stored, content.Made()...) {
				list = append(list, recordView(rr, i < len(content.Own)))
			}
		}
		return nil
	})
	return list, err
}

// DS is the record by which a parent zone vouches for a zone.
type DS struct {
	Domain     string `json:"domain"`
	KeyTag     uint16 `json:"keyTag"`
	Algorithm  uint8  `json:"algorithm"`
	DigestType uint8  `json:"digestType"`
	Digest     string `json:"digest"`
	Record     string `json:"record"`
}

// DS returns a zone's DS record.
func (s *Service) DS(actor *authz.Actor, zone domains.Zone) (view DS, err error) {
	env, names, err := s.Domains.FindZone(actor, zone, store.Read)
	if err != nil {
		return view, err
	}
	err = s.Store.View(func(tx *store.Tx) error {
		ds := s.Domains.Zones.DS(tx, names[0])
		if ds == nil {
			return target.NotYet(env, "DNSSEC key")
		}
		view = DS{
			Domain: names[0], KeyTag: ds.KeyTag, Algorithm: ds.Algorithm, DigestType: ds.DigestType,
			Digest: strings.ToUpper(ds.Digest),
			Record: fmt.Sprintf("%s %d IN DS %s", ds.Hdr.Name, ds.Hdr.Ttl, dns.Value(ds)),
		}
		return nil
	})
	return view, err
}
