package provider

import (
	"fmt"
	"slices"
	"strings"

	miekg "github.com/miekg/dns"

	"dodo/apps/builtin/dns"
	"dodo/store/util/errs"
)

// Types are those of the records that dodo writes. Every provider has them.
var Types = []string{"A", "AAAA", "CNAME", "MX", "TXT", "SRV", "CAA"}

// Record is one record at a provider.
type Record struct {
	// Name is whole, in lower case, and has no final dot.
	Name string `json:"name"`
	Type string `json:"type"`
	// Value is as in a zone file, but that of a TXT record has no quotes.
	Value string `json:"value"`
	TTL   uint32 `json:"ttl"`

	// id is the provider's, and proxied Cloudflare's orange cloud.
	id      string
	proxied bool
}

func (r Record) String() string { return r.Name + " " + r.Type + " " + r.Value }

// Same reports whether two records differ at most in their TTL.
func (r Record) Same(other Record) bool { return r.sameSet(other) && r.Value == other.Value }

func (r Record) sameSet(other Record) bool { return r.Name == other.Name && r.Type == other.Type }

// From returns a record of dodo's zone as a provider takes it, or why none does.
func From(rr dns.Record) (Record, error) {
	r := fromRR(rr)
	switch {
	case !slices.Contains(Types, r.Type):
		return r, errs.Invalid.Errorf("dodo writes only %s records", strings.Join(Types, ", "))
	case strings.Contains(r.Name+r.Value, `\`):
		// Each provider escapes in a way of its own.
		return r, errs.Invalid.Errorf("dodo writes only plain ASCII, with no quote or backslash")
	}
	return r, nil
}

func fromRR(rr dns.Record) Record {
	r := Record{Name: tidyName(rr.Header().Name), Type: dns.Type(rr), Value: dns.Value(rr), TTL: rr.Header().Ttl}
	switch rr := rr.(type) {
	case *miekg.TXT:
		r.Value = strings.Join(rr.Txt, "")
	case *miekg.CNAME, *miekg.MX, *miekg.SRV:
		r.Value = strings.ToLower(r.Value)
	}
	return r
}

func tidyName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// parse reads a record as a web API spells it. One that it cannot read stays as it is, since it is none of dodo's.
func parse(name, kind, data string, ttl uint32) Record {
	r := Record{Name: tidyName(name), Type: kind, Value: data, TTL: ttl}
	if !slices.Contains(Types, kind) || kind == "TXT" && !strings.HasPrefix(data, `"`) {
		return r
	}
	if rr, err := miekg.NewRR(". " + kind + " " + data); err == nil && rr != nil {
		r.Value = fromRR(rr).Value
	}
	return r
}

// data spells the value as a zone file does.
func (r Record) data() string {
	if r.Type != "TXT" {
		return r.Value
	}
	const maxString = 255
	var parts []string
	for part := range slices.Chunk([]byte(r.Value), maxString) {
		parts = append(parts, string(part))
	}
	return `"` + strings.Join(parts, `" "`) + `"`
}

func (r Record) rr() (dns.Record, error) {
	return miekg.NewRR(fmt.Sprintf("%s. %d %s %s", r.Name, r.TTL, r.Type, r.data()))
}

// hasPriority reports whether web APIs keep the first number of a type's value in a field of its own.
func hasPriority(kind string) bool { return kind == "MX" || kind == "SRV" }

// withoutDot returns a value as web APIs write one that ends in a name. The root keeps its dot.
func withoutDot(value string) string {
	if value == "." || strings.HasSuffix(value, " .") {
		return value
	}
	return strings.TrimSuffix(value, ".")
}
