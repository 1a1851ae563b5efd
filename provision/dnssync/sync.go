package dnssync

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"dodo/apps/builtin/dns"
	"dodo/apps/builtin/dns/provider"
	"dodo/deploy/fetch"
	"dodo/provision/domains"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// maxOwn bounds the user's records that are written, as a tenant may be using the server admin's account.
const maxOwn = 100

// pass is one sync of one domain.
type pass struct {
	*Service
	domain, givenFor string
	api              provider.Provider
	zone             provider.Zone
	state            State
	// content is nil for a domain that is on its way out.
	content *dns.Content
	own     []dns.Record
	// isGuest means that a tenant's domain is in a zone of the server admin's.
	isGuest bool
}

func (s *Service) sync(ctx context.Context, domain string, force bool) error {
	var account string
	err := s.Store.View(func(tx *store.Tx) error {
		_, account, _ = s.Domains.ProviderOf(tx, domain)
		return nil
	})
	if err != nil || account == "" {
		return err
	}
	unlock, err := s.accounts.Lock(ctx, account)
	if err != nil {
		return err
	}
	defer unlock()
	p, err := s.begin(domain)
	if err != nil || p == nil {
		return err
	}
	digest := p.digest()
	if !force && p.state.Problem == "" && p.state.Digest == digest && time.Now().Before(p.state.verifyAt()) {
		return nil
	}
	failure := p.runWithinLimit(ctx)
	if p.state.Problem == "" {
		p.state.Failing = time.Now().UTC()
	}
	p.state.Digest, p.state.Synced, p.state.Problem = digest, time.Now().UTC(), ""
	if failure != nil {
		p.state.Problem = failure.Error()
	}
	if limit, ok := errors.AsType[*provider.LimitError](failure); ok {
		p.state.Until = limit.Until.UTC()
	}
	return errors.Join(failure, p.save())
}

// runWithinLimit leaves a provider alone for as long as it has asked for, at whichever of the account's domains.
func (p *pass) runWithinLimit(ctx context.Context) error {
	if known, ok := p.limits.Load(p.givenFor); ok && time.Now().Before(known.(*provider.LimitError).Until) {
		return known.(*provider.LimitError)
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := p.run(ctx)
	if limit, ok := errors.AsType[*provider.LimitError](err); ok {
		p.limits.Store(p.givenFor, limit)
	}
	return err
}

// begin returns nil for a domain that has no provider, or no zone.
func (s *Service) begin(domain string) (p *pass, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		account, givenFor, ok := s.Domains.ProviderOf(tx, domain)
		if !ok || !s.Domains.Zones.HasKey(tx, domain) {
			return nil
		}
		env, isHeld := store.EnvOfDomain(tx, domain)
		owner, _ := store.Users.Get(tx, env.Owner)
		p = &pass{
			Service: s, domain: domain, givenFor: givenFor, zone: provider.Zone{Name: account.Zone, ID: account.ZoneID},
			// Only the first domain is surely the owner's own choice.
			isGuest: givenFor != domain && (!owner.Admin || domain != env.Domain),
		}
		// What was made at another provider is out of reach.
		p.state, _ = states.Get(tx, stateKey(domain, givenFor))
		if p.state.Provider != account.Name || p.state.Zone != account.Zone {
			p.state = State{Provider: account.Name, Zone: account.Zone}
		}
		if domain == s.Domains.Base || isHeld && domains.Keeps(env, domain) {
			p.content = new(s.Domains.Content(tx, domain))
			p.content.Delegated = nil
			p.own, err = dns.FromLines(p.content.Own)
			if err != nil {
				return err
			}
		}
		p.api, err = s.open(tx, givenFor, account)
		return err
	})
	return p, err
}

func (s *Service) open(tx *store.Tx, domain string, account store.Provider) (provider.Provider, error) {
	var credentials provider.Credentials
	sealed, _ := tx.Unseal(credentialsName(domain))
	if err := json.Unmarshal(sealed, &credentials); err != nil {
		return nil, errs.Damaged.Errorf("the credentials of %s cannot be read", account.Name).
			Hint("give them again with `dns provider`")
	}
	env, _ := store.EnvOfDomain(tx, domain)
	return provider.Open(account.Name, credentials, fetch.Rule{Anywhere: account.Anywhere, Allowed: env.Sources}.Dial)
}

// digest covers the apps' hosts too, as a record of the user's at the provider may hide the wildcard from one.
func (p *pass) digest() string {
	if p.content == nil {
		return "none"
	}
	lines := dns.Lines(slices.Concat(p.own, p.content.Made()))
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, lines, p.content.Hosts)))
}

