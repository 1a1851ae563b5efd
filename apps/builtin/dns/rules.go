package dns

import (
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"dodo/store/util/errs"
)

// challengeLabel is where a CA looks for the proof that dodo holds a name.
const challengeLabel = "_acme-challenge."

// markLabel is where dodo looks for the proof that a resolver gets its answers.
var markLabel = regexp.MustCompile(`^_dodo-\d+\.$`)

var signersTypes = []uint16{
	dns.TypeSOA, dns.TypeRRSIG, dns.TypeNSEC, dns.TypeNSEC3, dns.TypeNSEC3PARAM,
	dns.TypeDNSKEY, dns.TypeCDS, dns.TypeCDNSKEY, dns.TypeZONEMD,
}

// Rules say where a user's records may be.
type Rules struct {
	Domains []string
	// Foreign are the other environments' domains inside those.
	Foreign DomainSet
}

// IsManaged reports whether a record is one that dodo makes itself, so that an
// import sets it aside.
func (r Rules) IsManaged(rr Record) bool {
	name, kind := rr.Header().Name, rr.Header().Rrtype
	origin := dns.Fqdn(ZoneOf(name, r.Domains))
	isMark := strings.HasPrefix(name, "_") && markLabel.MatchString(strings.TrimSuffix(name, origin))
	return isMark || slices.Contains(signersTypes, kind) ||
		name == origin && (kind == dns.TypeNS || kind == dns.TypeDS) ||
		name == "ns1."+origin || name == "ns2."+origin || name == challengeLabel+origin && kind != dns.TypeTXT
}

// Check finds the first record of a file that cannot be served.
func (r Rules) Check(f *File) error {
	kinds, targets, count := make(map[string][]uint16, len(f.entries)), map[string]string{}, 0
	for _, rr := range f.Records() {
		kinds[rr.Header().Name] = append(kinds[rr.Header().Name], rr.Header().Rrtype)
	}
	seen := make(map[string]bool, len(kinds))
	for _, e := range f.entries {
		if e.record == nil {
			continue
		}
		count++
		if count > maxRecords {
			return atLine(e.line, errs.Limit.Errorf("a zone may have %d records at most", maxRecords))
		}
		if err := r.checkRecord(e.record, kinds); err != nil {
			return atLine(e.line, err)
		}
		name := e.record.Header().Name
		if alias, ok := e.record.(*dns.CNAME); ok && targets[name] == "" {
			targets[name] = alias.Target
		}
		// The line to correct is the later of the two.
		if seen[name] && targets[name] != "" && !repeatsAlias(e.record, targets[name], kinds[name]) {
			err := errs.Invalid.Errorf("%s has a CNAME, which conflicts with any other record of that name", name).
				Hint("remove one of them")
			return atLine(e.line, err)
		}
		seen[name] = true
	}
	return nil
}

// repeatsAlias reports whether rr is a CNAME for target, at a name whose records are all of that kind.
func repeatsAlias(rr Record, target string, kinds []uint16) bool {
	hasOthers := slices.ContainsFunc(kinds, func(kind uint16) bool { return kind != dns.TypeCNAME })
	return Type(rr) == "CNAME" && Value(rr) == target && !hasOthers
}

func (r Rules) checkRecord(rr Record, kinds map[string][]uint16) error {
	name, kind := rr.Header().Name, rr.Header().Rrtype
	domain := ZoneOf(name, r.Domains)
	switch origin := dns.Fqdn(domain); {
	case domain == "":
		return errs.Invalid.Errorf("%s is outside the zone %s", name, strings.Join(r.Domains, " and ")).
			Hint("remove the record")
	case r.Foreign.Holds(name):
		return errs.Invalid.Errorf("%s belongs to another environment", name).Hint("choose another name")
	case r.IsManaged(rr):
		return errs.Invalid.Errorf("dodo makes the %s record of %s itself", Type(rr), name).
			Hint("remove it, or use `dns import`, which sets it aside")
	case isWithin(name, "p."+origin):
		return errs.Invalid.Errorf("%s is among the private names, which are dodo's", name).Hint("choose another name")
	case isWithin(name, "portal."+origin):
		return errs.Invalid.Errorf("%s is the portal's name, which is dodo's", name).Hint("choose another name")
	case kind == dns.TypeCNAME && name == origin:
		return errs.Invalid.Errorf("a CNAME at the domain itself conflicts with its other records").
			Hint("use A and AAAA")
	case kind == dns.TypeDS && !slices.Contains(kinds[name], dns.TypeNS):
		return errs.Invalid.Errorf("a DS record needs NS records at %s", name).Hint("add those first")
	case kind == dns.TypeNS && strings.HasPrefix(name, "*."),
		kind == dns.TypeDNAME, kind == dns.TypeOPT, kind >= dns.TypeTKEY && kind <= dns.TypeANY:
		return errs.Invalid.Errorf("dodo does not serve a %s record at %s", Type(rr), name).Hint("remove it")
	}
	return nil
}
