package dns

import (
	"strings"
	"testing"

	"dodo/store/util/expect"
)

func TestADelegationIsReachableIfOnlyItsDSIsMissing(t *testing.T) {
	records := func(lines ...string) []Record {
		list, err := FromLines(lines)
		expect.Must(t, err)
		return list
	}
	const ns, otherNS = "a.test. NS ns1.a.test.", "a.test. NS ns.example.net."
	const ds, otherDS = "a.test. DS 1 13 2 AA", "a.test. DS 2 13 2 BB"
	for _, c := range []struct {
		have      []Record
		reachable bool
		problem   string
	}{
		{records(ns, ds), true, ""},
		{records(ns), true, "missing: " + ds},
		{records(ds), false, "missing: " + ns},
		{records(ns, ds, otherNS), false, "wrong; remove it: " + otherNS},
		{records(ns, ds, otherDS), false,
			"stale DS, with which resolvers refuse the whole domain; remove it: " + otherDS},
	} {
		f := Findings{Reachable: true}
		// Two servers of the parent say the same.
		f.compare(records(ns, ds), c.have)
		f.compare(records(ns, ds), c.have)
		if f.Reachable != c.reachable || strings.Join(f.Problems, "\n") != c.problem {
			t.Errorf("%v gives %+v", c.have, f)
		}
	}
}
