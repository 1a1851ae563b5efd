package dns

import (
	"log/slog"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/zone"
)

// answer waits for the zone, if that has yet to be loaded or changed.
func (zs *Zones) answer(query *dns.Msg) *dns.Msg {
	m := new(dns.Msg).SetReply(query)
	opt := query.IsEdns0()
	switch {
	case query.Opcode != dns.OpcodeQuery:
		m.Rcode = dns.RcodeNotImplemented
	case len(query.Question) != 1:
		m.Rcode = dns.RcodeFormatError
	case opt != nil && opt.Version() != 0:
		m.Rcode = dns.RcodeBadVers
	case query.Question[0].Qclass != dns.ClassINET:
		m.Rcode = dns.RcodeRefused
	default:
		if err := zs.complete(m, opt != nil && opt.Do()); err != nil {
			slog.Error("cannot answer from a zone", "name", query.Question[0].Name, "error", err)
			return new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
		}
	}
	return m
}

// complete gives a reply the answer to its question.
func (zs *Zones) complete(m *dns.Msg, dnssec bool) error {
	name, err := zone.ParseName(m.Question[0].Name)
	if err != nil {
		return err
	}
	q := zone.Question{Name: name, Type: m.Question[0].Qtype, DNSSEC: dnssec}
	z, err := zs.find(zs.originFor(q))
	if err != nil {
		return err
	}
	if z == nil {
		m.Rcode = dns.RcodeRefused
		return nil
	}
	packet, err := m.Pack()
	if err != nil {
		return err
	}
	packet, err = z.AppendAnswer(packet, q)
	if err != nil {
		return err
	}
	return m.Unpack(packet)
}
