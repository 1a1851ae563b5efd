// Package monitor finds the trouble that people are alerted to. It looks only at the server and at the environments
// that have a channel, so it costs the others nothing.
package monitor

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"dodo/provision/alerts"
	"dodo/provision/background"
	"dodo/provision/backup"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/offsite"
	"dodo/provision/task"
	"dodo/provision/usage"
	"dodo/store"
)

// DefaultDelay lets a pod restart, and a link flicker, with no alert.
const DefaultDelay = time.Minute

// Service watches.
type Service struct {
	Store        *store.Store
	Engine       *task.Engine
	Clusters     *clusters.Registry
	Alerts       *alerts.Service
	Certificates *certificates.Service
	Archives     *backup.Service
	Usage        *usage.Service
	// Delay is how long an app or a cluster is down before that counts. The other times are multiples of it.
	Delay time.Duration

	// scopes are those that have a channel.
	scopes background.Rounds[string]
	// downSince has a map[string]time.Time for each of them, by what is down.
	downSince sync.Map
}

// Register has a scope looked at when it gets a channel, and when one of its jobs ends.
func (s *Service) Register() {
	s.Alerts.OnChannel = s.scopes.Add
	s.Engine.OnEnd(func(tx *store.Tx, job task.Job) {
		if alerts.HasChannels(tx, job.Scope) {
			tx.AfterCommit(func() { s.scopes.Add(job.Scope) })
		}
	})
}

// Watch runs until ctx ends.
func (s *Service) Watch(ctx context.Context) {
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		for _, channel := range alerts.Channels(tx, "") {
			s.scopes.Add(channel.Scope)
		}
		return nil
	}))
	s.scopes.Run(ctx, s.look)
}

// review is one look at an environment, or at the server.
type review struct {
	*Service
	// env is the zero value for the server.
	env store.Env
	now time.Time
	// firing are the alerts that it has, and found those that it is to have, by what each is about.
	firing, found map[string]alerts.Alert
	// wasDown and isDown have the time since which each thing has been, at the last look and now.
	wasDown, isDown map[string]time.Time
}

// look returns the pause before the next.
func (s *Service) look(ctx context.Context, scope string) time.Duration {
	r := &review{Service: s, now: time.Now(), isDown: map[string]time.Time{}}
	if before, ok := s.downSince.LoadAndDelete(scope); ok {
		r.wasDown = before.(map[string]time.Time)
	}
	var channels []alerts.Channel
	err := s.Store.View(func(tx *store.Tx) error {
		channels, r.firing = alerts.Channels(tx, scope), alerts.Active(tx, scope)
		if len(channels) > 0 {
			r.env, _ = store.Envs.Get(tx, channels[0].Env)
			r.found = offsite.Troubles(tx, r.env, r.now)
		}
		return nil
	})
	if err == nil && (len(channels) == 0 || r.env.State == store.EnvDeleting) {
		return 0
	}
	if err == nil && scope == alerts.Server {
		err = r.checkServer(ctx)
	} else if err == nil {
		err = r.checkEnv(ctx)
	}
	// What a shutdown has cut short would look like the end of every alert.
	if err == nil && ctx.Err() == nil {
		err = s.Alerts.Set(scope, r.found)
	}
	background.LogError(ctx, err)
	s.downSince.Store(scope, r.isDown)
	return s.Delay / 2
}

func (r *review) raise(about string, alert alerts.Alert) {
	alert.Env = r.env.Name
	r.found[about] = alert
}

// raiseIfItLasts is raise for what often mends itself.
func (r *review) raiseIfItLasts(about string, alert alerts.Alert) {
	alert.Since = cmp.Or(r.wasDown[about], r.now)
	r.isDown[about] = alert.Since
	if r.isFiring(about) || r.now.Sub(alert.Since) >= r.Delay {
		r.raise(about, alert)
	}
}

func (r *review) isFiring(about string) bool {
	_, ok := r.firing[about]
	return ok
}

// keep leaves the alerts about something as they are, as it cannot be seen now. That may be the start of their keys.
func (r *review) keep(about string) {
	for key, alert := range r.firing {
		if strings.HasPrefix(key+"/", about+"/") {
			r.found[key] = alert
		}
	}
}

// isFull reports whether less than a tenth of a disk is free. An alert then lasts until that is clearly over.
func (r *review) isFull(about string, free, used int64) bool {
	percent := int64(10)
	if r.isFiring(about) {
		percent = 15
	}
	return free < (free+used)/100*percent
}
