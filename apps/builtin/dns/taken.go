package dns

import "dodo/apps/builtin/dns/lookup"

// use is a set of things that a name's records do.
type use uint8

const (
	forAddress use = 1 << iota
	forDelegation
)

var uses = map[string]use{"A": forAddress, "AAAA": forAddress, "CNAME": forAddress, "NS": forDelegation}

// takenNames are those of a zone that have a record, or a name below them, before dodo adds its websites' addresses.
type takenNames struct {
	origin string
	uses   map[string]use
}

func (t takenNames) add(name string, u use) {
	t.uses[name] |= u
	for len(name) > len(t.origin) {
		name = lookup.Parent(name)
		t.uses[name] |= 0
	}
}

func (t takenNames) has(name string) bool {
	_, ok := t.uses[name]
	return ok
}

func (t takenNames) hasAddress(name string) bool { return t.uses[name]&forAddress != 0 }

func (t takenNames) isDelegated(name string) bool {
	for ; len(name) > len(t.origin); name = lookup.Parent(name) {
		if t.uses[name]&forDelegation != 0 {
			return true
		}
	}
	return false
}

// hidesWildcard reports whether the zone's wildcard misses a name. Any record at or below a label takes that label,
// and all names under it, away from the wildcard.
func (t takenNames) hidesWildcard(name string) bool {
	for ; len(name) > len(t.origin); name = lookup.Parent(name) {
		if t.has(name) {
			return true
		}
	}
	return false
}
