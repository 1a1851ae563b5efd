package dns

import (
	"strings"
	"time"

	"dodo/store"
)

// Renew signs again every zone whose signatures are due.
func (zs *Zones) Renew() error {
	var due []string
	err := zs.store.View(func(tx *store.Tx) error {
		for origin, stored := range table.Scan(tx, "") {
			if zs.due(stored.Signed) {
				due = append(due, origin)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, origin := range due {
		if err := zs.renew(origin); err != nil {
			return err
		}
	}
	return nil
}

// due also holds for signatures from the future, made while the clock was wrong.
func (zs *Zones) due(signed time.Time) bool {
	age := zs.now().Sub(signed)
	return age > resignAfter || age < -clockSkew
}

func (zs *Zones) renew(origin string) error {
	return zs.store.Update(func(tx *store.Tx) error {
		if publish := zs.gather.Load(); publish != nil && stale.Has(tx, origin) {
			if err := (*publish)(tx, strings.TrimSuffix(origin, ".")); err != nil {
				return err
			}
		}
		if stored, ok := table.Get(tx, origin); ok && (zs.due(stored.Signed) || !stored.Marked) {
			return zs.sign(tx, origin, stored)
		}
		return nil
	})
}

// Expiries says when each domain's signatures end.
func (zs *Zones) Expiries(tx *store.Tx) map[string]time.Time {
	expiries := map[string]time.Time{}
	for origin, stored := range store.Table[struct{ Signed time.Time }](table).Scan(tx, "") {
		expiries[strings.TrimSuffix(origin, ".")] = stored.Signed.Add(signatureLife)
	}
	return expiries
}

// ForceResign has every zone signed again before it is next served. After a restore,
// that gives it a serial above those that secondaries have seen since the backup.
func ForceResign(tx *store.Tx) {
	for _, origin := range table.Keys(tx, "") {
		overdue := time.Now().UTC().Add(-resignAfter - time.Second)
		table.Edit(tx, origin, func(stored *storedZone) { stored.Signed = overdue })
	}
}
