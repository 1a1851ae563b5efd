package source

import (
	"sync"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
)

// Session is what the sources remember during one change. It holds the change's charts until that is committed, so
// that a dry run or a refusal writes nothing. The zero value works.
type Session struct {
	// ServerAdmin lifts the rule on private addresses.
	ServerAdmin bool

	mu     sync.Mutex
	slow   map[string]func() (*apps.Chart, error)
	staged map[string]grant
}

// once does slow work for a key once, and gives every caller its result.
func (s *Session) once(key string, work func() (*apps.Chart, error)) (*apps.Chart, error) {
	if s == nil {
		return work()
	}
	s.mu.Lock()
	if s.slow == nil {
		s.slow = map[string]func() (*apps.Chart, error){}
	}
	if s.slow[key] == nil {
		s.slow[key] = sync.OnceValues(work)
	}
	result := s.slow[key]
	s.mu.Unlock()
	return result()
}

// grant is a chart to be kept for a holder. One of the repository has no archive.
type grant struct {
	holder, digest string
	archive        []byte
}

func (g grant) write(to *store.Store) error {
	if g.archive != nil {
		if err := to.KeepChart(g.archive); err != nil {
			return err
		}
	}
	return to.GrantChart(g.holder, g.digest)
}

func (s *Session) stage(g grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.staged == nil {
		s.staged = map[string]grant{}
	}
	s.staged[g.digest] = g
}

func (s *Session) find(digest string) (grant, bool) {
	if s == nil {
		return grant{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	g, ok := s.staged[digest]
	return g, ok
}

// Keep writes the charts of a change that is going to be made.
func (s *Session) Keep(st *store.Store) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.staged {
		if err := g.write(st); err != nil {
			return err
		}
	}
	return nil
}

// NewBytes is what Keep would add to a target's share of the disk.
func (s *Session) NewBytes(st *store.Store, at target.Target) (size int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.staged {
		// A store that fails takes no change either.
		_, has, _ := store.ChartGrants.Read(st, store.Key(at.Scope(), g.digest))
		if g.holder == at.Scope() && !has {
			size += int64(len(g.archive))
		}
	}
	return size
}
