package zone

import (
	"iter"

	"github.com/miekg/dns"
)

// Records yields the whole zone as it is now, its SOA first, and signs what nobody has asked for yet. An error is the
// last that it yields.
func (z *Zone) Records() iter.Seq2[dns.RR, error] {
	return func(yield func(dns.RR, error) bool) {
		sets, err := z.snapshot()
		if err != nil {
			yield(nil, err)
			return
		}
		for _, p := range sets {
			records, err := z.unpack(p)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, rr := range records {
				if !yield(rr, nil) {
					return
				}
			}
		}
	}
}

func (z *Zone) snapshot() ([]placed, error) {
	z.mu.RLock()
	defer z.mu.RUnlock()
	sets := []placed{{rrset: z.nodes[z.origin].set(dns.TypeSOA), owner: z.origin, signed: true}}
	for name, n := range z.nodes {
		for _, set := range n.sets {
			if !isSOA(set) {
				sets = append(sets, placed{rrset: set, owner: name, signed: z.isSigned(set)})
			}
		}
	}
	for i := range z.chain {
		set, err := z.nsec3At(i)
		if err != nil {
			return nil, err
		}
		sets = append(sets, placed{rrset: set, owner: set.owner, signed: true})
	}
	return sets, nil
}

func (z *Zone) unpack(p placed) ([]dns.RR, error) {
	records, err := p.records.unpack(p.owner)
	if err != nil || !p.signed {
		return records, err
	}
	made, err := z.signer.signatures(p.rrset)
	if err != nil {
		return nil, err
	}
	signatures, err := made.unpack(p.owner)
	return append(records, signatures...), err
}
