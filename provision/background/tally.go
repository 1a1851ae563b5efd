package background

import "sync"

// Tally counts what each holder has open. The zero value works.
type Tally struct {
	mu   sync.Mutex
	open map[string]int
}

// Take counts one more until release, unless the holder is at the limit.
func (t *Tally) Take(holder string, limit int) (release func(), ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open[holder] >= limit {
		return nil, false
	}
	if t.open == nil {
		t.open = map[string]int{}
	}
	t.open[holder]++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.open[holder]--
		if t.open[holder] == 0 {
			delete(t.open, holder)
		}
	}, true
}
