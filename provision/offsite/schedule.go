package offsite

import (
	"context"
	"errors"
	"slices"
	"time"

	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/snapshots"
	"dodo/provision/task"
	"dodo/store"
)

const (
	// retryDelay follows a job that has failed. It doubles with each failure, up to the period.
	retryDelay = 15 * time.Minute
	// firstCheck is how soon a new target is verified, so that a fault in it shows early.
	firstCheck = 48 * time.Hour
	// longestSleep makes up for a clock that is set, or a machine that is suspended.
	longestSleep = 10 * time.Minute
)

// retryAt is when to try again after the failures in a record.
func retryAt(r snapshots.Record, delay, period time.Duration) time.Time {
	return r.Tried.Add(min(delay<<min(r.Failures-1, 10), period))
}

// nextBackup is at each multiple of the period, counted from midnight UTC, and sooner if the one that is due has not
// been taken. It is zero with no schedule.
func nextBackup(t snapshots.Target, r snapshots.Record, now time.Time) time.Time {
	if t.Every == 0 {
		return time.Time{}
	}
	due := now.Truncate(t.Every).UTC()
	switch following := due.Add(t.Every); {
	case r.Failures > 0 && !r.Tried.Before(due):
		return slices.MinFunc([]time.Time{following, retryAt(r, retryDelay, t.Every)}, time.Time.Compare)
	case !r.Good.Before(due) || t.Created.After(due):
		return following
	}
	return due
}

// nextCheck tries again only after a day, as each try reads all data.
func nextCheck(t snapshots.Target, r snapshots.Record) time.Time {
	switch {
	case t.VerifyEvery == 0:
		return time.Time{}
	case r.Failures > 0:
		return retryAt(r, 24*time.Hour, t.VerifyEvery)
	case r.Good.IsZero():
		return t.Created.Add(min(firstCheck, t.VerifyEvery))
	}
	return r.Tried.Add(t.VerifyEvery)
}

// KeepSchedule starts each target's backups and checks when they are due, until ctx ends.
func (s *Service) KeepSchedule(ctx context.Context) {
	s.started = time.Now()
	background.LogError(ctx, s.Store.View(func(tx *store.Tx) error {
		for _, t := range snapshots.Targets.Scan(tx, "") {
			s.schedule.Add(t.Ref)
		}
		return nil
	}))
	s.schedule.Run(ctx, func(ctx context.Context, ref snapshots.Ref) time.Duration {
		pause, err := s.runDue(ctx, ref)
		if errors.Is(err, snapshots.ErrTargetGone) {
			return 0
		}
		if background.LogError(ctx, err); err != nil {
			return longestSleep
		}
		return min(max(pause, time.Millisecond), longestSleep)
	})
}

// runDue returns the time until more is due.
func (s *Service) runDue(ctx context.Context, ref snapshots.Ref) (time.Duration, error) {
	t, err := ref.Load(s.Store)
	if err != nil {
		return 0, err
	}
	var env store.Env
	var state snapshots.State
	err = s.Store.View(func(tx *store.Tx) error {
		env, _ = store.Envs.Get(tx, t.Env)
		state = snapshots.StateOf(tx, t, t.Scope)
		return nil
	})
	if err != nil || env.State == store.EnvDeleting {
		return longestSleep, err
	}
	now := time.Now().UTC()
	kind, next := runStep, nextBackup(t, state.Backups, now)
	if check := nextCheck(t, state.Checks); next.IsZero() || !check.IsZero() && check.Before(next) {
		kind, next = verifyStep, check
	}
	switch {
	case next.IsZero():
		return longestSleep, nil
	case next.After(now):
		return next.Sub(now), nil
	case s.Engine.Claimed(claimOf(t, env)) || !s.isSettled():
		return time.Second, nil
	}
	// After a failure, only the apps that still lack one are backed up.
	since := now
	if kind == runStep {
		since = now.Truncate(t.Every)
	}
	var id string
	err = s.Store.Update(func(tx *store.Tx) error {
		req := request(tx, kind, env, "", since, t)
		id = s.Jobs.SubmitOwn(tx, req.Target, req.Tasks).ID
		return nil
	})
	if err != nil {
		return 0, err
	}
	job, err := s.Engine.Follow(ctx, id, func(task.Job) bool { return true })
	if job.State != task.Done {
		return time.Second, err
	}
	return 0, err
}

// isSettled is false for a while after a start that bootstraps a cluster, when every app's backup would fail.
func (s *Service) isSettled() bool {
	return !slices.ContainsFunc(s.Clusters.All(), func(c *clusters.Cluster) bool {
		return !c.IsReady() && c.Kube.Unreachable() == nil && time.Since(s.started) < retryDelay
	})
}
