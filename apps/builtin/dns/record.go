package dns

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Type names a record's type.
func Type(rr Record) string { return dns.Type(rr.Header().Rrtype).String() }

// Value spells a record's data as a zone file does.
func Value(rr Record) string { return append(strings.SplitN(rr.String(), "\t", 5), "", "", "", "")[4] }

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

// NewRecord makes a record from a command's words. The value of a TXT record is
// plain text of any length, and a target with a dot in it is a whole name.
func NewRecord(name, domain, kind, value string, seconds uint32) (Record, error) {
	if err := CheckType(kind); err != nil {
		return nil, err
	}
	if strings.ContainsAny(value, "\r\n") {
		return nil, errs.Invalid.Errorf("the value must be on one line")
	}
	if err := checkPrintable(value); err != nil {
		return nil, err
	}
	d := draft{owner: name, ttl: fmt.Sprint(cmp.Or(seconds, ttl)), kind: strings.ToUpper(kind)}
	if first, hasText := textAt[d.kind]; hasText {
		value = quoteText(value, first)
	} else if strings.ContainsAny(value, ";()") {
		return nil, errs.Invalid.Errorf("the value may not hold ; or parentheses")
	}
	d.data = splitWords(value)
	if i, ok := d.find(targetAt); ok {
		target, err := asciiTarget(d.kind, d.data[i].text)
		if err != nil {
			return nil, err
		}
		if strings.Contains(target, ".") {
			target = dns.Fqdn(target)
		}
		d.data[i].text = target
	}
	rr, err := d.record(dns.Fqdn(domain))
	if err != nil {
		return nil, err
	}
	return rr, checkReadsBack(rr)
}

// fileLine writes a record as a zone file has it, under some spelling of its name.
func fileLine(name string, rr Record) string {
	return fmt.Sprintf("%s\t%s\tIN\t%s\t%s\n", name, SpellTTL(rr.Header().Ttl), Type(rr), Value(rr))
}

// checkReadsBack refuses a record that would be read as another, or not at all, once it has been written. The library
// drops the backslashes that it deems needless, for one, and reads those of a CAA value anew each time.
func checkReadsBack(rr Record) error {
	written := entry{text: fileLine(rr.Header().Name, rr), origin: "."}
	again, err := new(reader).asMeant(written, "")
	if err != nil || Spell(again) != Spell(rr) {
		return errs.Invalid.Errorf("%q would not be the same in a zone file", text.Shorten(Spell(rr), 80)).
			Hint("write it with no backslash, close each quote, and start no name with //")
	}
	return nil
}

// quoteText quotes what follows the first words of a value, unless it is in quotes.
func quoteText(value string, first int) string {
	parts := strings.SplitN(value, " ", first+1)
	free := parts[len(parts)-1]
	if len(parts) <= first || free == "" || quotedText.MatchString(free) {
		return value
	}
	parts[first] = quote(free) // the parser cuts it into strings of 255 bytes
	return strings.Join(parts, " ")
}

// Same reports whether two records differ at most in their TTL.
func Same(a, b Record) bool { return dns.IsDuplicate(a, b) }

// Spell writes a record on one line, as a registrar or a DNS host wants it.
func Spell(rr Record) string { return rr.Header().Name + " " + Type(rr) + " " + Value(rr) }
