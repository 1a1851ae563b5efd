package store

import "sync"

// maxMemo bounds a Memo on a server that nothing changes for a long time.
const maxMemo = 1024

// Memo keeps the results of reads until the next commit, so it is never stale. Callers share a result, and must not
// change it.
type Memo[K comparable, V any] struct {
	mu sync.Mutex
	// state is the ID of the last transaction that the results have seen.
	state   int
	results map[K]V
}

// Get returns what read returns, which must depend only on the key and on tx.
func (m *Memo[K, V]) Get(tx *Tx, key K, read func() V) V {
	if tx.bolt.Writable() {
		return read()
	}
	state := tx.bolt.ID()
	m.mu.Lock()
	result, known := m.results[key]
	known = known && m.state == state
	m.mu.Unlock()
	if known {
		return result
	}
	result = read()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.results == nil || m.state < state || len(m.results) == maxMemo {
		m.state, m.results = max(m.state, state), map[K]V{}
	}
	if m.state == state && tx.err == nil {
		m.results[key] = result
	}
	return result
}
