package usage

import (
	"context"
	"slices"
	"time"

	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/text"
)

const (
	// maxMeasuring is how many environments are measured at once, and measureTimeout how long one may take.
	maxMeasuring   = 4
	measureTimeout = 10 * time.Minute
)

// measuring is one try. Its other fields are set before done is closed.
type measuring struct {
	done  chan struct{}
	ended time.Time
	err   error
}

func (m *measuring) isOver() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

var noWait = background.After(0)

// Measure has an environment's volumes measured, unless that was done or tried within some time. The channel is closed
// at the end.
func (s *Service) Measure(env store.Env, life time.Duration) <-chan struct{} {
	c := s.Clusters.Get(env.Cluster)
	last, _, _ := store.Volumes.Read(s.Store, env.ID) // a store that fails is the caller's to report
	if c == nil || !c.IsUsable() || env.State != store.EnvReady || time.Since(last.Time) < life {
		return noWait
	}
	records, _ := target.ReadApps(s.Store, target.OfEnv(env))
	if len(last.Volumes) == 0 && !slices.ContainsFunc(records, store.App.IsStateful) {
		return noWait
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.measuring == nil {
		s.measuring, s.slots = map[string]*measuring{}, make(background.Slots, maxMeasuring)
	}
	if m := s.measuring[env.ID]; m != nil && (!m.isOver() || time.Since(m.ended) < life) {
		return m.done
	}
	m := &measuring{done: make(chan struct{})}
	s.measuring[env.ID] = m
	s.Background.Go(func() {
		defer close(m.done)
		m.err = s.measure(s.Background.Context(), c, env)
		m.ended = time.Now()
	})
	return m.done
}

func (s *Service) measure(ctx context.Context, c *clusters.Cluster, env store.Env) error {
	free, err := s.slots.Take(ctx)
	if err != nil {
		return err
	}
	defer free()
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	measured := store.Measurement{Time: time.Now().UTC()}
	err = c.Kube.Do(ctx, func(ctx context.Context) (err error) {
		measured.Volumes, err = c.Meter.Volumes(ctx, clusters.EnvNamespace(env), s.Clusters.ServerID)
		return err
	})
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		if _, err := target.OfEnv(env).Reload(tx); err != nil {
			return err
		}
		store.Volumes.Put(tx, env.ID, measured)
		return nil
	})
}

func (s *Service) whyNotMeasured(env store.Env) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch m := s.measuring[env.ID]; {
	case m == nil:
	case !m.isOver():
		return "its volumes are still being measured"
	case m.err != nil:
		return "its volumes cannot be measured: " + text.FirstLine(m.err.Error())
	}
	return ""
}
