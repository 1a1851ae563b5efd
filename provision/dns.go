package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dodo/apps/builtin/dns"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// MaxZoneFile is the largest zone file that can be imported.
const MaxZoneFile = dns.MaxFile

// Zone says which zone a command is about.
type Zone struct {
	// Env is empty for the base domain.
	Env string
	// Domain chooses one of an environment's domains; empty is its first.
	Domain string
}

// open checks the actor's rights, and returns the zone's domains with the chosen one first.
func (a *Actor) open(z Zone, need store.Role) (env store.Env, domains []string, err error) {
	err = a.store.View(func(tx *store.Tx) error {
		if z.Env != "" {
			env, err = a.envIn(tx, z.Env, need)
		} else if err = a.needAdmin(tx); err == nil {
			env, _ = store.EnvOfDomain(tx, a.config.BaseDomain)
			z.Domain = a.config.BaseDomain
		}
		return err
	})
	if domains = env.Domains(); env.Name == "" {
		domains = []string{a.config.BaseDomain}
	}
	if err != nil || z.Domain == "" {
		return env, domains, err
	}
	chosen, _ := normalizeDomain(z.Domain)
	i := slices.Index(domains, chosen)
	if i < 0 {
		return env, nil, fmt.Errorf("%s has no domain %q; it has %s", env.Name, text.Shorten(z.Domain, 80), strings.Join(domains, ", "))
	}
	domains[0], domains[i] = domains[i], domains[0]
	return env, domains, nil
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

// Records lists what a zone serves, apart from what signing adds.
func (a *Actor) Records(z Zone) (list []Record, err error) {
	_, domains, err := a.open(z, store.Read)
	if err != nil {
		return nil, err
	}
	if z.Domain != "" || z.Env == "" {
		domains = domains[:1]
	}
	err = a.store.View(func(tx *store.Tx) error {
		for _, domain := range domains {
			content, err := a.zoneContent(tx, domain)
			if err != nil {
				return err
			}
			// The delegations name other people's environments.
			if !a.user.Admin {
				content.Delegated = nil
			}
			for _, rr := range content.Records() {
				list = append(list, recordView(rr, slices.Contains(content.Own, rr)))
			}
		}
		return nil
	})
	return list, err
}

// editZone changes a zone file and serves the result. The base domain's file is
// in the infra repository, and its job has nothing to show.
func (a *Actor) editZone(ctx context.Context, z Zone, opts Options, change func(*dns.File, []string) (string, error)) (Job, error) {
	env, domains, err := a.open(z, store.Write)
	if err != nil {
		return Job{}, err
	}
	inTree := func(ws *workspace, tree *repo.Tree) (string, error) {
		file, err := a.readZone(ws.site.env, tree, true)
		if err != nil {
			return "", err
		}
		message, err := change(file, domains)
		tree.Write(zonePath, file.Bytes())
		return message, err
	}
	if env.Name != "" {
		return a.edit(ctx, env.Name, opts, inTree)
	}
	_, err = a.Infra().edit(ctx, InfraName, opts, inTree)
	return Job{}, err
}

// AddRecord adds a record to a zone, or changes the TTL of one that it has.
func (a *Actor) AddRecord(ctx context.Context, z Zone, r Record, opts Options) (job Job, added Record, err error) {
	job, err = a.editZone(ctx, z, opts, func(file *dns.File, domains []string) (string, error) {
		name, err := dns.Name(r.Name, domains)
		if err != nil {
			return "", err
		}
		rr, err := dns.NewRecord(name, cmp.Or(dns.ZoneOf(name, domains), domains[0]), r.Type, r.Value, r.TTL)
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

// RemoveRecords removes the records of a name: all, those of a type, or one.
func (a *Actor) RemoveRecords(ctx context.Context, z Zone, r Record, opts Options) (job Job, removed []Record, err error) {
	job, err = a.editZone(ctx, z, opts, func(file *dns.File, domains []string) (string, error) {
		name, err := dns.Name(r.Name, domains)
		// A name that could not be added today can still be removed, as `dns list` spells it.
		if slices.ContainsFunc(file.Records(), func(rr dns.Record) bool { return rr.Header().Name == r.Name }) {
			name, err = r.Name, nil
		}
		var one dns.Record
		if err == nil && r.Value != "" {
			one, err = dns.NewRecord(name, cmp.Or(dns.ZoneOf(name, domains), domains[0]), r.Type, r.Value, 0)
		}
		if err != nil {
			return "", err
		}
		for _, rr := range file.Remove(func(rr dns.Record) bool {
			return rr.Header().Name == name && (r.Type == "" || strings.EqualFold(dns.Type(rr), r.Type)) && (one == nil || dns.Same(one, rr))
		}) {
			removed = append(removed, recordView(rr, true))
		}
		if len(removed) == 0 {
			return "", fmt.Errorf("%s has no such record of yours; see them with: ssh dodo dns list %s", name, cmp.Or(z.Env, "--base"))
		}
		return fmt.Sprintf("Remove %s of %s", text.Count(len(removed), "record"), strings.TrimSuffix(name, ".")), nil
	})
	return job, removed, err
}

// Imported is what an import did.
type Imported struct {
	Added []Record `json:"added"`
	// SetAside are those that dodo makes itself. Diverted are added ones that
	// take the place of dodo's addresses.
	SetAside []Record `json:"setAside"`
	Diverted []Record `json:"diverted"`
}

// ImportZone adds the records of a zone file to those that a zone has, or replaces those.
func (a *Actor) ImportZone(ctx context.Context, z Zone, data []byte, replace bool, opts Options) (job Job, done Imported, err error) {
	done = Imported{[]Record{}, []Record{}, []Record{}}
	job, err = a.editZone(ctx, z, opts, func(file *dns.File, domains []string) (string, error) {
		rules, err := a.rulesFor(domains)
		if err != nil {
			return "", err
		}
		file.Remove(func(rr dns.Record) bool { return replace && dns.ZoneOf(rr.Header().Name, domains) == domains[0] })
		given, notes, err := dns.ParseExport(domains, data, file.Records())
		if err == nil && len(given.Records()) == 0 {
			err = errors.New("it has no records")
		}
		if err == nil {
			for _, rr := range given.Remove(rules.IsManaged) {
				done.SetAside = append(done.SetAside, recordView(rr, false))
			}
			err = rules.Check(given)
		}
		if err != nil {
			return "", fmt.Errorf("the zone file on standard input: %w", err)
		}
		for _, note := range notes {
			opts.notef("%s", note)
		}
		for _, rr := range given.Records() {
			view := recordView(rr, true)
			if file.Add(rr) {
				done.Added = append(done.Added, view)
			}
			if name := dns.Relative(view.Name, domains[0]); (name == "@" || name == "*") && slices.Contains([]string{"A", "AAAA", "CNAME"}, view.Type) {
				done.Diverted = append(done.Diverted, view)
			}
		}
		return "Import " + text.Count(len(done.Added), "record"), nil
	})
	return job, done, err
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
func (a *Actor) DS(z Zone) (view DS, err error) {
	env, domains, err := a.open(z, store.Read)
	if err != nil {
		return view, err
	}
	err = a.store.View(func(tx *store.Tx) error {
		ds := a.zones.DS(tx, domains[0])
		if ds == nil {
			return notYet(env, "DNSSEC key")
		}
		view = DS{domains[0], ds.KeyTag, ds.Algorithm, ds.DigestType, strings.ToUpper(ds.Digest), fmt.Sprintf("%s %d IN DS %s", ds.Hdr.Name, ds.Hdr.Ttl, dns.Value(ds))}
		return nil
	})
	return view, err
}
