// Package zone is one signed DNS zone in memory, and its answers. A change costs only the names that it touches,
// and each set of records is signed when it is first asked for.
package zone

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/miekg/dns"
)

// Zone is safe to change while it answers.
type Zone struct {
	origin Name
	signer Signer

	mu     sync.RWMutex
	serial uint32
	nodes  map[Name]*node
	chain  chain
}

// node is one name. One with no sets only has names below it.
type node struct {
	name     Name
	sets     []*rrset // by type
	children int
	link
}

// set returns nil if there is none of that type, also for a name that does not exist.
func (n *node) set(kind uint16) *rrset {
	if n == nil {
		return nil
	}
	for _, set := range n.sets {
		if set.kind == kind {
			return set
		}
	}
	return nil
}

// Change gives some names all their records. A name that has none is removed.
type Change map[Name][]dns.RR

// New returns a zone that has only what signing adds. Its origin is that of the signer's keys.
func New(signer Signer) (*Zone, error) {
	origin, err := ParseName(signer.Keys[0].Public.Hdr.Name)
	if err != nil {
		return nil, err
	}
	sets, err := newRRsets(origin, signer.records())
	if err != nil {
		return nil, err
	}
	apex := &node{name: origin, sets: sets}
	z := &Zone{origin: origin, signer: signer, nodes: map[Name]*node{origin: apex}}
	z.chain.add(apex)
	return z, z.Apply(nil, 0)
}

// Origin is the zone's own name.
func (z *Zone) Origin() Name { return z.origin }

// Signed is when the life of its signatures began.
func (z *Zone) Signed() time.Time { return z.signer.Since }

// Serial is that of the last change.
func (z *Zone) Serial() uint32 {
	z.mu.RLock()
	defer z.mu.RUnlock()
	return z.serial
}

// Apply makes a change, whole or not at all. It leaves out names that lie outside the zone.
func (z *Zone) Apply(change Change, serial uint32) error {
	origin := z.origin.String()
	soa, err := newRRset(z.origin, &dns.SOA{
		Hdr: Header(origin, dns.TypeSOA, NegativeTTL), Ns: "ns1." + origin, Mbox: "hostmaster." + origin,
		Serial: serial, Refresh: 3600, Retry: 600, Minttl: NegativeTTL,
		Expire: uint32((SignatureLife - ResignAfter).Seconds()),
	})
	if err != nil {
		return err
	}
	sets := map[Name][]*rrset{}
	for name, records := range change {
		if name.isWithin(z.origin) {
			sets[name], err = newRRsets(name, records)
			if err != nil {
				return err
			}
		}
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	for _, name := range inOrder(sets) {
		z.replace(name, sets[name])
	}
	apex := z.nodes[z.origin]
	apex.sets = sortedByType(append(slices.DeleteFunc(apex.sets, isSOA), soa))
	z.serial = serial
	return nil
}

func isSOA(set *rrset) bool { return set.kind == dns.TypeSOA }

func sortedByType(sets []*rrset) []*rrset {
	slices.SortFunc(sets, func(a, b *rrset) int { return cmp.Compare(a.kind, b.kind) })
	return sets
}

func newRRsets(name Name, records []dns.RR) (sets []*rrset, err error) {
	byType := map[uint16][]dns.RR{}
	for _, rr := range records {
		byType[rr.Header().Rrtype] = append(byType[rr.Header().Rrtype], rr)
	}
	for _, alike := range byType {
		set, err := newRRset(name, alike...)
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	return sortedByType(sets), nil
}

// inOrder removes names from the bottom up, and then sets the others from the top down. A delegation thus comes before
// its glue and goes after it, and no other name has to leave the chain or join it.
func inOrder(sets map[Name][]*rrset) []Name {
	rank := func(name Name) int {
		if len(sets[name]) == 0 {
			return -len(name)
		}
		return len(name)
	}
	return slices.SortedFunc(maps.Keys(sets), func(a, b Name) int { return rank(a) - rank(b) })
}

// replace keeps the sets that stay the same, and so their signatures.
func (z *Zone) replace(name Name, sets []*rrset) {
	n := z.ensure(name)
	for i, set := range sets {
		if old := n.set(set.kind); old != nil && bytes.Equal(old.records, set.records) {
			sets[i] = old
		}
	}
	if name == z.origin {
		for _, old := range n.sets {
			if isSigners(old.kind) {
				sets = sortedByType(append(sets, old))
			}
		}
	}
	wasCut := z.cut(name) == name
	n.sets = sets
	n.nsec3.Store(nil)
	if n.children > 0 && wasCut != (z.cut(name) == name) {
		z.relinkBelow(name)
	}
	for len(n.sets) == 0 && n.children == 0 {
		z.chain.remove(n)
		delete(z.nodes, n.name)
		n = z.nodes[n.name.Parent()]
		n.children--
	}
}

// ensure returns a name's node, which it makes if need be, as it does those above.
func (z *Zone) ensure(name Name) *node {
	if n := z.nodes[name]; n != nil {
		return n
	}
	z.ensure(name.Parent()).children++
	n := &node{name: name}
	z.nodes[name] = n
	if !z.isGlue(name) {
		z.chain.add(n)
	}
	return n
}

// relinkBelow follows a delegation that has come or gone above other names.
func (z *Zone) relinkBelow(cut Name) {
	for name, n := range z.nodes {
		switch {
		case !name.isWithin(cut):
		case z.isGlue(name):
			z.chain.remove(n)
		default:
			z.chain.add(n)
		}
	}
}

// cut returns the highest name at or above name that the zone delegates.
func (z *Zone) cut(name Name) (cut Name) {
	for ; len(name) > len(z.origin); name = name.Parent() {
		if z.nodes[name].set(dns.TypeNS) != nil {
			cut = name
		}
	}
	return cut
}

// isGlue reports whether a name belongs to a zone below.
func (z *Zone) isGlue(name Name) bool { return len(name) > len(z.origin) && z.cut(name.Parent()) != "" }

// isSigned reports whether a set is the zone's own to vouch for.
func (z *Zone) isSigned(set *rrset) bool {
	cut := z.cut(set.owner)
	return cut == "" || cut == set.owner && set.kind == dns.TypeDS
}
