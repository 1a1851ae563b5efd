package zone

import (
	"bytes"
	"crypto/sha1"
	"encoding/base32"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/miekg/dns"
)

// hash has no salt and no extra iterations, as RFC 9276 advises.
type hash [sha1.Size]byte

func hashOf(name Name) hash { return sha1.Sum(append(make([]byte, 0, MaxName), name...)) }

func (h hash) String() string { return base32.HexEncoding.EncodeToString(h[:]) }

// link is a node's place in the chain.
type link struct {
	hash hash
	// nsec3 is nil until somebody asks for it, and again once the node's types or the next link have changed.
	nsec3 atomic.Pointer[rrset]
}

// chain is the ring of NSEC3 records that proves what a zone lacks: all its names but glue, by their hashes.
type chain []*node

func (c chain) search(h hash) (int, bool) {
	return slices.BinarySearchFunc(c, &h, func(n *node, h *hash) int { return bytes.Compare(n.hash[:], h[:]) })
}

func (c chain) before(i int) int { return (i + len(c) - 1) % len(c) }

func (c *chain) add(n *node) {
	n.hash = hashOf(n.name)
	if i, found := c.search(n.hash); !found {
		*c = slices.Insert(*c, i, n)
		n.nsec3.Store(nil)
		(*c)[c.before(i)].nsec3.Store(nil)
	}
}

func (c *chain) remove(n *node) {
	if i, found := c.search(hashOf(n.name)); found {
		(*c)[c.before(i)].nsec3.Store(nil)
		*c = slices.Delete(*c, i, i+1)
	}
}

// proof returns the NSEC3 record that matches a name or, failing that, covers it.
func (z *Zone) proof(name Name) (*rrset, error) {
	i, found := z.chain.search(hashOf(name))
	if !found {
		i = z.chain.before(i)
	}
	return z.nsec3At(i)
}

func (z *Zone) nsec3At(i int) (*rrset, error) {
	n := z.chain[i]
	if made := n.nsec3.Load(); made != nil {
		return made, nil
	}
	var types []uint16
	for _, set := range n.sets {
		if z.isSigned(set) {
			types = append(types, set.kind, dns.TypeRRSIG)
		} else if set.kind == dns.TypeNS {
			types = append(types, set.kind)
		}
	}
	slices.Sort(types)
	label := strings.ToLower(n.hash.String())
	owner := Name(rune(len(label))) + Name(label) + z.origin
	made, err := newRRset(owner, &dns.NSEC3{
		Hdr: Header(owner.String(), dns.TypeNSEC3, NegativeTTL), Hash: dns.SHA1, HashLength: sha1.Size,
		NextDomain: z.chain[(i+1)%len(z.chain)].hash.String(), TypeBitMap: slices.Compact(types),
	})
	if err != nil {
		return nil, err
	}
	n.nsec3.CompareAndSwap(nil, made)
	return n.nsec3.Load(), nil
}
