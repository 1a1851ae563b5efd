package task

import (
	"context"
	"slices"
	"time"

	"dodo/provision/background"
)

// Follower learns which jobs of a scope have changed. It holds up nothing: one
// that is slow finds several changes merged into one.
type Follower struct {
	// C receives a value when Changed has something to return.
	C chan struct{}

	engine  *Engine
	scope   string
	changed []string
}

// FollowScope starts following a scope. The caller must Close the result.
func (e *Engine) FollowScope(scope string) *Follower {
	f := &Follower{C: make(chan struct{}, 1), engine: e, scope: scope}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.followers[scope] == nil {
		e.followers[scope] = map[*Follower]bool{}
	}
	e.followers[scope][f] = true
	return f
}

// Changed returns the IDs of the jobs that changed since the last call.
func (f *Follower) Changed() []string {
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	ids := f.changed
	f.changed = nil
	return ids
}

// Close stops following.
func (f *Follower) Close() {
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	delete(f.engine.followers[f.scope], f)
	if len(f.engine.followers[f.scope]) == 0 {
		delete(f.engine.followers, f.scope)
	}
}

func (e *Engine) notify(job *Job) {
	for f := range e.followers[job.Scope] {
		if !slices.Contains(f.changed, job.ID) {
			f.changed = append(f.changed, job.ID)
		}
		background.Notify(f.C)
	}
}

const largeTree = 20

// Follow calls show with the job now and after changes, until the job or ctx
// ends or show returns false. It returns the job as last shown.
func (e *Engine) Follow(ctx context.Context, id string, show func(Job) bool) (Job, error) {
	job, err := e.Get(id)
	if err != nil {
		return job, err
	}
	f := e.FollowScope(job.Scope)
	defer f.Close()
	for {
		job, err = e.Get(id)
		if err != nil {
			return job, err
		}
		if wantsMore := show(job); !wantsMore || job.State.Ended() {
			return job, nil
		}
		// A large tree changes often and costs much to show, so its changes are left to gather.
		if len(job.Tasks) > largeTree && !background.Sleep(ctx, 50*time.Millisecond) {
			return job, context.Cause(ctx)
		}
		for !slices.Contains(f.Changed(), job.ID) {
			select {
			case <-f.C:
			case <-ctx.Done():
				return job, context.Cause(ctx)
			}
		}
	}
}
