package dns

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/miekg/dns"
	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Relative shortens a name that lies in a domain.
func Relative(name, domain string) string {
	domain = dns.Fqdn(domain)
	if name == domain {
		return "@"
	}
	return strings.TrimSuffix(name, "."+domain)
}

// Name reads a name as people type it: @, relative to the first domain, or whole.
func Name(typed string, domains []string) (string, error) {
	name, err := asciiName(typed)
	if err != nil {
		return "", err
	}
	name = strings.ToLower(name)
	if ZoneOf(name+".", domains) != "" {
		return name + ".", nil
	}
	return below(name, dns.Fqdn(domains[0])), nil
}

// below makes a name whole, as a zone file does.
func below(name, origin string) string {
	switch {
	case name == "@":
		return origin
	case dns.IsFqdn(name):
		return name
	}
	return name + "." + strings.TrimPrefix(origin, ".")
}

// ZoneOf returns the one of some domains that holds a name, or nothing.
func ZoneOf(name string, domains []string) string {
	for _, domain := range domains {
		if isWithin(name, dns.Fqdn(domain)) {
			return domain
		}
	}
	return ""
}

// isWithin is dns.IsSubDomain, which would take most of the time of a large file's check.
func isWithin(name, origin string) bool {
	for len(name) > len(origin) {
		name = lookup.Parent(name)
	}
	return strings.EqualFold(name, origin)
}

// DomainSet finds the domain of a name however many there are.
type DomainSet map[string]bool

// NewDomainSet takes domains with no final dot.
func NewDomainSet(domains []string) DomainSet {
	set := DomainSet{}
	for _, domain := range domains {
		set[dns.Fqdn(domain)] = true
	}
	return set
}

// Holds reports whether a name is one of the domains, or lies in one.
func (s DomainSet) Holds(name string) bool {
	for name = strings.ToLower(name); name != "" && len(s) > 0; name = lookup.Parent(name) {
		if s[name] {
			return true
		}
	}
	return false
}

var (
	international = idna.New(idna.MapForLookup(), idna.StrictDomainName(false))
	// Any other character must be escaped, as in the names of printers, and none may be a control character.
	nameForm = regexp.MustCompile(`^(@|([-\w*./+=]|\\[^\d]|\\(03[2-9]|0[4-9]\d|1[013-9]\d|12[^7\D]|2\d\d))+)$`)
)

// asciiName spells a name as DNS has it, and refuses what is none.
func asciiName(typed string) (string, error) {
	if err := checkPrintable(typed); err != nil {
		return "", err
	}
	bad := errs.Invalid.Errorf("%q is not a name", text.Shorten(typed, 80)).Hint("write it like www, *.dev or @")
	// GoDaddy writes _sip._tls.@, and Route 53 writes * in octal, which a zone file would read as 4.
	labels := strings.Split(strings.TrimSuffix(typed, ".@"), ".")
	if labels[0] == `\052` {
		labels[0] = "*"
	}
	for i, label := range labels {
		if !strings.ContainsFunc(label, func(r rune) bool { return r > unicode.MaxASCII }) {
			continue
		}
		ascii, err := international.ToASCII(label)
		if err != nil {
			return "", bad
		}
		labels[i] = ascii
	}
	name := strings.Join(labels, ".")
	if _, ok := dns.IsDomainName(name); !ok || !nameForm.MatchString(name) {
		return "", bad
	}
	return name, nil
}

// asciiTarget is asciiName for the name that a record leads to.
func asciiTarget(kind, typed string) (string, error) {
	if _, err := netip.ParseAddr(strings.TrimSuffix(typed, ".")); err == nil {
		return "", errs.Invalid.
			Errorf("%s is an address, and a record of type %s leads to a name", text.Shorten(typed, 50), kind).
			Hint("put the address in an A or AAAA record")
	}
	return asciiName(typed)
}

// lastLabel returns nothing for a name of one label.
func lastLabel(name string) string {
	if i := strings.LastIndex(name, "."); i >= 0 {
		return strings.ToLower(name[i+1:])
	}
	return ""
}

// mayBeWhole reports whether a name with no final dot ends in a top-level domain, as mx.example.net and api.dev do.
func mayBeWhole(name string) bool {
	last := lastLabel(name)
	if last == "" {
		return false
	}
	_, public := publicsuffix.PublicSuffix("example." + last)
	return public || lookup.IsReserved(last)
}

// mustBeWhole reports whether it ends in one that nobody uses as a label of their own.
func mustBeWhole(name string) bool {
	return slices.Contains([]string{"com", "net", "org"}, lastLabel(name))
}
