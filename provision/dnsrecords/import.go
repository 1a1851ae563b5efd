package dnsrecords

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"dodo/apps/builtin/dns"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/store/util/text"
)

// Import asks for the records of a zone file to be added to those that a zone has, or to replace those.
type Import struct {
	Request
	File    []byte
	Replace bool
}

// Imported is what an import did.
type Imported struct {
	Added []Record `json:"added"`
	// SetAside are those that dodo makes itself. Diverted are added ones that take the place of dodo's addresses.
	SetAside []Record `json:"setAside"`
	Diverted []Record `json:"diverted"`
}

// Import reads a zone file as another DNS host exports it.
func (s *Service) Import(ctx context.Context, actor *authz.Actor, req Import) (jobs.Job, Imported, error) {
	done := Imported{[]Record{}, []Record{}, []Record{}}
	job, err := s.edit(ctx, actor, req.Request, func(file *dns.File, names []string) (string, error) {
		rules, err := s.Domains.Rules(names)
		if err != nil {
			return "", err
		}
		file.Remove(func(rr dns.Record) bool { return req.Replace && dns.ZoneOf(rr.Header().Name, names) == names[0] })
		given, notes, err := done.read(req.File, rules, file.Records())
		if err != nil {
			return "", fmt.Errorf("the zone file on standard input: %w", err)
		}
		for _, note := range notes {
			req.Notef("%s", note)
		}
		for _, rr := range given {
			view := recordView(rr, true)
			if file.Add(rr) {
				done.Added = append(done.Added, view)
			}
			if diverts(view, names[0]) {
				done.Diverted = append(done.Diverted, view)
			}
		}
		return "Import " + text.Count(len(done.Added), "record"), nil
	})
	return job, done, err
}

// read returns the records of an export that are the user's to have, and sets the others aside.
func (done *Imported) read(data []byte, rules dns.Rules, existing []dns.Record) ([]dns.Record, []string, error) {
	given, notes, err := dns.ParseExport(rules.Domains, data, existing)
	if err != nil {
		return nil, nil, err
	}
	if len(given.Records()) == 0 {
		return nil, nil, errors.New("it has no records")
	}
	for _, rr := range given.Remove(rules.IsManaged) {
		done.SetAside = append(done.SetAside, recordView(rr, false))
	}
	return given.Records(), notes, rules.Check(given)
}

// diverts reports whether a record takes the place of dodo's addresses for a domain.
func diverts(r Record, domain string) bool {
	name := dns.Relative(r.Name, domain)
	return (name == "@" || name == "*") && slices.Contains([]string{"A", "AAAA", "CNAME"}, r.Type)
}
