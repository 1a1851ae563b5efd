package task

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"dodo/provision/background"
	"dodo/store"
	"dodo/store/util/guard"
)

// roomDelay is the pause of a step that has found the disk full.
const roomDelay = 3 * time.Second

// Run is a step's handle on its own attempt.
type Run struct {
	// JobID, Author and Retried describe the step's job.
	JobID   string
	Author  string
	Retried bool
	// Retries tells one try of the job from the next.
	Retries int
	// Bounded means that the job was given a timeout of its own.
	Bounded bool

	x       *execution
	task    *Task
	release func()
}

// Note shows a remark beside the step. The last one stays when the step is done.
func (r *Run) Note(note string) { r.x.set(r.task, Running, note) }

// Await gives the step's worker back and shows what the step now waits for.
// A step that is stuck counts as Waiting, and a newer job may supersede it.
func (r *Run) Await(note string, stuck bool) {
	r.release()
	if stuck {
		r.x.set(r.task, Waiting, note)
	} else {
		r.Note(note)
	}
}

// Logf adds a line to the job's log.
func (r *Run) Logf(format string, args ...any) {
	e := r.x.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	r.x.log(r.task, fmt.Sprintf(format, args...))
}

// Explain adds the step's account of how it was left to the error that a
// timeout gives it. Whatever else a step returns after its context ended is
// taken to be a mere echo of that.
func Explain(err error) error { return explainedError{err} }

type explainedError struct{ error }

func (x *execution) runStep(ctx context.Context, t *Task) error {
	for {
		err := x.attempt(ctx, t)
		if !RunsAgain(err) {
			x.atBoundary(t, "after")
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			if explained, ok := errors.AsType[explainedError](err); ok {
				return fmt.Errorf("%w: %v", context.Cause(ctx), explained.error)
			}
			return x.stopped(ctx, t)
		}
		again, err := x.nextAttempt(t, err)
		if err != nil {
			return err
		}
		if !background.Await(ctx, again) {
			return x.stopped(ctx, t)
		}
	}
}

// nextAttempt returns a channel that is ready when a step is to run again after a result, or the error that ends it.
func (x *execution) nextAttempt(t *Task, result error) (<-chan struct{}, error) {
	if wait, ok := errors.AsType[waitError](result); ok {
		x.set(t, Waiting, wait.reason)
		return wait.wake, nil
	}
	if store.IsFull(result) {
		x.set(t, Waiting, fmt.Sprintf("%v; %s", syscall.ENOSPC, store.FullAdvice))
		return background.After(roomDelay), nil
	}
	if !errors.As(result, new(retryError)) {
		return nil, result
	}
	// The attempts are counted in the stored job, so that the pauses go on growing after a restart.
	n := x.countAttempt(t)
	if n >= maxAttempts {
		return nil, fmt.Errorf("gave up after %d attempts: %w", n, result)
	}
	delay := x.engine.opts.Backoff << (n - 1)
	x.set(t, Running, fmt.Sprintf("trying again in %s: %v", delay, result))
	return background.After(delay), nil
}

func (x *execution) countAttempt(t *Task) int {
	x.engine.mu.Lock()
	defer x.engine.mu.Unlock()
	t.Attempts++
	return t.Attempts
}

func (x *execution) attempt(ctx context.Context, t *Task) (err error) {
	handle, ok := x.engine.handlers[t.Kind]
	if !ok {
		return fmt.Errorf("this dodo knows no task of kind %q; run the newer dodo that made the job", t.Kind)
	}
	release, err := x.engine.workers.acquire(ctx, x.job.Scope)
	if err != nil {
		return err
	}
	defer release()
	defer guard.Catch(&err, "job", x.job.ID, "kind", t.Kind)
	x.set(t, Running, "")
	x.atBoundary(t, "before")
	return handle(ctx, &Run{
		JobID: x.job.ID, Author: x.job.Author, Retried: x.job.Retries > 0, Bounded: x.job.Timeout > 0,
		Retries: x.job.Retries, x: x, task: t, release: release,
	}, t.Args)
}
