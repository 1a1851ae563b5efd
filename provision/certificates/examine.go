package certificates

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/certs"
	"dodo/apps/builtin/certs/precheck"
	"dodo/deploy/fetch"
	"dodo/provision/domains"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	challengeLabel = "_acme-challenge."
	// examineTimeout covers a few name servers that are silent, and two tries of a port that is.
	examineTimeout = 40 * time.Second
)

// AnswerChallenge returns what the CA wants to see for the token of an HTTP-01 challenge.
func (s *Service) AnswerChallenge(token string) (string, error) {
	return s.acme().KeyAuthorization(token)
}

// Examine tries one of an environment's host names as the CA would, records what it finds, and reports whether that
// is new. The name must be the environment's to serve.
func (s *Service) Examine(ctx context.Context, env store.Env, name string) (isNew bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	reach, fault := s.examine(bounded, env, name)
	if err := ctx.Err(); err != nil {
		return false, err
	}
	key, problem := store.Key(env.Name, name), ""
	if fault != nil {
		problem = text.Shorten(text.Line(fault.Error()), 800)
	}
	before, _, err := store.Hosts.Read(s.Store, key)
	if err != nil || before.Reach == reach && before.Problem == problem {
		return false, err
	}
	return true, s.Store.Update(func(tx *store.Tx) error {
		store.Hosts.Edit(tx, key, func(host *store.Host) {
			if host.Reach != reach {
				host.Since = time.Now().UTC()
			}
			host.Reach, host.Problem = reach, problem
		})
		tx.AfterCommit(s.LookForDue)
		return nil
	})
}

func (s *Service) examine(ctx context.Context, env store.Env, host string) (store.Reach, error) {
	subject, domain := certs.ForHost(env, host), env.DomainOf(host)
	if domain != "" && s.Domains.WayOf(domain).WritesDNS() {
		return s.unlessForbidden(ctx, subject, store.ReachDNS, nil)
	}
	found, err := s.findAddresses(ctx, env, host)
	switch {
	case err != nil:
		return "", err
	case s.Directory == "":
		return "", nil
	case domain == "" && s.hasAlias(ctx, env, host):
		return s.unlessForbidden(ctx, subject, store.ReachDNS, nil)
	case store.IsWildcard(host):
		return "", s.wildcardError(env, host)
	}
	reach, fault := s.tryHTTP(ctx, env, host, found)
	if reach == "" {
		return "", fault
	}
	return s.unlessForbidden(ctx, subject, reach, fault)
}

// unlessForbidden returns a finding as it is, unless a CAA record keeps the CA from acting on it.
func (s *Service) unlessForbidden(
	ctx context.Context, subject certs.Subject, reach store.Reach, fault error,
) (store.Reach, error) {
	challenge := certs.HTTP01
	if reach == store.ReachDNS {
		challenge = certs.DNS01
	}
	if err := s.checkCAA(ctx, subject, challenge); err != nil {
		return "", err
	}
	return reach, fault
}

