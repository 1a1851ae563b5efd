package zone

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// maxAliases bounds a chain of CNAMEs, which may be a loop.
const maxAliases = 8

// Question is what a client asks. DNSSEC means that it wants signatures and proofs.
type Question struct {
	Name   Name
	Type   uint16
	DNSSEC bool
}

// The parts of a packet's header that an answer sets.
const (
	// HeaderSize is also where the question's name stands.
	HeaderSize = 12

	flagsAt, rcodeAt, countsAt = 2, 3, 6
	authoritativeFlag          = 0x04
	pointerFlags               = 0xc000
)

// section counts in the order of a packet.
type section uint8

const (
	answer section = iota
	authority
	additional
)

// placed is a set in a reply. Its owner is not the set's own if that is a wildcard.
type placed struct {
	*rrset
	owner   Name
	section section
	signed  bool
}

// reply gathers the answer to one question.
type reply struct {
	Question
	zone          *Zone
	sets          []placed
	rcode         byte
	authoritative bool
	err           error
}

// AppendAnswer completes a packet that has only the header of a reply, and the question.
func (z *Zone) AppendAnswer(packet []byte, q Question) ([]byte, error) {
	r := reply{Question: q, zone: z, sets: make([]placed, 0, 4), authoritative: true}
	r.resolve()
	if r.err != nil {
		return nil, r.err
	}
	return r.appendTo(packet)
}

func (r *reply) resolve() {
	r.zone.mu.RLock()
	defer r.zone.mu.RUnlock()
	seen := make([]Name, 0, maxAliases)
	for name := r.Name; name != "" && len(seen) < maxAliases; name = r.lookUp(name) {
		if slices.Contains(seen, name) || !name.isWithin(r.zone.origin) {
			return
		}
		seen = append(seen, name)
	}
}

// lookUp answers for one name, and returns the next if that one is an alias.
func (r *reply) lookUp(name Name) (next Name) {
	z := r.zone
	if cut := z.cut(name); cut != "" && (cut != name || r.Type != dns.TypeDS) {
		r.refer(z.nodes[cut])
		return ""
	}
	// encloser is the closest name that exists; closer is one label longer.
	encloser, closer := name, Name("")
	for z.nodes[encloser] == nil {
		encloser, closer = encloser.Parent(), encloser
	}
	source := name
	if closer != "" {
		source = wildcardLabel + encloser
		r.prove(closer)
	}
	n := z.nodes[source]
	set := n.set(r.Type)
	if r.Type == dns.TypeANY && n != nil && len(n.sets) > 0 {
		set = n.sets[0] // one set will do: RFC 8482
	}
	if alias := n.set(dns.TypeCNAME); set == nil && alias != nil {
		set, next = alias, alias.targets()[0]
	}
	if set == nil {
		r.deny(source, n != nil)
		return ""
	}
	r.sets = append(r.sets, placed{set, name, answer, r.DNSSEC})
	if set.kind == dns.TypeNS {
		r.addGlue(set)
	}
	return next
}

// deny says that a name lacks the type, or does not exist.
func (r *reply) deny(name Name, exists bool) {
	if !exists {
		r.rcode = dns.RcodeNameError
	}
	soa := r.zone.nodes[r.zone.origin].set(dns.TypeSOA)
	r.sets = slices.Insert(r.sets, 0, placed{soa, soa.owner, authority, r.DNSSEC})
	if name.isWildcard() {
		r.prove(name.Parent())
	}
	r.prove(name)
}

func (r *reply) refer(cut *node) {
	r.authoritative = slices.ContainsFunc(r.sets, func(p placed) bool { return p.section == answer })
	r.add(authority, cut.set(dns.TypeNS))
	if cut.set(dns.TypeDS) == nil {
		r.prove(cut.name)
	} else if r.DNSSEC {
		r.add(authority, cut.set(dns.TypeDS))
	}
	r.addGlue(cut.set(dns.TypeNS))
}

func (r *reply) addGlue(servers *rrset) {
	for _, name := range servers.targets() {
		r.add(additional, r.zone.nodes[name].set(dns.TypeA))
		r.add(additional, r.zone.nodes[name].set(dns.TypeAAAA))
	}
}

func (r *reply) add(to section, set *rrset) {
	if set != nil {
		r.sets = append(r.sets, placed{set, set.owner, to, r.DNSSEC && r.zone.isSigned(set)})
	}
}

// prove adds the NSEC3 record that shows what name has, or that it is missing.
func (r *reply) prove(name Name) {
	if !r.DNSSEC {
		return
	}
	set, err := r.zone.proof(name)
	if err != nil {
		r.err = err
	} else if !slices.ContainsFunc(r.sets, func(p placed) bool { return p.rrset == set }) {
		r.sets = append(r.sets, placed{set, set.owner, authority, true})
	}
}

// appendTo may have to sign, so it holds no lock.
func (r *reply) appendTo(packet []byte) ([]byte, error) {
	if r.authoritative {
		packet[flagsAt] |= authoritativeFlag
	}
	packet[rcodeAt] |= r.rcode
	slices.SortStableFunc(r.sets, func(a, b placed) int { return int(a.section) - int(b.section) })
	for _, p := range r.sets {
		packet = r.appendRecords(packet, p, p.records)
		if !p.signed {
			continue
		}
		signatures, err := r.zone.signer.signatures(p.rrset)
		if err != nil {
			return nil, err
		}
		packet = r.appendRecords(packet, p, signatures)
	}
	return packet, nil
}

func (r *reply) appendRecords(packet []byte, p placed, records packed) []byte {
	// The owner ends as the question's name does, at least in the origin, and points there for that part.
	shared := p.owner
	for !strings.HasSuffix(string(r.Name), string(shared)) {
		shared = shared.Parent()
	}
	countAt := countsAt + 2*int(p.section)
	count := binary.BigEndian.Uint16(packet[countAt:])
	for record := range records.all() {
		packet = append(packet, p.owner[:len(p.owner)-len(shared)]...)
		packet = binary.BigEndian.AppendUint16(packet, pointerFlags|uint16(HeaderSize+len(r.Name)-len(shared)))
		packet = append(packet, record...)
		count++
	}
	binary.BigEndian.PutUint16(packet[countAt:], count)
	return packet
}
