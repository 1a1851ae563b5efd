// Package hosts looks after the host names that a domain's own records and certificate do not take care of: those
// outside an environment's domains, which need proof; those deep inside them; and all names of a domain whose DNS is
// elsewhere. It watches each name's DNS, and starts the jobs that serve it and that let it go.
package hosts

import (
	"context"
	"strings"
	"sync"
	"time"

	"dodo/provision/background"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/dnssync"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/relay"
	"dodo/provision/release"
	"dodo/provision/task"
	"dodo/store"
)

// No watch tells of a change at somebody's DNS host. These are the longest pauses between two looks at a name.
const (
	waitingPause = 5 * time.Minute
	workingPause = time.Hour

	// A tenant whose name servers are slow gets only some of the looks that run at once.
	maxLooks, maxLooksOfEnv = 64, 16
	// Reviews only read the store, so more of them would not be quicker.
	maxReviews = 2
)

// Service looks after the names.
type Service struct {
	Store        *store.Store
	Engine       *task.Engine
	Jobs         *jobs.Service
	Clusters     *clusters.Registry
	Domains      *domains.Service
	Certificates *certificates.Service
	Providers    *dnssync.Service
	Relay        *relay.Service
	Releases     *release.Steps

	// reviews are of environments, by name, and looks of single host names.
	reviews background.Rounds[string]
	looks   background.Rounds[hostKey]
	// lookSlots has those of all environments, and envSlots those of each by its name.
	lookSlots background.Slots
	envSlots  sync.Map
	// resting holds the names whose next look is far off, as they were in order at the last.
	resting sync.Map
	// pausedUntil holds, by claim, when a job that has failed may be started again.
	pausedUntil sync.Map
}

type hostKey struct{ env, name string }

// Register says how the package's steps run.
func (s *Service) Register() {
	s.lookSlots = make(background.Slots, maxLooks)
	routeStep.Handle(s.Engine, s.route)
	releaseStep.Handle(s.Engine, s.release)
	s.Engine.OnEnd(s.jobEnded)
	s.Domains.OnConnection(s.reconnected)
}

func (s *Service) reconnected(domain string) {
	_ = s.Store.View(func(tx *store.Tx) error { // each name has its next look in any case
		if env, ok := store.EnvOfDomain(tx, domain); ok {
			s.revisit(tx, env.Name)
		}
		return nil
	})
}

// revisit has an environment and all its names looked at soon.
func (s *Service) revisit(tx *store.Tx, env string) {
	s.reviews.Add(env)
	for _, key := range store.Hosts.Keys(tx, store.Key(env, "")) {
		s.looks.Add(hostKey{env, strings.TrimPrefix(key, store.Key(env, ""))})
	}
}

// Watch keeps all environments' names in order, until ctx ends.
func (s *Service) Watch(ctx context.Context) {
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		for _, env := range store.Envs.Keys(tx, "") {
			s.revisit(tx, env)
		}
		return nil
	}))
	var both sync.WaitGroup
	defer both.Wait()
	both.Go(func() { s.looks.Run(ctx, s.lookAgain) })
	s.reviews.RunAtMost(ctx, maxReviews, func(ctx context.Context, env string) time.Duration {
		pause, err := s.review(env)
		if err != nil {
			background.LogError(ctx, err)
			return waitingPause
		}
		return pause
	})
}

// lookAgain returns the pause before the next look.
func (s *Service) lookAgain(ctx context.Context, key hostKey) (pause time.Duration) {
	s.resting.Delete(key)
	background.LogError(ctx, s.look(ctx, key))
	_ = s.Store.View(func(tx *store.Tx) error { // with no store, there is nothing to look at
		env, _ := store.Envs.Get(tx, key.env)
		host, exists := store.Hosts.Get(tx, store.Key(key.env, key.name))
		switch {
		case !exists:
		case s.isUnconnected(tx, env, host):
			pause = background.Patience(host.Since, workingPause) // the domain's own watch ends that early
		case host.Problem != "" || !store.MayServe(tx, env, host.Name):
			pause = background.Patience(host.Since, waitingPause)
		default:
			pause = workingPause
			s.resting.Store(key, true)
		}
		return nil
	})
	return pause
}

// isUnconnected reports whether a name only waits for its domain to be connected.
func (s *Service) isUnconnected(tx *store.Tx, env store.Env, host store.Host) bool {
	domain := env.DomainOf(host.Name)
	return domain != "" && host.Reach == "" && s.Domains.Way(tx, domain) == domains.NotConnected
}

func (s *Service) load(key hostKey) (env store.Env, host store.Host, ok bool, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		env, _ = store.Envs.Get(tx, key.env)
		host, ok = store.Hosts.Get(tx, store.Key(key.env, key.name))
		return nil
	})
	return env, host, ok && !host.Leaving && env.State == store.EnvReady, err
}

// look has a name proved if it needs that, and then tried as the CA would.
func (s *Service) look(ctx context.Context, key hostKey) error {
	free, err := s.takeSlots(ctx, key.env)
	if err != nil {
		return err
	}
	defer free()
	env, host, ok, err := s.load(key)
	if !ok || err != nil {
		return err
	}
	domain := env.DomainOf(host.Name)
	if domain == "" && !host.Proved {
		if proved, err := s.prove(ctx, env, host); !proved || err != nil {
			return err
		}
	}
	isNew, err := s.Certificates.Examine(ctx, env, host.Name)
	if isNew && domain != "" {
		s.Domains.LookAt(domain) // a proxy in front shows only by its names
	}
	if host.Reach == store.ReachProxy {
		s.Certificates.LookForDue() // its grace may have ended
	}
	return err
}

func (s *Service) takeSlots(ctx context.Context, env string) (free func(), err error) {
	own, _ := s.envSlots.LoadOrStore(env, make(background.Slots, maxLooksOfEnv))
	freeOwn, err := own.(background.Slots).Take(ctx)
	if err != nil {
		return nil, err
	}
	freeShared, err := s.lookSlots.Take(ctx)
	if err != nil {
		freeOwn()
		return nil, err
	}
	return func() {
		freeShared()
		freeOwn()
	}, nil
}
