// Package sleep scales an idle app to zero, and wakes it for its next visitor. While it sleeps its routes lead to dodo,
// which holds each request until the app answers.
package sleep

import (
	"context"
	"net"
	"sync"
	"time"

	"dodo/provision/appspec"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	// wakeTimeout is how long a visitor waits. It allows for an image that must be pulled again.
	wakeTimeout = 5 * time.Minute
	// maxWaiting bounds the requests that are held for one app.
	maxWaiting = 1000
)

// Service has apps sleep and wake.
type Service struct {
	Store    *store.Store
	Engine   *task.Engine
	Jobs     *jobs.Service
	Clusters *clusters.Registry
	Loader   *appspec.Loader
	Releases *release.Steps

	// awake are the apps that may fall asleep.
	awake background.Rounds[appKey]
	// changed is sent when an app may have woken.
	changed background.Broadcast
	// submitting lets one of an app's visitors start its job.
	submitting background.Locks

	mu   sync.Mutex
	apps map[appKey]*activity
}

type appKey struct {
	target.EnvRef
	app string
}

func keyOf(ref target.AppRef) appKey { return appKey{ref.EnvRef, ref.App} }

func (k appKey) ref() target.AppRef {
	return target.AppRef{Ref: target.Ref{EnvRef: k.EnvRef}, App: k.app}
}

// activity is what dodo has seen of an app's visitors since its own start.
type activity struct {
	last time.Time
	// open counts the visits through dodo that go on, waiting those of them that are held, and visits all.
	open, waiting int
	visits        int64
	// requests is Traefik's count at the last look.
	requests int64
	// wakeJob is the latest. answers means that it has seen the app answer, though its routes may still be diverted.
	wakeJob string
	answers bool
	// problem says why it cannot fall asleep.
	problem string
}

func (s *Service) edit(key appKey, edit func(*activity)) activity {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.apps == nil {
		s.apps = map[appKey]*activity{}
	}
	if s.apps[key] == nil {
		s.apps[key] = &activity{last: time.Now()}
	}
	edit(s.apps[key])
	return *s.apps[key]
}

func (s *Service) activityOf(key appKey) activity {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.apps[key]; a != nil {
		return *a
	}
	return activity{last: time.Now()}
}

// Register says how the package's steps run.
func (s *Service) Register() {
	sleepStep.Handle(s.Engine, s.sleep)
	wakeStep.Handle(s.Engine, s.wake)
	s.Engine.OnEnd(s.jobEnded)
}

func (s *Service) jobEnded(tx *store.Tx, job task.Job) {
	tx.AfterCommit(s.changed.Send)
	for _, ref := range release.ChangedApps(job) {
		record, exists := store.Apps.Get(tx, ref.Key())
		tx.AfterCommit(func() {
			if record.Applied.SleepAfter != 0 {
				s.keepAwake(keyOf(ref))
			} else if !exists {
				s.forget(keyOf(ref))
			}
		})
	}
}

// keepAwake has an app's idle time start now.
func (s *Service) keepAwake(key appKey) {
	s.edit(key, func(a *activity) { a.last = time.Now() })
	s.awake.Add(key)
}

func (s *Service) forget(key appKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.apps[key]; a != nil && a.open == 0 {
		delete(s.apps, key)
	}
}

// Visits counts those of an app that have passed through dodo, as all to a private one do.
func (s *Service) Visits(ref target.AppRef) int64 { return s.activityOf(keyOf(ref)).visits }

// Problem says why an app cannot fall asleep, if it cannot.
func (s *Service) Problem(ref target.AppRef) string { return s.activityOf(keyOf(ref)).problem }

// Visit returns once an app is awake, and keeps it so until done is called.
func (s *Service) Visit(ctx context.Context, ref target.AppRef) (done func(), err error) {
	// It counts before the record is read, so a step that diverts the app either sees it or is seen by it.
	key := keyOf(ref)
	s.edit(key, func(a *activity) { a.open, a.visits = a.open+1, a.visits+1 })
	done = sync.OnceFunc(func() { s.edit(key, func(a *activity) { a.open, a.last = a.open-1, time.Now() }) })
	if err := s.awaitAwake(ctx, key); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

func (s *Service) isAwake(key appKey) (bool, error) {
	record, _, err := store.Apps.Read(s.Store, key.ref().Key())
	return !record.Diverted || s.activityOf(key).answers, err
}

func (s *Service) awaitAwake(ctx context.Context, key appKey) error {
	if isAwake, err := s.isAwake(key); isAwake || err != nil {
		return err
	}
	defer s.edit(key, func(a *activity) { a.waiting-- })
	if s.edit(key, func(a *activity) { a.waiting++ }).waiting > maxWaiting {
		return errs.Limit.Errorf("%s is waking up, and %d requests wait for it already", key.app, maxWaiting)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, wakeTimeout,
		errs.Unavailable.Errorf("%s has not woken up within %s", key.app, wakeTimeout))
	defer cancel()
	job, err := s.ensureWakeJob(ctx, key)
	for err == nil {
		changed, hasEnded := s.changed.NextOrAfter(time.Second), !s.Engine.IsUnfinished(job)
		isAwake, err := s.isAwake(key)
		switch {
		case isAwake || err != nil:
			return err
		case hasEnded:
			return errs.Unavailable.Errorf("%s has not woken up", key.app).
				Hint("see why with: ssh dodo job status %s", job)
		case !background.Await(ctx, changed):
			return context.Cause(ctx)
		}
	}
	return err
}

func (s *Service) ensureWakeJob(ctx context.Context, key appKey) (job string, err error) {
	unlock, err := s.submitting.Lock(ctx, key.ref().Key())
	if err != nil {
		return "", err
	}
	defer unlock()
	if job = s.activityOf(key).wakeJob; s.Engine.IsUnfinished(job) {
		return job, nil
	}
	if isAwake, err := s.isAwake(key); isAwake || err != nil {
		return job, err
	}
	job, err = s.submit(key, wakeTasks)
	s.edit(key, func(a *activity) { a.wakeJob = job })
	return job, err
}

func (s *Service) submit(key appKey, tasks func(target.Target, string) *task.Task) (job string, err error) {
	at, err := key.ref().Load(s.Store)
	if err != nil {
		return "", err
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		if _, err := at.Reload(tx); err != nil {
			return err
		}
		job = s.Jobs.SubmitOwn(tx, at, tasks(at, key.app)).ID
		return nil
	})
	return job, err
}

// Dial is Visit for as long as a connection to the app is open.
func (s *Service) Dial(ctx context.Context, ref target.AppRef, dial func() (net.Conn, error)) (net.Conn, error) {
	done, err := s.Visit(ctx, ref)
	if err != nil {
		return nil, err
	}
	conn, err := dial()
	if err != nil {
		done()
		return nil, err
	}
	return visitConn{conn, done}, nil
}

type visitConn struct {
	net.Conn
	done func()
}

func (c visitConn) Close() error {
	c.done()
	return c.Conn.Close()
}

// CloseWrite passes on the end of one direction, as both kinds of connection to a pod can.
func (c visitConn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }
