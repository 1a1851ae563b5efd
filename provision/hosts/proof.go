package hosts

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/provision/domains"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// All environments share the ingress's address, so a name that leads there proves nothing. What does is a record that
// names one environment: a CNAME to one of its names, or a TXT record with its token.

// formerOwners are, by domain, the users who have had it and given it up. A CNAME may outlive its environment, and
// must not hand its name to whoever comes next.
const formerOwners store.Table[[]string] = "domain-owners"

// RecordFormerOwner notes that an environment gives up some domains.
func RecordFormerOwner(tx *store.Tx, env store.Env, list []string) {
	for _, domain := range list {
		if owners, _ := formerOwners.Get(tx, domain); !slices.Contains(owners, env.Owner) {
			formerOwners.Put(tx, domain, append(owners, env.Owner))
		}
	}
}

// wasAnothers reports whether a name in an environment's domain has been in one of another user's.
func wasAnothers(tx *store.Tx, env store.Env, name string) bool {
	for more := env.DomainOf(name) != ""; more; _, name, more = strings.Cut(name, ".") {
		owners, _ := formerOwners.Get(tx, name)
		if slices.ContainsFunc(owners, func(owner string) bool { return owner != env.Owner }) {
			return true
		}
	}
	return false
}

const tokenPrefix = "dodo-verify="

// proofRecord is the TXT record that proves a name for an environment. The token is no secret.
func proofRecord(env store.Env, host string) (name, value string) {
	token := sha256.Sum256([]byte(env.ID + " " + host))
	return "_dodo." + strings.TrimPrefix(host, "*."), fmt.Sprintf("%s%.16x", tokenPrefix, token)
}

// evidence is what DNS says about a name.
type evidence struct {
	hasToken bool
	// otherToken is one that is there in its place.
	otherToken string
	// aliases are the targets of its CNAME records, in order.
	aliases []string
	ips     []netip.Addr
	err     error
}

func (s *Service) gather(ctx context.Context, env store.Env, host string) evidence {
	world := &s.Domains.World
	if !world.Asks(host) {
		return evidence{err: errs.Invalid.Errorf("%s is a reserved name, about which nobody is asked", host).
			Hint("have a server admin add its domain with `env set --add-domain`, or start dodo with --dns-resolver")}
	}
	// Where anybody can have a name below a domain, one that can be guessed would prove its wildcard.
	sample := strings.Replace(host, "*", strings.ToLower(rand.Text()[:10]), 1)
	answer, addressErr := world.Resolve(ctx, sample, dns.TypeA)
	// No alias is followed here. That of a wildcard would let its target prove the name above.
	name, value := proofRecord(env, host)
	texts, textErr := world.At(ctx, name, dns.TypeTXT)
	found := evidence{
		hasToken: slices.Contains(lookup.TextsIn(texts), value),
		aliases:  answer.Aliases, ips: lookup.AddressesIn(answer.Records),
	}
	for _, token := range lookup.TextsIn(texts) {
		if strings.Contains(token, tokenPrefix) {
			found.otherToken = max(found.otherToken, token) // the same each time, in whatever order they come
		}
	}
	if addressErr != nil {
		// The same fault must read the same each time.
		found.err = errs.Unavailable.Errorf("cannot look up %s: %s", host,
			strings.ReplaceAll(addressErr.Error(), sample, host))
	} else if textErr != nil {
		found.err = errs.Unavailable.Errorf("cannot look up %s: %w", name, textErr)
	}
	return found
}

// verdict is what evidence comes to. With no proof and no fault, there is no record yet.
type verdict struct {
	proved bool
	fault  error
}

func (v verdict) problem() string {
	if v.fault == nil {
		return ""
	}
	return text.Shorten(text.Line(v.fault.Error()), 800)
}

