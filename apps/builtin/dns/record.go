package dns

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"
	"golang.org/x/net/idna"

	"dodo/store/text"
)

// Type names a record's type.
func Type(rr Record) string { return dns.Type(rr.Header().Rrtype).String() }

// Value spells a record's data as a zone file does.
func Value(rr Record) string { return append(strings.SplitN(rr.String(), "\t", 5), "", "", "", "")[4] }

// Relative shortens a name that lies in a domain.
func Relative(name, domain string) string {
	if domain = dns.Fqdn(domain); name == domain {
		return "@"
	}
	return strings.TrimSuffix(name, "."+domain)
}

// Name reads a name as people type it: @, relative to the first domain, or whole.
func Name(typed string, domains []string) (string, error) {
	name, err := idna.Punycode.ToASCII(strings.ToLower(typed))
	if _, ok := dns.IsDomainName(name); err != nil || !ok || strings.ContainsAny(name, " \t\r\n;()\"$\\") {
		return "", fmt.Errorf("%q is not a name; write it like www, *.dev or @", text.Shorten(typed, 80))
	}
	if name == "@" {
		return dns.Fqdn(domains[0]), nil
	}
	if dns.IsFqdn(name) || ZoneOf(name+".", domains) != "" {
		return dns.Fqdn(name), nil
	}
	return name + "." + dns.Fqdn(domains[0]), nil
}

// ZoneOf returns the one of some domains that holds a name, or nothing.
func ZoneOf(name string, domains []string) string {
	for _, domain := range domains {
		if dns.IsSubDomain(dns.Fqdn(domain), name) {
			return domain
		}
	}
	return ""
}

func quote(s string) string {
	var b strings.Builder
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			fmt.Fprintf(&b, `\%03d`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return `"` + b.String() + `"`
}

var like = map[string]string{
	"A": ", like 192.0.2.5", "AAAA": ", like 2001:db8::5", "CNAME": ", like www.example.org", "MX": ", like 10 mail.example.org",
	"NS": ", like ns.example.org", "SRV": ", like 10 5 5060 sip.example.org", "CAA": ", like 0 issue letsencrypt.org",
}

// NewRecord makes a record from a command's words. The value of a TXT record is
// plain text of any length, and a target with a dot in it is a whole name.
func NewRecord(name, domain, kind, value string, seconds uint32) (Record, error) {
	kind = strings.ToUpper(kind)
	if dns.StringToType[kind] == 0 {
		return nil, fmt.Errorf("there is no record type %q; use one such as A, AAAA, CNAME, MX, TXT, SRV or CAA", text.Shorten(kind, 20))
	}
	if words := strings.SplitN(value, " ", 3); kind == "CAA" && len(words) == 3 && !strings.HasPrefix(words[2], `"`) {
		value = words[0] + " " + words[1] + " " + quote(words[2])
	} else if kind == "TXT" && (len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"') {
		var parts []string
		for chunk := range slices.Chunk([]byte(value), 255) {
			parts = append(parts, quote(string(chunk)))
		}
		value = strings.Join(parts, " ")
	} else if kind != "TXT" && kind != "CAA" && strings.ContainsAny(value, ";()") {
		return nil, errors.New("the value may not hold ; or parentheses")
	}
	if strings.ContainsAny(value, "\r\n") {
		return nil, errors.New("the value must be on one line")
	}
	origin := dns.Fqdn(domain)
	rr, err := parseOne(fmt.Sprintf("%s %d IN %s %s", name, cmp.Or(seconds, ttl), kind, value), origin)
	if err != nil {
		return nil, fmt.Errorf("%q is not a value for a record of type %s; write it as in a zone file%s", text.Shorten(value, 80), kind, like[kind])
	}
	if target := targetOf(rr); target != nil && !strings.Contains(strings.ToLower(value), strings.ToLower(*target)) {
		if typed := strings.TrimSuffix(*target, "."+origin); typed != *target && strings.Contains(typed, ".") {
			*target = typed + "."
		}
	}
	return rr, nil
}

func targetOf(rr Record) *string {
	switch rr := rr.(type) {
	case *dns.CNAME:
		return &rr.Target
	case *dns.MX:
		return &rr.Mx
	case *dns.NS:
		return &rr.Ns
	case *dns.SRV:
		return &rr.Target
	case *dns.PTR:
		return &rr.Ptr
	case *dns.HTTPS:
		return &rr.Target
	case *dns.SVCB:
		return &rr.Target
	}
	return nil
}

// Same reports whether two records differ at most in their TTL.
func Same(a, b Record) bool { return dns.IsDuplicate(a, b) }

func pack(records []dns.RR) (wire []byte, err error) {
	for _, rr := range records {
		buf := make([]byte, dns.Len(rr)+1)
		n, err := dns.PackRR(rr, buf, 0, nil, false)
		if err != nil {
			return nil, fmt.Errorf("record %s: %w", rr.Header().Name, err)
		}
		wire = append(wire, buf[:n]...)
	}
	return wire, nil
}

func unpack(wire []byte) (records []dns.RR, err error) {
	for offset := 0; offset < len(wire); {
		var rr dns.RR
		if rr, offset, err = dns.UnpackRR(wire, offset); err != nil {
			return nil, err
		}
		records = append(records, rr)
	}
	return records, nil
}
