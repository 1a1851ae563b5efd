package dns

import (
	"time"

	"dodo/apps/builtin/dns/lookup"
	"dodo/store"
)

// closest returns the zone that holds a lower-case name, which is nil unless it is in memory.
// With none, origin is empty.
func (zs *Zones) closest(name string) (z *zone, origin string) {
	zs.mu.RLock()
	defer zs.mu.RUnlock()
	for ; name != ""; name = lookup.Parent(name) {
		if z, found := zs.served[name]; found {
			return z, name
		}
	}
	return nil, ""
}

// usable keeps a renewal that fails from being tried at every question. The old zone is still the best there is.
func (zs *Zones) usable(z *zone) bool {
	return z != nil && (!z.stale && !zs.due(z.signed) || time.Since(time.Unix(0, zs.failed.Load())) < time.Second)
}

// isReady reports whether find would return at once.
func (zs *Zones) isReady(name string) bool {
	z, origin := zs.closest(name)
	return origin == "" || zs.usable(z)
}

// find returns the closest zone that holds a lower-case name, or nil.
func (zs *Zones) find(name string) (*zone, error) {
	z, origin := zs.closest(name)
	if origin == "" || zs.usable(z) {
		return z, nil
	}
	z, err := zs.load(origin)
	if z == nil || zs.usable(z) {
		return z, err
	}
	// Questions that come together share one renewal.
	zs.renewing.Lock()
	defer zs.renewing.Unlock()
	z, _ = zs.load(origin) // the last load reports an error
	if !zs.usable(z) {
		if err := zs.renew(origin); err != nil {
			zs.failed.Store(time.Now().UnixNano())
		}
	}
	return zs.load(origin)
}

func (zs *Zones) load(origin string) (z *zone, err error) {
	zs.mu.Lock()
	defer zs.mu.Unlock()
	if z, ok := zs.served[origin]; !ok || z != nil {
		return z, nil
	}
	err = zs.store.View(func(tx *store.Tx) error {
		stored, ok := table.Get(tx, origin)
		if !ok {
			return nil
		}
		records, err := unpack(stored.Wire)
		if err != nil {
			return err
		}
		z = newZone(origin, records)
		z.signed, z.stale = stored.Signed, stale.Has(tx, origin) || !stored.Marked
		zs.served[origin] = z
		return nil
	})
	return z, err
}
