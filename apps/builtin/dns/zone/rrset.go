package zone

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/miekg/dns"
)

// fixedSize is that of a record's type, class, TTL and length, which stand between its name and its value.
const fixedSize = 10

// packed are records as a packet has them, each without its name.
type packed []byte

func (p packed) all() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := p; len(rest) > 0; {
			size := fixedSize + int(binary.BigEndian.Uint16(rest[fixedSize-2:]))
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func (p packed) unpack(owner Name) (records []dns.RR, err error) {
	for record := range p.all() {
		rr, _, err := dns.UnpackRR(append([]byte(owner), record...), 0)
		if err != nil {
			return nil, fmt.Errorf("a record of %s: %w", owner, err)
		}
		records = append(records, rr)
	}
	return records, nil
}

func pack(owner Name, rr dns.RR) (packed, error) {
	wire := make([]byte, dns.Len(rr)+1)
	n, err := dns.PackRR(rr, wire, 0, nil, false)
	if err != nil {
		return nil, fmt.Errorf("a record of %s: %w", owner, err)
	}
	return wire[len(owner):n], nil
}

// rrset is the records of one name and type. They never change.
type rrset struct {
	owner   Name
	kind    uint16
	records packed
	// signatures are nil until somebody asks for them.
	signatures atomic.Pointer[packed]
}

// newRRset drops repeated records, and gives all the lowest TTL, as one signature covers them.
func newRRset(owner Name, records ...dns.RR) (*rrset, error) {
	set := &rrset{owner: owner, kind: records[0].Header().Rrtype}
	ttl := records[0].Header().Ttl
	alike := map[string][]dns.RR{}
	for _, rr := range records {
		ttl = min(ttl, rr.Header().Ttl)
		record, err := pack(owner, rr)
		if err != nil {
			return nil, err
		}
		value := lower(record[fixedSize:])
		if !slices.ContainsFunc(alike[value], func(other dns.RR) bool { return dns.IsDuplicate(other, rr) }) {
			alike[value], set.records = append(alike[value], rr), append(set.records, record...)
		}
	}
	for record := range set.records.all() {
		binary.BigEndian.PutUint32(record[4:], ttl)
	}
	return set, nil
}

// targets are the names that a set of NS or CNAME records leads to.
func (s *rrset) targets() (names []Name) {
	for record := range s.records.all() {
		names = append(names, NameOf(record[fixedSize:]))
	}
	return names
}