func (s *Service) checkCAA(ctx context.Context, subject certs.Subject, challenge string) error {
	if s.Directory == "" || !s.Domains.World.Asks(subject.Name) {
		return nil
	}
	identities, _ := s.acme().Identities(ctx) // a CA that does not answer fails the order itself
	for _, name := range subject.Names() {
		ca := precheck.CA{Identities: identities, Challenge: challenge}
		if err := precheck.CAA(ctx, &s.Domains.World, name, ca); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) ingressOf(env store.Env) (ips []netip.Addr) {
	_ = s.Store.View(func(tx *store.Tx) error { // no address is then dodo's
		ips = s.Domains.IngressOf(tx, env)
		return nil
	})
	return ips
}

// findAddresses fails for a name that has none, or whose addresses resolvers refuse.
func (s *Service) findAddresses(ctx context.Context, env store.Env, host string) (precheck.Addresses, error) {
	world, ingress := &s.Domains.World, s.ingressOf(env)
	found, err := precheck.FindAddresses(ctx, world, host)
	if err != nil {
		return found, err
	}
	if len(found.IPs) > 0 {
		return found, precheck.CheckResolves(ctx, world, host)
	}
	if domain := env.DomainOf(found.Owner); domain != "" {
		if err := domains.HiddenError(ctx, world, found.Owner, s.Domains.Registered(domain), ingress); err != nil {
			return found, err
		}
	}
	name := host
	if found.Owner != host {
		name = host + " is an alias of " + found.Owner + ", which"
	}
	return found, errs.NotFound.Errorf("%s has no address", name).
		Hint("add: %s", strings.Join(domains.SpellAddresses(found.Owner, ingress), ", "))
}

// aliasDomainIn returns the domain in whose zone an environment answers DNS-01 for names outside, if it has one.
func (s *Service) aliasDomainIn(tx *store.Tx, env store.Env) string {
	for _, domain := range env.Domains() {
		if way := s.Domains.Way(tx, domain); way == domains.ByDelegation || way == domains.ByProvider {
			return domain
		}
	}
	return ""
}

func (s *Service) aliasDomain(env store.Env) (domain string) {
	_ = s.Store.View(func(tx *store.Tx) error { // it then has none
		domain = s.aliasDomainIn(tx, env)
		return nil
	})
	return domain
}

// ChallengeAlias spells the record by which the owner of an outside name lets an environment answer its DNS-01.
func (s *Service) ChallengeAlias(tx *store.Tx, env store.Env, host string) (record string, ok bool) {
	domain := s.aliasDomainIn(tx, env)
	return spellAlias(host, domain), domain != "" && s.Directory != ""
}

func spellAlias(host, domain string) string {
	return challengeLabel + strings.TrimPrefix(host, "*.") + ". CNAME " + challengeLabel + domain + "."
}

func (s *Service) hasAlias(ctx context.Context, env store.Env, host string) bool {
	domain := s.aliasDomain(env)
	if domain == "" {
		return false
	}
	// The target itself has no record between two orders.
	answer, _ := s.Domains.World.Resolve(ctx, challengeLabel+strings.TrimPrefix(host, "*."), dns.TypeTXT)
	return slices.Contains(answer.Aliases, challengeLabel+domain)
}

func (s *Service) wildcardError(env store.Env, host string) error {
	cause := errs.Conflict.Errorf("a CA gives %s a certificate only by DNS-01", host)
	if domain := s.aliasDomain(env); domain != "" && env.DomainOf(host) == "" {
		return cause.Hint("add: %s", spellAlias(host, domain))
	}
	return cause.Hint("give each name with a --host of its own, or connect %s by `dns provider` or by delegation",
		cmp.Or(env.DomainOf(host), env.Domain))
}

// tryHTTP asks the cluster's Traefik itself if the way through public DNS fails, to tell the two causes apart.
func (s *Service) tryHTTP(
	ctx context.Context, env store.Env, host string, found precheck.Addresses,
) (store.Reach, error) {
	c := s.Clusters.Get(env.Cluster)
	if c == nil {
		return "", errs.Unavailable.Errorf("there is no cluster yet to answer the CA at %s", host)
	}
	site := precheck.Site{Host: host, Ingress: s.ingressOf(env), Answer: s.AnswerChallenge, IsLocal: precheck.IsLocal}
	site.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		rule := fetch.Rule{Anywhere: slices.Contains(site.Ingress, to.Addr()), Allowed: env.Sources}
		return rule.Dial(ctx, "tcp", to.String())
	}
	if reach, err := site.Try(ctx, found); reach == store.ReachHTTP {
		return reach, err
	}
	token := precheck.NewToken()
	want, err := s.AnswerChallenge(token)
	if err != nil {
		return "", err
	}
	if !c.Ingress.AwaitChallenge(ctx, host, token, want) {
		record, _, _ := store.Clusters.Read(s.Store, env.Cluster) // only the wording depends on it
		return "", errs.Unavailable.Errorf("the ingress does not bring the CA's challenge for %s to dodo: %s",
			host, cmp.Or(record.Callback.Problem, "a server admin can see why with `ssh dodo doctor`"))
	}
	return site.Try(ctx, found) // Traefik may have loaded the route only now
}
