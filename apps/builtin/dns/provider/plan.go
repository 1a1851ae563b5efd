package provider

import (
	"slices"
	"strings"
)

// Plan is what brings a zone to the records that dodo wants, and touches only those that dodo has made.
type Plan struct {
	// Clear go before Add, as they are in its way. Remove go after it, so that no name is left without an address.
	Clear, Add, Remove []Record
	// Conflicts are wanted records that somebody else's rule out.
	Conflicts []Conflict
}

// Conflict is a record that dodo leaves out because of another.
type Conflict struct{ Wanted, Obstacle Record }

// NewPlan compares the wanted records with those that a zone has. made are those that dodo has put there.
func NewPlan(zone string, wanted, made, have []Record) (p Plan) {
	var obstacles, stale []Record
	for _, r := range have {
		was, now := slices.IndexFunc(made, r.Same), slices.IndexFunc(wanted, r.Same)
		switch {
		case was < 0 && now < 0:
			obstacles = append(obstacles, r)
		case was >= 0 && (now < 0 || wanted[now].TTL != made[was].TTL):
			stale = append(stale, r)
		}
	}
	for _, r := range wanted {
		if slices.ContainsFunc(have, r.Same) && !slices.ContainsFunc(stale, r.Same) {
			continue
		}
		if i := slices.IndexFunc(obstacles, func(other Record) bool { return rulesOut(zone, other, r) }); i >= 0 {
			p.Conflicts = append(p.Conflicts, Conflict{r, obstacles[i]})
			continue
		}
		p.Add = append(p.Add, r.joining(have, made))
	}
	for _, r := range stale {
		isInTheWay := func(added Record) bool { return r.Same(added) || aliasClash(r, added) }
		if slices.ContainsFunc(p.Add, isInTheWay) {
			p.Clear = append(p.Clear, r)
		} else {
			p.Remove = append(p.Remove, r)
		}
	}
	return p
}

// joining returns the record as it must be to join its set: with the proxy that the user has turned on there, and
// with the TTL of records that are not dodo's, which a name server would otherwise change.
func (r Record) joining(have, made []Record) Record {
	for _, other := range have {
		if r.sameSet(other) {
			r.proxied = r.proxied || other.proxied
			if !slices.ContainsFunc(made, other.Same) {
				r.TTL = other.TTL
			}
		}
	}
	return r
}

// rulesOut reports whether somebody else's record leaves no room for one of dodo's. Two addresses at one name would
// send half of the visitors astray.
func rulesOut(zone string, theirs, wanted Record) bool {
	if theirs.Type == "NS" && theirs.Name != zone {
		return strings.HasSuffix("."+wanted.Name, "."+theirs.Name)
	}
	return aliasClash(theirs, wanted) && theirs.Name != zone ||
		theirs.Name == wanted.Name && theirs.IsAddress() && wanted.IsAddress()
}

// aliasClash reports whether two records share a name, which a CNAME does with none. At a zone's own name, providers
// make an exception.
func aliasClash(a, b Record) bool {
	return a.Name == b.Name && (a.Type == "CNAME" || b.Type == "CNAME")
}

// IsAddress reports whether the record says where its name leads.
func (r Record) IsAddress() bool {
	return slices.Contains([]string{"A", "AAAA", "CNAME", "ALIAS"}, r.Type)
}
