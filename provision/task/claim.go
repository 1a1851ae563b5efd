package task

import (
	"context"
	"slices"
)

// Claim puts tasks that touch the same thing in the order of their jobs. A
// job joins all its queues at once when it is submitted, so none can deadlock.
// One job must not claim a key twice.
type Claim struct {
	Key string `json:"key"`
	// Shared claims on a key are held side by side.
	Shared bool `json:"shared,omitempty"`
	// Supersede cancels an earlier holder as soon as that one is Waiting. It also
	// overtakes earlier holders, which then cannot be retried, unless it only Amends their work.
	Supersede bool `json:"supersede,omitempty"`
	Amends    bool `json:"amends,omitempty"`
	// Yields means that its holder is canceled for a claim that supersedes it even while it makes progress.
	Yields bool `json:"yields,omitempty"`
	// Urgent cancels an earlier holder that Yields, and waits for any other.
	Urgent bool `json:"urgent,omitempty"`
	// Firm claims are never superseded.
	Firm bool `json:"firm,omitempty"`
}

// ticket is a place in the queue for a key.
type ticket struct {
	Claim
	x       *execution
	task    *Task
	granted chan struct{}
	held    bool
}

// Claimed reports whether any unfinished task holds or awaits key.
func (e *Engine) Claimed(key string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.claims[key]) > 0
}

func (x *execution) takeTickets(t *Task) {
	e := x.engine
	for _, claim := range t.Claims {
		tk := &ticket{Claim: claim, x: x, task: t, granted: make(chan struct{})}
		x.nodes[t].tickets = append(x.nodes[t].tickets, tk)
		e.claims[claim.Key] = append(e.claims[claim.Key], tk)
		e.grant(claim.Key)
		if !claim.Supersede && !claim.Urgent {
			continue
		}
		for _, earlier := range e.claims[claim.Key] {
			if claim.Supersede && earlier.x != x && earlier.held && earlier.task.hasWaitingStep() {
				earlier.x.yieldIfSuperseded(earlier.task)
			}
			earlier.x.yieldAtOnce(earlier.task)
		}
	}
}

func (t *Task) hasWaitingStep() bool {
	for step := range t.All() {
		if step.State == Waiting {
			return true
		}
	}
	return false
}

// returnTickets frees the claims of t, and of tasks below it that never began.
func (x *execution) returnTickets(t *Task) {
	e := x.engine
	for below := range t.All() {
		for _, tk := range x.nodes[below].tickets {
			e.claims[tk.Key] = slices.DeleteFunc(e.claims[tk.Key], func(other *ticket) bool { return other == tk })
			e.grant(tk.Key)
		}
		x.nodes[below].tickets = nil
	}
}

func (e *Engine) grant(key string) {
	queue := e.claims[key]
	if len(queue) == 0 {
		delete(e.claims, key)
	}
	for i, tk := range queue {
		if i > 0 && (!tk.Shared || !queue[0].Shared) {
			return
		}
		if !tk.held {
			tk.held = true
			close(tk.granted)
		}
	}
}

func (x *execution) awaitClaims(ctx context.Context, t *Task) error {
	e := x.engine
	e.mu.Lock()
	tickets := x.nodes[t].tickets
	e.mu.Unlock()
	for _, tk := range tickets {
		e.mu.Lock()
		held, ahead := tk.held, e.claims[tk.Key][0].x.job.ID
		e.mu.Unlock()
		if held {
			continue
		}
		x.set(t, Queued, "behind job "+ahead)
		select {
		case <-tk.granted:
			x.set(t, Queued, "")
		case <-ctx.Done():
			return x.stopped(ctx, t)
		}
	}
	return nil
}

// yieldIfSuperseded cancels t, or a group above it, for a newer job that asks.
func (x *execution) yieldIfSuperseded(t *Task) {
	for ; t != nil; t = x.nodes[t].parent {
		for _, tk := range x.nodes[t].tickets {
			for _, later := range x.engine.claims[tk.Key] {
				if later.Supersede && !later.held && later != tk && !tk.Firm {
					x.engine.supersede(tk, later)
					return
				}
			}
		}
	}
}

// supersede cancels a holder, and the later ones that share its claim, as their work may build on its own.
func (e *Engine) supersede(holder, by *ticket) {
	queue := e.claims[holder.Key]
	for _, tk := range queue[slices.Index(queue, holder):] {
		cancel := tk.x.nodes[tk.task].cancel
		if tk.task == &tk.x.job.Task {
			cancel = tk.x.cancel // which is there before the job has begun
		}
		if (tk == holder || tk.held && !tk.Firm) && cancel != nil {
			cancel(canceledError("superseded by job " + by.x.job.ID))
		}
	}
}

// yieldAtOnce cancels a task that has been reached, if it has a claim that Yields to one behind it.
func (x *execution) yieldAtOnce(t *Task) {
	node := x.nodes[t]
	for _, tk := range node.tickets {
		queue := x.engine.claims[tk.Key]
		last := queue[len(queue)-1]
		if tk.Yields && last != tk && (last.Supersede || last.Urgent) && node.cancel != nil {
			node.cancel(canceledError("superseded by job " + last.x.job.ID))
		}
	}
}