func (p *pass) save() error {
	return p.Store.Update(func(tx *store.Tx) error {
		if p.Domains.Zones.HasKey(tx, p.domain) {
			states.Put(tx, stateKey(p.domain, p.givenFor), p.state)
		}
		return nil
	})
}

func (p *pass) run(ctx context.Context) error {
	if p.content == nil && len(p.state.Made) == 0 {
		return nil
	}
	have, err := p.api.List(ctx, p.zone)
	if err != nil {
		return err
	}
	// One that somebody has removed or edited is no longer dodo's.
	isGone := func(r provider.Record) bool { return !slices.ContainsFunc(have, r.Same) }
	p.state.Made = slices.DeleteFunc(p.state.Made, isGone)
	theirs := slices.DeleteFunc(slices.Clone(have), func(r provider.Record) bool {
		return !strings.HasSuffix("."+r.Name, "."+p.domain) || slices.ContainsFunc(p.state.Made, r.Same)
	})
	wanted := p.wanted(theirs)
	if err := p.checkUnused(theirs); err != nil {
		return err
	}
	plan := provider.NewPlan(p.zone.Name, wanted, p.state.Made, have)
	for _, c := range plan.Conflicts {
		p.omit(c.Wanted, "dodo did not make "+text.Shorten(text.Line(c.Obstacle.String()), 200)+
			", and leaves it alone. If it should give way, remove it at "+p.state.Provider)
	}
	if err := p.remove(ctx, plan.Clear); err != nil {
		return err
	}
	for _, r := range plan.Add {
		if err := p.add(ctx, r, wanted[slices.IndexFunc(wanted, r.Same)]); err != nil {
			return err
		}
	}
	return p.remove(ctx, plan.Remove)
}

func (p *pass) omit(r provider.Record, reason string) {
	p.state.Omitted = append(p.state.Omitted, Omitted{r, reason})
}

// wanted returns the records to have at the provider, and notes those that cannot be written.
func (p *pass) wanted(theirs []provider.Record) (wanted []provider.Record) {
	p.state.Omitted = nil
	if p.content == nil {
		return nil
	}
	content := *p.content
	for _, r := range theirs {
		content.Others = append(content.Others, r.Name)
	}
	made := content.Made()
	for i, rr := range slices.Concat(made, p.own) {
		r, err := provider.From(rr)
		switch {
		case err != nil:
			p.omit(r, err.Error()+". Enter it at "+p.state.Provider+" yourself")
		case i-len(made) >= maxOwn:
			p.omit(r, fmt.Sprintf("dodo writes only the first %d of your records", maxOwn))
		case !slices.ContainsFunc(wanted, r.Same):
			wanted = append(wanted, r)
		}
	}
	return wanted
}

// checkUnused keeps a tenant from naming an environment after one of the server admin's own hosts, such as mail, and
// so getting records and a certificate there. Only an address that leads to dodo is no sign of such a use.
func (p *pass) checkUnused(theirs []provider.Record) error {
	if p.content == nil {
		return nil
	}
	isInUse := func(r provider.Record) bool {
		ip, err := netip.ParseAddr(r.Value)
		return err != nil || !r.IsAddress() || ip != p.content.Private && !slices.Contains(p.content.Ingress, ip)
	}
	if p.isGuest && !p.state.Started && slices.ContainsFunc(theirs, isInUse) {
		return errs.Exists.Errorf("%s has records at %s that dodo did not make, so it writes none there",
			p.domain, p.state.Provider).Hint("ask a server admin to remove them, or use another domain")
	}
	p.state.Started = true
	return nil
}

// add counts a record as dodo's before it is made, so that a crash leaves none that dodo would take for the user's.
func (p *pass) add(ctx context.Context, r, asWanted provider.Record) error {
	p.state.Made = append(p.state.Made, asWanted)
	if err := p.save(); err != nil {
		return err
	}
	err := p.api.Add(ctx, p.zone, r)
	if errs.CodeOf(err) == errs.Invalid {
		// One record that the provider does not like holds up no other.
		p.state.Made = p.state.Made[:len(p.state.Made)-1]
		p.omit(r, err.Error())
		return nil
	}
	return err
}

func (p *pass) remove(ctx context.Context, list []provider.Record) error {
	for _, r := range list {
		if err := p.api.Remove(ctx, p.zone, r); err != nil {
			return err
		}
		p.state.Made = slices.DeleteFunc(p.state.Made, r.Same)
	}
	return nil
}
