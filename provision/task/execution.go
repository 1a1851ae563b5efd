package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// execution is one run of a job, from being queued or resumed to its end.
type execution struct {
	engine *Engine
	job    *Job
	turn   string
	cancel context.CancelCauseFunc
	nodes  map[*Task]*node
	logs   []LogLine // not yet written
	logged int
	// printed is how many bytes of output its steps have added to the log.
	printed int
	// outcome is the ended job. Nobody sees it until it is durable.
	outcome *Job
}

// node is what a task needs only while its job runs.
type node struct {
	parent  *Task
	tickets []*ticket
	cancel  context.CancelCauseFunc // nil until the task is reached
}

type timeoutError time.Duration

func (t timeoutError) Error() string { return fmt.Sprintf("timed out after %s", time.Duration(t)) }

func (e *Engine) launch(job Job, turn, event string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return
	}
	timeout := cmp.Or(job.Timeout, defaultTimeout)
	ctx, expire := context.WithDeadlineCause(e.ctx, job.Queued.Add(timeout), timeoutError(timeout))
	x := &execution{engine: e, job: &job, turn: turn, nodes: map[*Task]*node{&job.Task: {}}}
	ctx, x.cancel = context.WithCancelCause(ctx)
	e.active[job.ID] = x
	for t := range job.All() {
		for _, child := range t.Tasks {
			x.nodes[child] = &node{parent: t}
		}
		if !t.State.Ended() {
			t.State, t.Note = Queued, ""
			x.takeTickets(t)
		}
	}
	x.log(&job.Task, event)
	e.notify(x.job)
	e.running.Go(func() {
		defer expire()
		x.run(ctx, &job.Task)
	})
}

// run takes t to its end, unless dodo shuts down first.
func (x *execution) run(ctx context.Context, t *Task) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	x.engine.mu.Lock()
	ended := t.State.Ended()
	x.nodes[t].cancel = cancel
	x.yieldAtOnce(t)
	x.engine.mu.Unlock()
	if ended {
		return
	}
	err := x.awaitClaims(ctx, t)
	switch {
	case err != nil:
	case t.Kind != "":
		err = x.runStep(ctx, t)
	default:
		err = x.runGroup(ctx, t)
	}
	if err == nil || !Interrupted(ctx) {
		x.end(t, err)
	}
}

func (x *execution) runGroup(ctx context.Context, t *Task) error {
	var wg sync.WaitGroup
	for _, child := range t.Tasks {
		if t.Concurrent {
			wg.Go(func() { x.run(ctx, child) })
			continue
		}
		x.run(ctx, child)
		if x.result(child) != nil {
			break
		}
	}
	wg.Wait()
	return x.result(t.Tasks...)
}

// result sums up how tasks ended. A failure outweighs a cancellation.
func (x *execution) result(tasks ...*Task) error {
	x.engine.mu.Lock()
	defer x.engine.mu.Unlock()
	var failures []string
	var other error
	for _, t := range tasks {
		switch t.State {
		case Done:
		case Failed:
			failures = append(failures, t.Error)
		case Canceled:
			other = canceledError(t.Error)
		default:
			if other == nil {
				other = errShutdown
			}
		}
	}
	if len(failures) > 0 {
		return errors.New(strings.Join(slices.Compact(failures), "\n"))
	}
	return other
}

func (x *execution) end(t *Task, err error) {
	e := x.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	root := t == &x.job.Task
	if root {
		outcome := x.job.clone()
		x.outcome, t = &outcome, &outcome.Task
	}
	t.State, t.Ended = Done, time.Now().UTC()
	if err != nil {
		t.State, t.Note, t.Error = Failed, "", err.Error()
		if errors.As(err, new(canceledError)) {
			t.State = Canceled
		}
	}
	if root || t.Kind != "" {
		x.log(t, describe(t))
	}
	if root {
		e.writer.add(x, true)
		return
	}
	x.returnTickets(t)
	x.changed(t)
}

// set moves t to a state short of its end.
func (x *execution) set(t *Task, state State, note string) {
	x.engine.mu.Lock()
	defer x.engine.mu.Unlock()
	if t.State.Ended() || t.State == state && t.Note == note {
		return
	}
	t.State, t.Note = state, note
	if state != Queued && t.Started.IsZero() {
		t.Started = time.Now().UTC()
	}
	x.log(t, describe(t))
	x.changed(t)
	if state == Waiting {
		x.yieldIfSuperseded(t)
	}
}

// changed brings the groups above t up to date, and tells the world.
func (x *execution) changed(t *Task) {
	for group := x.nodes[t].parent; group != nil; group = x.nodes[group].parent {
		has := func(s State) bool {
			return slices.ContainsFunc(group.Tasks, func(child *Task) bool { return child.State == s })
		}
		switch {
		case has(Waiting) && !has(Running):
			group.State = Waiting
		case slices.ContainsFunc(group.Tasks, func(child *Task) bool { return child.State != Queued }):
			group.State = Running
		}
		if group.State != Queued && group.Started.IsZero() {
			group.Started = time.Now().UTC()
		}
	}
	x.engine.writer.add(x, false)
	x.engine.notify(x.job)
}

// stopped explains why ctx ended, with what t was waiting for if time ran out.
func (x *execution) stopped(ctx context.Context, t *Task) error {
	x.engine.mu.Lock()
	defer x.engine.mu.Unlock()
	cause := context.Cause(ctx)
	if errors.As(cause, new(timeoutError)) && t.Note != "" {
		return fmt.Errorf("%w: %s", cause, t.Note)
	}
	return cause
}

func describe(t *Task) string {
	if detail := cmp.Or(t.Error, t.Note); detail != "" {
		return fmt.Sprintf("%s: %s", t.State, detail)
	}
	return string(t.State)
}
