package dns

import (
	"strings"
	"time"

	"dodo/apps/builtin/dns/zone"
	"dodo/store"
)

// ages reads the stored zones without their records.
const ages = store.Table[struct {
	Signed time.Time
	Marked bool
}](table)

// Renew has every zone signed again whose signatures are due.
func (zs *Zones) Renew() error {
	var due []string
	err := zs.store.View(func(tx *store.Tx) error {
		for origin, stored := range ages.Scan(tx, "") {
			if zs.due(stored.Signed) || !stored.Marked {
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
	return age > zone.ResignAfter || age < -zone.ClockSkew
}

func (zs *Zones) renew(origin string) error {
	return zs.store.Update(func(tx *store.Tx) error {
		if stored, ok := table.Get(tx, origin); ok && (zs.due(stored.Signed) || !stored.Marked) {
			zs.signAnew(tx, origin, stored)
		}
		return nil
	})
}

// Expiries says when each domain's signatures end.
func (zs *Zones) Expiries(tx *store.Tx) map[string]time.Time {
	expiries := map[string]time.Time{}
	for origin, stored := range ages.Scan(tx, "") {
		expiries[strings.TrimSuffix(origin, ".")] = stored.Signed.Add(zone.SignatureLife)
	}
	return expiries
}

// ForceResign has every zone signed again before it is next served. After a restore,
// that gives it a serial above those that secondaries have seen since the backup.
func ForceResign(tx *store.Tx) {
	for _, origin := range table.Keys(tx, "") {
		overdue := time.Now().UTC().Add(-zone.ResignAfter - time.Second)
		table.Edit(tx, origin, func(stored *storedZone) { stored.Signed = overdue })
	}
}
