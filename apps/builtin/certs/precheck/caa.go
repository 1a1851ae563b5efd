package precheck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// criticalFlag has a CA refuse a name whose CAA tag it does not know.
const criticalFlag = 128

var knownTags = []string{"issue", "issuewild", "iodef", "issuemail", "issuevmc", "contactemail", "contactphone"}

// CA is who is to issue a certificate, and how it is to check the name.
type CA struct {
	// Identities are its names in CAA records. With none, nothing can be told.
	Identities []string
	Challenge  string
}

// CAA returns an error that names the record which forbids a CA to issue for a host, if one does.
func CAA(ctx context.Context, world *lookup.World, host string, ca CA) error {
	if len(ca.Identities) == 0 {
		return nil
	}
	// The closest name with any CAA record decides.
	for name := strings.TrimPrefix(host, "*."); strings.Contains(name, "."); _, name, _ = strings.Cut(name, ".") {
		// Some routers drop the question, which is no reason to hold an order back.
		answer, _ := world.Resolve(ctx, name, dns.TypeCAA)
		if set := lookup.OfType[*dns.CAA](&dns.Msg{Answer: answer.Records}, ""); len(set) > 0 {
			return ca.checkSet(set, store.IsWildcard(host))
		}
	}
	return nil
}

func (ca CA) checkSet(set []*dns.CAA, isWildcard bool) error {
	byTag := map[string][]*dns.CAA{}
	for _, rr := range set {
		tag := strings.ToLower(rr.Tag)
		if rr.Flag&criticalFlag != 0 && !slices.Contains(knownTags, tag) {
			return errs.Conflict.Errorf("the record %s forbids every CA", spellCAA(rr)).Hint("remove it")
		}
		byTag[tag] = append(byTag[tag], rr)
	}
	tag := "issue"
	if isWildcard && len(byTag["issuewild"]) > 0 {
		tag = "issuewild"
	}
	rules := byTag[tag]
	if len(rules) == 0 || slices.ContainsFunc(rules, ca.isAllowedBy) {
		return nil
	}
	return errs.Conflict.Errorf("the record %s does not allow the CA to issue by %s",
		spellCAA(rules[0]), strings.ToUpper(ca.Challenge)).
		Hint("add: %s CAA 0 %s %q", rules[0].Hdr.Name, tag, ca.Identities[0])
}

func (ca CA) isAllowedBy(rule *dns.CAA) bool {
	parts := strings.Split(strings.ToLower(strings.ReplaceAll(rule.Value, " ", "")), ";")
	for _, parameter := range parts[1:] {
		methods, limits := strings.CutPrefix(parameter, "validationmethods=")
		if limits && !slices.Contains(strings.Split(methods, ","), ca.Challenge) {
			return false
		}
	}
	return slices.Contains(ca.Identities, parts[0])
}

func spellCAA(rr *dns.CAA) string {
	return fmt.Sprintf("%s CAA %d %s %q", rr.Hdr.Name, rr.Flag, rr.Tag, text.Shorten(rr.Value, 100))
}
