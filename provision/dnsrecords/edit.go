package dnsrecords

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Request names the zone that a command changes.
type Request struct {
	Zone domains.Zone
	change.Options
}

// zoneEdit changes a zone file for some domains, the chosen one first, and returns the commit's message.
type zoneEdit func(file *dns.File, names []string) (message string, err error)

// edit changes a zone file and serves the result. The base domain's file is in the infra repository, and its job has
// nothing to show.
func (s *Service) edit(ctx context.Context, actor *authz.Actor, req Request, edit zoneEdit) (jobs.Job, error) {
	env, names, err := s.Domains.FindZone(actor, req.Zone, store.Write)
	if err != nil {
		return jobs.Job{}, err
	}
	cmd := change.Command{Target: target.EnvNamed(env.Name), Options: req.Options}
	cmd.Edit = func(draft *change.Draft) error {
		file, err := s.Domains.ReadZoneFile(draft.Target, draft.Tree)
		if err != nil {
			return err
		}
		draft.Message, err = edit(file, names)
		if err != nil {
			return errs.Invalid.Default(err)
		}
		s.Domains.WriteZoneFile(draft.Target, draft.Tree, file)
		return nil
	}
	if env.Name != "" {
		return s.Changes.Apply(ctx, actor, cmd)
	}
	cmd.Target = target.AllInfra
	_, err = s.Changes.Apply(ctx, actor, cmd)
	return jobs.Job{}, err
}

func newRecord(name string, names []string, r Record) (dns.Record, error) {
	return dns.NewRecord(name, cmp.Or(dns.ZoneOf(name, names), names[0]), r.Type, r.Value, r.TTL)
}

// Add adds a record to a zone, or changes the TTL of one that it has.
func (s *Service) Add(ctx context.Context, actor *authz.Actor, req Request, r Record) (jobs.Job, Record, error) {
	var added Record
	job, err := s.edit(ctx, actor, req, func(file *dns.File, names []string) (string, error) {
		name, err := dns.Name(r.Name, names)
		if err != nil {
			return "", err
		}
		rr, err := newRecord(name, names, r)
		if err != nil {
			return "", err
		}
		file.Remove(func(old dns.Record) bool { return r.TTL != 0 && old.Header().Ttl != r.TTL && dns.Same(old, rr) })
		file.Add(rr)
		added = recordView(rr, true)
		return fmt.Sprintf("Add the %s record of %s", added.Type, strings.TrimSuffix(name, ".")), nil
	})
	return job, added, err
}

// Remove removes the records of a name: all, those of a type, or one.
func (s *Service) Remove(ctx context.Context, actor *authz.Actor, req Request, r Record) (jobs.Job, []Record, error) {
	var removed []Record
	job, err := s.edit(ctx, actor, req, func(file *dns.File, names []string) (string, error) {
		name, matches, err := matcher(file, names, r)
		if err != nil {
			return "", err
		}
		for _, rr := range file.Remove(matches) {
			removed = append(removed, recordView(rr, true))
		}
		if len(removed) == 0 {
			return "", errs.NotFound.Errorf("%s has no such record of yours", name).
				Hint("see them with: ssh dodo dns list %s", cmp.Or(req.Zone.Env, "--base"))
		}
		return fmt.Sprintf("Remove %s of %s", text.Count(len(removed), "record"), strings.TrimSuffix(name, ".")), nil
	})
	return job, removed, err
}

// matcher returns the full name in a pattern, and what tells the records that the pattern means.
func matcher(file *dns.File, names []string, pattern Record) (name string, matches func(dns.Record) bool, err error) {
	// A name that could not be added today can still be removed, as `dns list` spells it.
	name = pattern.Name
	if !slices.ContainsFunc(file.Records(), func(rr dns.Record) bool { return rr.Header().Name == name }) {
		name, err = dns.Name(pattern.Name, names)
		if err != nil {
			return "", nil, err
		}
	}
	var one dns.Record
	if pattern.Value != "" {
		one, err = newRecord(name, names, Record{Type: pattern.Type, Value: pattern.Value})
		if err != nil {
			return "", nil, err
		}
	}
	return name, func(rr dns.Record) bool {
		isOfType := pattern.Type == "" || strings.EqualFold(dns.Type(rr), pattern.Type)
		return rr.Header().Name == name && isOfType && (one == nil || dns.Same(one, rr))
	}, nil
}
