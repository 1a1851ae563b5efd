package dns

import (
	"log/slog"
	"maps"
	"slices"
	"strings"

	"dodo/apps/builtin/dns/lookup"

	"github.com/miekg/dns"
)

// maxAliases bounds a chain of CNAMEs, which may be a loop.
const maxAliases = 8

// reply builds the answer to one question from one zone.
type reply struct {
	*dns.Msg
	zone   *zone
	dnssec bool
	proved []*rrset
}

func (r *reply) resolve(asked string, kind uint16) {
	r.Authoritative = true
	var seen []string
	for asked != "" && len(seen) < maxAliases {
		name := strings.ToLower(asked)
		if slices.Contains(seen, name) || len(seen) > 0 && !dns.IsSubDomain(r.zone.origin, name) {
			return
		}
		seen = append(seen, name)
		asked = r.lookUp(asked, name, kind)
	}
}

// lookUp answers for one name, and returns the next if that one is an alias.
func (r *reply) lookUp(asked, name string, kind uint16) (next string) {
	z := r.zone
	if cut := z.cut(name); cut != "" && (cut != name || kind != dns.TypeDS) {
		r.refer(cut)
		return ""
	}
	// encloser is the closest name that exists; closer is one label longer.
	encloser, closer := name, ""
	for z.nodes[encloser] == nil {
		encloser, closer = lookup.Parent(encloser), encloser
	}
	source := name
	if closer != "" {
		source = "*." + encloser
		r.prove(closer)
	}
	n, exists := z.nodes[source]
	set := n[kind]
	if kind == dns.TypeANY && len(n) > 0 {
		set = n[slices.Min(slices.Collect(maps.Keys(n)))] // one set will do: RFC 8482
	}
	if alias := n[dns.TypeCNAME]; set == nil && alias != nil {
		set, next = alias, alias.records[0].(*dns.CNAME).Target
	}
	if set == nil {
		if !exists {
			r.Rcode = dns.RcodeNameError
		}
		r.Ns = append(r.with(nil, z.nodes[z.origin][dns.TypeSOA]), r.Ns...)
		if strings.HasPrefix(source, "*.") {
			r.prove(lookup.Parent(source))
		}
		r.prove(source)
		return ""
	}
	start := len(r.Answer)
	r.Answer = r.with(r.Answer, set)
	for i := start; closer != "" && i < len(r.Answer); i++ {
		r.Answer[i] = dns.Copy(r.Answer[i])
		r.Answer[i].Header().Name = asked
	}
	if kind == dns.TypeNS {
		r.addGlue(set)
	}
	return next
}

func (r *reply) refer(cut string) {
	n := r.zone.nodes[cut]
	r.Authoritative = len(r.Answer) > 0
	r.Ns = append(r.Ns, n[dns.TypeNS].records...)
	if n[dns.TypeDS] == nil {
		r.prove(cut)
	} else if r.dnssec {
		r.Ns = r.with(r.Ns, n[dns.TypeDS])
	}
	r.addGlue(n[dns.TypeNS])
}

func (r *reply) addGlue(servers *rrset) {
	for _, rr := range servers.records {
		if ns, ok := rr.(*dns.NS); ok {
			n := r.zone.nodes[strings.ToLower(ns.Ns)]
			r.Extra = r.with(r.with(r.Extra, n[dns.TypeA]), n[dns.TypeAAAA])
		}
	}
}

// prove adds the NSEC3 record that shows what name has, or that it is missing.
func (r *reply) prove(name string) {
	if !r.dnssec {
		return
	}
	if set := r.zone.proof(name); !slices.Contains(r.proved, set) {
		r.proved = append(r.proved, set)
		r.Ns = r.with(r.Ns, set)
	}
}

func (r *reply) with(section []dns.RR, set *rrset) []dns.RR {
	if set == nil {
		return section
	}
	section = append(section, set.records...)
	if r.dnssec {
		section = append(section, set.signatures...)
	}
	return section
}

func (zs *Zones) answer(query *dns.Msg) *dns.Msg {
	r := reply{Msg: new(dns.Msg).SetReply(query)}
	opt := query.IsEdns0()
	switch {
	case query.Opcode != dns.OpcodeQuery:
		r.Rcode = dns.RcodeNotImplemented
	case len(query.Question) != 1:
		r.Rcode = dns.RcodeFormatError
	case opt != nil && opt.Version() != 0:
		r.Rcode = dns.RcodeBadVers
	}
	if r.Rcode != dns.RcodeSuccess {
		return r.Msg
	}
	q := query.Question[0]
	z, err := zs.find(strings.ToLower(q.Name))
	// A zone's DS record is its parent's to serve.
	if z != nil && q.Qtype == dns.TypeDS && strings.EqualFold(q.Name, z.origin) {
		if above, _ := zs.find(lookup.Parent(z.origin)); above != nil {
			z = above
		}
	}
	switch {
	case err != nil:
		slog.Error("cannot load a zone", "name", q.Name, "error", err)
		r.Rcode = dns.RcodeServerFailure
	case z == nil || q.Qclass != dns.ClassINET:
		r.Rcode = dns.RcodeRefused
	default:
		r.zone, r.dnssec = z, opt != nil && opt.Do()
		r.resolve(q.Name, q.Qtype)
	}
	return r.Msg
}
