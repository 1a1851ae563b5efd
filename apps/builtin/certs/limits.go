package certs

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/publicsuffix"

	"dodo/store"
	"dodo/store/util/errs"
)

const (
	week = 7 * 24 * time.Hour
	// SameNamesLimit is how many certificates for one set of names a CA with a Limit gives in its period.
	SameNamesLimit = 5
	// For so long Let's Encrypt takes an order for names that it has certified as a renewal.
	renewalMemory = 120 * 24 * time.Hour

	maxLimitCount = 1_000_000
)

// Limit is how many certificates a CA gives in a period. As at Let's Encrypt, they may be taken at once, and come back
// one at a time. The zero value is no limit.
type Limit struct {
	Count  int
	Period time.Duration
}

// ParseLimit reads the limit on a registered domain's new certificates, as COUNT, COUNT/PERIOD or none. If nothing is
// typed, it is what is known of the CA.
func ParseLimit(typed, directory string) (Limit, error) {
	switch {
	case typed == "" && directory == Directory("letsencrypt"):
		return Limit{50, week}, nil
	case typed == "", typed == "none":
		return Limit{}, nil
	}
	number, length, _ := strings.Cut(typed, "/")
	count, countErr := strconv.Atoi(number)
	period, periodErr := time.ParseDuration(cmp.Or(length, week.String()))
	if countErr != nil || periodErr != nil || count < 1 || count > maxLimitCount ||
		period < time.Second || period > renewalMemory {
		return Limit{}, errs.Invalid.
			Errorf("give 1 to %d certificates, for a period of a second to 120 days, or none", maxLimitCount).
			Hint("write 50 for so many a week, or 20/24h")
	}
	return Limit{count, period}, nil
}

// Per names the period, as in "50 a week".
func (l Limit) Per() string {
	if l.Period == week {
		return "a week"
	}
	return "in " + l.Period.String()
}

// Interval is how long it takes for one certificate to come back.
func (l Limit) Interval() time.Duration { return l.Period / time.Duration(l.Count) }

// Registered returns the domain against which a CA counts a domain's certificates.
func Registered(domain string) string {
	domain = strings.TrimPrefix(domain, "*.")
	registered, _ := publicsuffix.EffectiveTLDPlusOne(domain) // a public suffix counts for itself
	return cmp.Or(registered, domain)
}

// issuance is a certificate that a public CA has given dodo. It outlives its environment, as the CA's count does.
type issuance struct {
	Names string    `json:"names"`
	At    time.Time `json:"at"`
	// New means that it was no renewal.
	New bool `json:"new,omitempty"`
}

const issued store.Table[issuance] = "issued" // by directory, registered domain and serial

func nameSet(subject Subject) string { return strings.Join(subject.Names(), " ") }

func (a ACME) issuedKey(domain string) string { return store.Key(a.Directory, Registered(domain), "") }

// RecordIssued counts a certificate, and forgets those that no longer matter.
func (a ACME) RecordIssued(tx *store.Tx, subject Subject, isRenewal bool, now time.Time) {
	issued.DeleteWhere(tx, "", func(old issuance) bool { return now.Sub(old.At) > renewalMemory })
	isRenewal = isRenewal || a.Ledger(tx, subject.Name, now).IsRenewal(subject)
	key := a.issuedKey(subject.Name) + store.Serial(issued.Next(tx))
	issued.Put(tx, key, issuance{nameSet(subject), now.UTC(), !isRenewal})
}

// Ledger is what a CA has given dodo for one registered domain.
type Ledger struct {
	limit Limit
	now   time.Time
	// fresh are the times of the new certificates, and byNames those of all, oldest first.
	fresh   []time.Time
	byNames map[string][]time.Time
}

// Ledger returns that of a domain's registered domain.
func (a ACME) Ledger(tx *store.Tx, domain string, now time.Time) Ledger {
	l := Ledger{limit: a.Limit, now: now, byNames: map[string][]time.Time{}}
	for _, one := range issued.Scan(tx, a.issuedKey(domain)) {
		if now.Sub(one.At) > renewalMemory || one.At.Sub(now) > time.Hour { // the clock was wrong
			continue
		}
		l.byNames[one.Names] = append(l.byNames[one.Names], one.At)
		if one.New {
			l.fresh = append(l.fresh, one.At)
		}
	}
	return l
}

// IsRenewal reports whether the CA knows a subject's names, so that they do not count against the registered domain.
func (l Ledger) IsRenewal(subject Subject) bool { return len(l.byNames[nameSet(subject)]) > 0 }

// NewNames is the allowance of the registered domain. There must be a limit.
func (l Ledger) NewNames() Allowance { return replay(l.limit, l.fresh, l.now) }

// SameNames is the allowance of one subject's names. There must be a limit.
func (l Ledger) SameNames(subject Subject) Allowance {
	return replay(Limit{SameNamesLimit, l.limit.Period}, l.byNames[nameSet(subject)], l.now)
}

// Allowance is how a Limit stands now.
type Allowance struct {
	Limit
	now time.Time
	// owed is how long it takes until all certificates are back.
	owed time.Duration
}

func replay(limit Limit, spent []time.Time, now time.Time) Allowance {
	var full time.Time
	for _, at := range spent {
		// A renewal that the CA advised is given even with none left, and then costs nothing.
		owed := max(full.Sub(at), 0) + limit.Interval()
		full = at.Add(min(owed, limit.Period))
	}
	return Allowance{limit, now, max(full.Sub(now), 0)}
}

// Left is how many certificates can be had at once.
func (a Allowance) Left() int { return max(a.Count-int((a.owed+a.Interval()-1)/a.Interval()), 0) }

// Turn is when a certificate can be had if some others are taken first. It is zero if that is now.
func (a Allowance) Turn(ahead int) time.Time {
	if wait := a.owed + time.Duration(ahead+1-a.Count)*a.Interval(); wait > 0 {
		return a.now.Add(wait).UTC()
	}
	return time.Time{}
}