func (s *Service) weigh(tx *store.Tx, env store.Env, host string, e evidence) verdict {
	if err := s.Domains.CheckHostFree(tx, env, host); err != nil {
		return verdict{fault: err}
	}
	if e.hasToken {
		return verdict{proved: true}
	}
	// The first name that is any environment's decides, as its holder could lead on to anybody's.
	for _, alias := range e.aliases {
		if holder, isHeld := store.EnvOfHost(tx, alias); isHeld || domains.IsInside(alias, s.Domains.Base) {
			fault := s.checkAlias(tx, env, holder, host, alias)
			return verdict{fault == nil, fault}
		}
	}
	return verdict{fault: e.explain(env, host, s.Domains.IngressOf(tx, env))}
}

// explain says why the records that are there prove nothing. It returns nil if there are none that seem meant to.
func (e evidence) explain(env store.Env, host string, ingress []netip.Addr) error {
	name, value := proofRecord(env, host)
	switch {
	case e.err != nil:
		return e.err
	case e.otherToken != "":
		return fmt.Errorf("%s. TXT has %q, and must have %q", name, text.Shorten(e.otherToken, 80), value)
	case slices.ContainsFunc(e.ips, func(ip netip.Addr) bool { return slices.Contains(ingress, ip) }):
		return fmt.Errorf("%s leads to this server, which is no proof, as all environments share its address", host)
	case len(e.aliases) == 0:
		return nil
	case strings.Contains("."+e.aliases[0], "."+env.Domain+"."):
		return fmt.Errorf("%s. CNAME %s. has its own zone added to the value; end that with a dot", host, e.aliases[0])
	}
	return fmt.Errorf("%s. CNAME %s. leads to no name of %s", host, e.aliases[0], env.Name)
}

func (s *Service) checkAlias(tx *store.Tx, env, holder store.Env, host, alias string) error {
	switch {
	case holder.ID != env.ID || alias == s.Domains.Base:
		return fmt.Errorf("%s. CNAME %s. is no proof; it must lead to a name that only %s can have",
			host, alias, env.Name)
	case wasAnothers(tx, env, alias):
		return fmt.Errorf("%s. CNAME %s. may be meant for an earlier environment, so only the TXT record is proof",
			host, alias)
	}
	return nil
}

// prove gives an environment a name outside its domains, if DNS shows that the name's owner wants that.
func (s *Service) prove(ctx context.Context, env store.Env, host store.Host) (proved bool, err error) {
	found := s.gather(ctx, env, host.Name)
	if err := ctx.Err(); err != nil {
		return false, err
	}
	var v verdict
	err = s.Store.View(func(tx *store.Tx) error {
		v = s.weigh(tx, env, host.Name, found)
		return nil
	})
	if err != nil || !v.proved && v.problem() == host.Problem {
		return false, err
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		proved = s.recordVerdict(tx, env, host.Name, found)
		return nil
	})
	return proved, err
}

// recordVerdict weighs the evidence anew, as another environment may have been quicker.
func (s *Service) recordVerdict(tx *store.Tx, was store.Env, name string, found evidence) (proved bool) {
	env, _ := store.Envs.Get(tx, was.Name)
	host, exists := store.Hosts.Get(tx, store.Key(env.Name, name))
	if host.Proved || !exists || env.ID != was.ID || env.State != store.EnvReady {
		return host.Proved
	}
	v := s.weigh(tx, env, name, found)
	host.Proved, host.Problem = v.proved, v.problem()
	if v.proved {
		host.Unrouted, host.Since = routesOf(host), time.Now().UTC()
		store.Proofs.Put(tx, store.DomainKey(name), env.Name)
		tx.AfterCommit(func() {
			s.reviews.Add(env.Name)
			s.Relay.NamesChanged(env)
			s.looks.Add(hostKey{env.Name, name})
		})
	}
	store.Hosts.Put(tx, store.Key(env.Name, name), host)
	return v.proved
}

// forget gives a name up, so that any environment can prove it.
func forget(tx *store.Tx, env store.Env, host store.Host) {
	store.Hosts.Delete(tx, store.Key(env.Name, host.Name))
	if host.Proved {
		store.Proofs.Delete(tx, store.DomainKey(host.Name))
	}
}

// ForgetEnv gives up all of an environment's.
func ForgetEnv(tx *store.Tx, env store.Env) {
	for _, host := range store.Hosts.List(tx, store.Key(env.Name, "")) {
		forget(tx, env, host)
	}
}
