package dns

import "dodo/apps/builtin/dns/zone"

// maxLoaded is how many zones stay in memory. Any other is loaded and signed again at its next question.
const maxLoaded = 1000

// loadedZone is a place in the queue for eviction. It is void once its name has another entry in Zones.served, or none.
type loadedZone struct {
	origin zone.Name
	*served
}

// admit counts a zone as loaded, and evicts the oldest that nobody has asked about since its last turn. The caller
// holds Zones.mu.
func (zs *Zones) admit(origin zone.Name) {
	for len(zs.loaded) >= zs.maxLoaded {
		oldest := zs.loaded[0]
		zs.loaded[0], zs.loaded = loadedZone{}, zs.loaded[1:]
		switch {
		case zs.served[oldest.origin] != oldest.served:
		case oldest.asked.Swap(false):
			zs.loaded = append(zs.loaded, oldest)
		default:
			zs.served[oldest.origin] = nil
		}
	}
	zs.served[origin] = new(served)
	zs.loaded = append(zs.loaded, loadedZone{origin, zs.served[origin]})
}
