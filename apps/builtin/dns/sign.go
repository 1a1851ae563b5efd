package dns

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	// Signatures are renewed with three weeks left, so that a copy of the zone
	// stays valid through a long outage.
	signatureLife = 28 * 24 * time.Hour
	resignAfter   = 7 * 24 * time.Hour
	// clockSkew lets validators whose clocks are behind accept a new signature.
	clockSkew = time.Hour

	// ttl is short, as a self-hoster's address may change.
	ttl         = 300
	negativeTTL = 60
	keyTTL      = 3600
)

// key signs both a zone's keys and its records.
type key struct {
	private *ecdsa.PrivateKey
	public  *dns.DNSKEY
}

// keyring is the key that signs a zone and, during a rollover, the one that comes or goes.
type keyring []key

// generateKey makes a key whose tag is not that of another.
func generateKey(origin string, otherTag uint16) ([]byte, error) {
	for {
		private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		raw, err := private.Bytes()
		if err != nil {
			return nil, err
		}
		k, err := parseKey(origin, raw)
		if err != nil {
			return nil, err
		}
		// miekg/dns refuses to sign with key tag 0.
		if tag := k.public.KeyTag(); tag != 0 && tag != otherTag {
			return raw, nil
		}
	}
}

func parseKey(origin string, raw []byte) (key, error) {
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
	if err != nil {
		return key{}, fmt.Errorf("the DNSSEC key of %s: %w", origin, err)
	}
	point, err := private.PublicKey.Bytes()
	if err != nil {
		return key{}, err
	}
	return key{private, &dns.DNSKEY{
		Hdr: header(origin, dns.TypeDNSKEY, keyTTL), Flags: dns.ZONE | dns.SEP, Protocol: 3,
		Algorithm: dns.ECDSAP256SHA256, PublicKey: base64.StdEncoding.EncodeToString(point[1:]),
	}}, nil
}

func header(name string, kind uint16, ttl uint32) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

// sign returns the whole zone: its SOA first, then content, keys, NSEC3 chain
// and signatures.
func (keys keyring) sign(origin string, content []dns.RR, serial uint32, now time.Time) ([]dns.RR, error) {
	k := keys[0]
	all := slices.Concat([]dns.RR{
		&dns.SOA{
			Hdr: header(origin, dns.TypeSOA, negativeTTL), Ns: "ns1." + origin, Mbox: "hostmaster." + origin,
			Serial: serial, Refresh: 3600, Retry: 600, Minttl: negativeTTL,
			Expire: uint32((signatureLife - resignAfter).Seconds()),
		},
		k.public, k.public.ToCDNSKEY(), k.public.ToDS(dns.SHA256).ToCDS(),
		&dns.NSEC3PARAM{Hdr: header(origin, dns.TypeNSEC3PARAM, negativeTTL), Hash: dns.SHA1},
	}, tidy(content))
	for _, other := range keys[1:] {
		all = append(all, other.public)
	}

	var sets [][]dns.RR
	bitmaps := map[string][]uint16{}
	z := newZone(origin, all)
	for name, n := range z.nodes {
		cut := z.cut(name)
		if cut != "" && cut != name {
			continue // glue belongs to the zone below
		}
		var types []uint16
		for kind, set := range n {
			if cut == "" || kind == dns.TypeDS {
				sets = append(sets, set.records)
				types = append(types, kind, dns.TypeRRSIG)
			} else if kind == dns.TypeNS {
				types = append(types, kind)
			}
		}
		slices.Sort(types)
		bitmaps[hashName(name)] = slices.Compact(types)
	}
	hashes := slices.Sorted(maps.Keys(bitmaps))
	for i, hash := range hashes {
		nsec3 := &dns.NSEC3{
			Hdr: header(strings.ToLower(hash)+"."+origin, dns.TypeNSEC3, negativeTTL), Hash: dns.SHA1,
			HashLength: 20, NextDomain: hashes[(i+1)%len(hashes)], TypeBitMap: bitmaps[hash],
		}
		all, sets = append(all, nsec3), append(sets, []dns.RR{nsec3})
	}
	signatures, err := keys.signSets(sets, now)
	return append(all, signatures...), err
}

// signSets has every key sign the keys, and what the parent may take for its DS, so that a DS of either validates.
func (keys keyring) signSets(sets [][]dns.RR, now time.Time) (signatures []dns.RR, err error) {
	for _, set := range sets {
		signers, first := keys[:1], set[0].Header()
		if slices.Contains([]uint16{dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY}, first.Rrtype) {
			signers = keys
		}
		for _, k := range signers {
			sig := &dns.RRSIG{
				Hdr:       dns.RR_Header{Ttl: first.Ttl},
				Algorithm: k.public.Algorithm, KeyTag: k.public.KeyTag(), SignerName: k.public.Hdr.Name,
				Inception: uint32(now.Add(-clockSkew).Unix()), Expiration: uint32(now.Add(signatureLife).Unix()),
			}
			if err := sig.Sign(k.private, set); err != nil {
				return nil, fmt.Errorf("sign %s: %w", first.Name, err)
			}
			signatures = append(signatures, sig)
		}
	}
	return signatures, nil
}

// Mark is the record by which dodo knows its own zone in a resolver's answer. It is of the type that a CA asks for.
func Mark(ds *DS) Record {
	name := fmt.Sprintf("_dodo-%d.%s", ds.KeyTag, ds.Hdr.Name)
	return &dns.TXT{Hdr: header(name, dns.TypeTXT, negativeTTL), Txt: []string{strings.ToLower(ds.Digest)}}
}
