package certs

import (
	"fmt"
	"testing"
	"time"

	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestOnlyLetsEncryptHasALimitUnlessOneIsGiven(t *testing.T) {
	public := Directory("letsencrypt")
	for given, want := range map[[2]string]Limit{
		{"", public}: {50, week}, {"", Directory("letsencrypt-staging")}: {}, {"none", public}: {},
		{"500", public}: {500, week}, {"20/24h", "https://ca.test"}: {20, 24 * time.Hour},
	} {
		got, err := ParseLimit(given[0], given[1])
		expect.Must(t, err)
		expect.Equal(t, fmt.Sprint(given), got, want)
	}
	for _, typed := range []string{"0", "-1", "many", "5/week", "5/1ms", "5/9999h", "2000000"} {
		_, err := ParseLimit(typed, public)
		expect.Refused(t, err, errs.Invalid, "give 1 to 1000000 certificates")
	}
}

// The figures are those that Let's Encrypt publishes: one comes back every 202 minutes, or every 34 hours.
func TestTheLedgerCountsAsLetsEncryptDoes(t *testing.T) {
	ca, start := ACME{Store: openStore(t), Directory: "https://ca.test", Limit: Limit{50, week}}, time.Now()
	after := func(turn time.Time, unit time.Duration) int { return int(turn.Sub(start).Round(unit) / unit) }
	storetest.Update(t, ca.Store, func(tx *store.Tx) {
		for i := range 50 {
			expect.Equal(t, "left", ca.Ledger(tx, "example.co.uk", start).NewNames().Left(), 50-i)
			ca.RecordIssued(tx, ForDomain(fmt.Sprintf("e%d.dodo.example.co.uk", i)), false, start)
		}
		const first = "e0.dodo.example.co.uk"
		for range 6 {
			ca.RecordIssued(tx, ForDomain(first), false, start)
		}
		ledger := ca.Ledger(tx, first, start)
		expect.Equal(t, "minutes to the 51st", after(ledger.NewNames().Turn(0), time.Minute), 202)
		expect.Equal(t, "minutes to the 52nd", after(ledger.NewNames().Turn(1), time.Minute), 403)
		expect.Equal(t, "hours to the same names", after(ledger.SameNames(ForDomain(first)).Turn(0), time.Hour), 34)
		expect.Equal(t, "left of other names", ledger.SameNames(ForDomain("e1.dodo.example.co.uk")).Left(), 4)

		expect.Equal(t, "left a day later", ca.Ledger(tx, first, start.Add(24*time.Hour)).NewNames().Left(), 7)
		expect.Equal(t, "left for a neighbour", ca.Ledger(tx, "other.co.uk", start).NewNames().Left(), 50)
		other := ACME{Directory: "https://other.test", Limit: ca.Limit}
		expect.Equal(t, "left at another CA", other.Ledger(tx, first, start).NewNames().Left(), 50)

		expect.Equal(t, "a renewal", ca.Ledger(tx, first, start.AddDate(0, 0, 119)).IsRenewal(ForDomain(first)), true)
		ca.RecordIssued(tx, ForDomain(first), false, start.AddDate(0, 0, 121))
		if kept := issued.List(tx, ""); len(kept) != 1 || !kept[0].New {
			t.Errorf("after 121 days it keeps %v", kept)
		}
	})
}
