package provider

import (
	"context"
	"errors"
	"time"

	miekg "github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store/util/errs"
)

const (
	tsigFudge = 300
	// maxTransfer bounds the records of a zone that never ends.
	maxTransfer = 200_000
)

// rfc2136 reads a zone by transfer. Questions would not do, as their answers do not tell a name from a wildcard.
type rfc2136 struct {
	Credentials
	dial Dial
}

func (p *rfc2136) connect(ctx context.Context) (*miekg.Conn, error) {
	conn, err := p.dial(ctx, "tcp", p.Endpoint)
	if err != nil {
		return nil, errs.Unavailable.Errorf("cannot reach the name server %s: %w", p.Endpoint, err)
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &miekg.Conn{Conn: conn}, nil
}

func (p *rfc2136) sign(m *miekg.Msg) *miekg.Msg {
	return m.SetTsig(p.ID, p.Algorithm, tsigFudge, time.Now().Unix())
}

func (p *rfc2136) exchange(ctx context.Context, m *miekg.Msg) (*miekg.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	client := miekg.Client{Net: "tcp", TsigSecret: map[string]string{p.ID: p.Secret}, Timeout: requestTimeout}
	reply, _, err := client.ExchangeWithConnContext(ctx, p.sign(m), conn)
	if reply != nil && reply.IsTsig() != nil && reply.IsTsig().Error != 0 {
		code := miekg.RcodeToString[int(reply.IsTsig().Error)]
		return nil, errs.Denied.Errorf("the name server %s refuses the key (%s)", p.Endpoint, code).
			Hint("check its name, algorithm and secret, and both machines' clocks")
	}
	if err != nil {
		return nil, errs.Unavailable.Errorf("the name server %s gives no valid answer: %w", p.Endpoint, err)
	}
	return reply, nil
}

func (p *rfc2136) FindZone(ctx context.Context, domain string) (Zone, error) {
	for _, name := range zoneNames(domain) {
		reply, err := p.exchange(ctx, new(miekg.Msg).SetQuestion(name+".", miekg.TypeSOA))
		if err != nil {
			return Zone{}, err
		}
		if reply.Authoritative && len(lookup.OfType[*miekg.SOA](reply, name+".")) > 0 {
			return Zone{Name: name}, nil
		}
	}
	return Zone{}, errs.NotFound.Errorf("the name server %s has no zone that holds %s", p.Endpoint, domain).
		Hint("name the zone's primary server")
}

func (p *rfc2136) List(ctx context.Context, zone Zone) (all []Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	transfer := miekg.Transfer{Conn: conn, TsigSecret: map[string]string{p.ID: p.Secret}, ReadTimeout: requestTimeout}
	envelopes, err := transfer.In(p.sign(new(miekg.Msg).SetAxfr(zone.Name+".")), p.Endpoint)
	if err != nil {
		return nil, errs.Unavailable.Errorf("the name server %s takes no question: %w", p.Endpoint, err)
	}
	for envelope := range envelopes {
		err = errors.Join(err, envelope.Error)
		for _, rr := range envelope.RR {
			if kind := rr.Header().Rrtype; kind != miekg.TypeRRSIG && kind != miekg.TypeNSEC {
				all = append(all, fromRR(rr))
			}
		}
		if len(all) > maxTransfer {
			cancel()
		}
	}
	if err != nil {
		return nil, errs.Denied.Errorf("the name server %s does not transfer %s (%v)", p.Endpoint, zone.Name, err).
			Hint("allow the key to transfer the zone, by which dodo sees the records that are not its own")
	}
	return all, nil
}

func (p *rfc2136) Add(ctx context.Context, zone Zone, r Record) error {
	return p.update(ctx, zone, r, (*miekg.Msg).Insert)
}

func (p *rfc2136) Remove(ctx context.Context, zone Zone, r Record) error {
	return p.update(ctx, zone, r, (*miekg.Msg).Remove)
}

func (p *rfc2136) update(ctx context.Context, zone Zone, r Record, change func(*miekg.Msg, []miekg.RR)) error {
	rr, err := r.rr()
	if err != nil {
		return err
	}
	m := new(miekg.Msg).SetUpdate(zone.Name + ".")
	change(m, []miekg.RR{rr})
	reply, err := p.exchange(ctx, m)
	if err != nil || reply.Rcode == miekg.RcodeSuccess {
		return err
	}
	code := miekg.RcodeToString[reply.Rcode]
	if reply.Rcode == miekg.RcodeServerFailure {
		return errs.Unavailable.Errorf("the name server %s fails (%s)", p.Endpoint, code).Hint("look in its log")
	}
	return errs.Denied.Errorf("the name server %s refuses the update (%s)", p.Endpoint, code).
		Hint("allow the key to update the %s records of %s", r.Type, r.Name)
}
