package dns

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"dodo/apps/builtin/dns/zone"
	"dodo/store"
	"dodo/store/util/guard"
)

// served is a zone that somebody has asked about. A transaction only leaves its edits here, so it never waits for a
// zone that is being read or changed.
type served struct {
	// current is nil while there are edits. Zones.mu guards both.
	current *zone.Zone
	edits   []edit
	// asked keeps it in memory.
	asked atomic.Bool

	updating sync.Mutex
	zone     *zone.Zone
}

// edit takes a zone to a serial. No line that it leaves out has a name of those that it has.
type edit struct {
	serial        uint32
	before, after []string
}

// originFor returns that of the zone that answers a question, or nothing.
func (zs *Zones) originFor(q zone.Question) (origin zone.Name) {
	zs.mu.RLock()
	defer zs.mu.RUnlock()
	for name := q.Name; name != ""; name = name.Parent() {
		if _, found := zs.served[name]; !found {
			continue
		}
		origin = name
		// A zone's DS record is its parent's to serve.
		if name != q.Name || q.Type != dns.TypeDS {
			break
		}
	}
	return origin
}

// ready returns a zone if it can answer at once.
func (zs *Zones) ready(origin zone.Name) *zone.Zone {
	zs.mu.RLock()
	defer zs.mu.RUnlock()
	if s := zs.served[origin]; s != nil && s.current != nil && zs.usable(s.current) {
		s.asked.Store(true)
		return s.current
	}
	return nil
}

// usable keeps a renewal that fails from being tried at every question. The old zone is still the best there is.
func (zs *Zones) usable(z *zone.Zone) bool {
	return !zs.due(z.Signed()) || time.Since(time.Unix(0, zs.failed.Load())) < time.Second
}

// find returns a zone as the store has it now, or nil if there is none.
func (zs *Zones) find(origin zone.Name) (*zone.Zone, error) {
	if z := zs.ready(origin); z != nil {
		return z, nil
	}
	z, err := zs.update(origin)
	if z == nil || zs.usable(z) {
		return z, err
	}
	// Questions that come together share one renewal.
	zs.renewing.Lock()
	defer zs.renewing.Unlock()
	z, err = zs.update(origin)
	if z == nil || zs.usable(z) {
		return z, err
	}
	if err := zs.renew(origin.String()); err != nil {
		zs.failed.Store(time.Now().UnixNano())
	}
	return zs.update(origin)
}

// update loads a zone or gives it its edits.
func (zs *Zones) update(origin zone.Name) (z *zone.Zone, err error) {
	s := zs.subscribe(origin)
	if s == nil {
		return nil, nil
	}
	s.updating.Lock()
	defer s.updating.Unlock()
	if s.zone == nil {
		s.zone, err = zs.load(origin.String())
	}
	if s.zone == nil {
		zs.unload(origin)
		return nil, err
	}
	for edits := zs.takeEdits(s); len(edits) > 0; edits = zs.takeEdits(s) {
		if err := applyEdits(s.zone, edits); err != nil {
			s.zone = nil
			zs.unload(origin)
			return nil, err
		}
	}
	return s.zone, nil
}

// subscribe has a zone's edits kept from now on.
func (zs *Zones) subscribe(origin zone.Name) *served {
	zs.mu.Lock()
	defer zs.mu.Unlock()
	if s, exists := zs.served[origin]; exists && s == nil {
		zs.admit(origin)
	}
	return zs.served[origin]
}

// unload has a zone read from the store at its next question.
func (zs *Zones) unload(origin zone.Name) {
	zs.mu.Lock()
	defer zs.mu.Unlock()
	if _, exists := zs.served[origin]; exists {
		zs.served[origin] = nil
	}
}

// takeEdits lets the zone answer if there are none.
func (zs *Zones) takeEdits(s *served) (edits []edit) {
	zs.mu.Lock()
	defer zs.mu.Unlock()
	edits, s.edits = s.edits, nil
	if len(edits) == 0 {
		s.current = s.zone
	}
	return edits
}

// serve has a committed edit answered from the next question on.
func (zs *Zones) serve(origin zone.Name, e edit) {
	zs.mu.Lock()
	defer zs.mu.Unlock()
	s := zs.served[origin]
	if s == nil {
		zs.served[origin] = nil // the zone may be new
		return
	}
	s.current, s.edits = nil, append(s.edits, e)
	zs.updateSoon(origin)
}

// Preload spares the first question about a large zone the wait for it.
func (zs *Zones) Preload(domain string) { zs.updateSoon(nameOf(domain)) }

func (zs *Zones) updateSoon(origin zone.Name) {
	go func() {
		defer guard.Catch(new(error))
		_, _ = zs.update(origin) // the next question meets the same error
	}()
}

func (zs *Zones) load(origin string) (z *zone.Zone, err error) {
	var stored storedZone
	var keys []zone.Key
	var parts [][]string
	err = zs.store.View(func(tx *store.Tx) (err error) {
		var exists bool
		if stored, exists = table.Get(tx, origin); !exists {
			return nil
		}
		parts = delegations.List(tx, store.Key(origin, ""))
		keys, err = zoneKeys(tx, origin)
		return err
	})
	if err != nil || keys == nil {
		return nil, err
	}
	z, err = zone.New(zone.Signer{Keys: keys, Since: stored.Signed})
	if err != nil {
		return nil, err
	}
	for _, k := range keys {
		stored.Content = append(stored.Content, Mark(k.Public.ToDS(dns.SHA256)).String())
	}
	// One part at a time, so that only one is in the library's large types.
	for _, lines := range append(parts, stored.Content) {
		if err := (edit{serial: stored.Serial, after: lines}).apply(z); err != nil {
			return nil, err
		}
	}
	return z, nil
}

func applyEdits(z *zone.Zone, edits []edit) error {
	for _, e := range edits {
		if e.serial <= z.Serial() {
			continue // it was committed before the zone was read
		}
		if err := e.apply(z); err != nil {
			return err
		}
	}
	return nil
}

// apply parses only the lines of the names that have changed.
func (e edit) apply(z *zone.Zone) error {
	before, after := byOwner(e.before), byOwner(e.after)
	change := zone.Change{}
	for _, owners := range []map[string][]string{before, after} {
		for owner := range owners {
			if slices.Equal(before[owner], after[owner]) {
				continue
			}
			name, err := zone.ParseName(owner)
			if err != nil {
				return err
			}
			change[name], err = FromLines(after[owner])
			if err != nil {
				return err
			}
		}
	}
	return z.Apply(change, e.serial)
}

func byOwner(lines []string) map[string][]string {
	owners := make(map[string][]string, len(lines))
	for _, line := range lines {
		owner := OwnerOf(line)
		owners[owner] = append(owners[owner], line)
	}
	return owners
}
