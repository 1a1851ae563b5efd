package zone

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"
)

const (
	// SignatureLife and ResignAfter leave a signature three weeks when it is renewed, so that a copy of the zone
	// stays valid through a long outage.
	SignatureLife = 28 * 24 * time.Hour
	ResignAfter   = 7 * 24 * time.Hour
	// ClockSkew lets validators whose clocks are behind accept a new signature.
	ClockSkew = time.Hour

	// NegativeTTL is how long a resolver may remember that something is missing, and KeyTTL a zone's keys.
	NegativeTTL = 60
	KeyTTL      = 3600
)

// Key signs both a zone's keys and its records.
type Key struct {
	private *ecdsa.PrivateKey
	Public  *dns.DNSKEY
}

// GenerateKey makes a key whose tag is not that of another, in the form that ParseKey reads.
func GenerateKey(origin string, otherTag uint16) ([]byte, error) {
	for {
		private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		raw, err := private.Bytes()
		if err != nil {
			return nil, err
		}
		k, err := ParseKey(origin, raw)
		if err != nil {
			return nil, err
		}
		// miekg/dns refuses to sign with key tag 0.
		if tag := k.Public.KeyTag(); tag != 0 && tag != otherTag {
			return raw, nil
		}
	}
}

// ParseKey reads the key of a zone.
func ParseKey(origin string, raw []byte) (Key, error) {
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
	if err != nil {
		return Key{}, fmt.Errorf("the DNSSEC key of %s: %w", origin, err)
	}
	point, err := private.PublicKey.Bytes()
	if err != nil {
		return Key{}, err
	}
	return Key{private, &dns.DNSKEY{
		Hdr: Header(origin, dns.TypeDNSKEY, KeyTTL), Flags: dns.ZONE | dns.SEP, Protocol: 3,
		Algorithm: dns.ECDSAP256SHA256, PublicKey: base64.StdEncoding.EncodeToString(point[1:]),
	}}, nil
}

// Header is that of a record of the class IN.
func Header(name string, kind uint16, ttl uint32) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

// Signer makes a zone's signatures.
type Signer struct {
	// Keys are the one that signs the zone and, during a rollover, the one that comes or goes.
	Keys []Key
	// Since is when the signatures' life begins, whenever they are made.
	Since time.Time
}

// keyTypes are signed by every key, so that a DS of either validates.
var keyTypes = []uint16{dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY}

// records are those that signing adds at a zone's origin, but for the SOA.
func (s Signer) records() []dns.RR {
	first := s.Keys[0].Public
	records := []dns.RR{
		first.ToCDNSKEY(), first.ToDS(dns.SHA256).ToCDS(),
		&dns.NSEC3PARAM{Hdr: Header(first.Hdr.Name, dns.TypeNSEC3PARAM, NegativeTTL), Hash: dns.SHA1},
	}
	for _, k := range s.Keys {
		records = append(records, k.Public)
	}
	return records
}

func isSigners(kind uint16) bool {
	return kind == dns.TypeSOA || kind == dns.TypeNSEC3PARAM || slices.Contains(keyTypes, kind)
}

// signatures returns those of a set, which are made only once.
func (s Signer) signatures(set *rrset) (packed, error) {
	if made := set.signatures.Load(); made != nil {
		return *made, nil
	}
	records, err := set.records.unpack(set.owner)
	if err != nil {
		return nil, err
	}
	keys := s.Keys[:1]
	if slices.Contains(keyTypes, set.kind) {
		keys = s.Keys
	}
	var made packed
	for _, k := range keys {
		sig := &dns.RRSIG{
			Hdr:       dns.RR_Header{Ttl: records[0].Header().Ttl},
			Algorithm: k.Public.Algorithm, KeyTag: k.Public.KeyTag(), SignerName: k.Public.Hdr.Name,
			Inception: uint32(s.Since.Add(-ClockSkew).Unix()), Expiration: uint32(s.Since.Add(SignatureLife).Unix()),
		}
		if err := sig.Sign(k.private, records); err != nil {
			return nil, fmt.Errorf("sign %s: %w", set.owner, err)
		}
		record, err := pack(set.owner, sig)
		if err != nil {
			return nil, err
		}
		made = append(made, record...)
	}
	set.signatures.CompareAndSwap(nil, &made)
	return *set.signatures.Load(), nil
}
