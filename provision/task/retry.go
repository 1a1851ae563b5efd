package task

import (
	"fmt"
	"time"

	"dodo/store"
)

// OvertakenError refuses the retry of a job whose work a newer job has replaced.
type OvertakenError struct{ By Job }

func (e OvertakenError) Error() string {
	return fmt.Sprintf("job %s (%s) has overtaken it", e.By.ID, e.By.Title)
}

// Retry queues a failed or canceled job again. Tasks that are done stay done, and those
// that a newer job has overtaken stay undone. If no other is left, it is refused.
func (e *Engine) Retry(tx *store.Tx, id string, timeout time.Duration) (Job, error) {
	job, ok := jobs.Get(tx, key(id))
	if !ok {
		return job, ErrNotFound
	}
	if job.State != Failed && job.State != Canceled {
		return job, ErrNotRetryable
	}
	again := job.clone()
	again.Retries, again.Timeout = job.Retries+1, timeout
	overtaken := reopen(&again.Task, successors(tx, job), nil)
	if overtaken != nil && !again.hasQueuedStep() {
		return job, overtaken
	}
	return e.enqueue(tx, again, "queued again"), nil
}

// successors returns, for each key, the newest of the later jobs that replaces earlier work on it.
func successors(tx *store.Tx, job Job) map[string]Job {
	found := map[string]Job{}
	for _, id := range byScope.Backward(tx, store.Key(job.Scope, "")) {
		if id == job.ID {
			break
		}
		later, _ := jobs.Get(tx, key(id))
		for t := range later.All() {
			for _, claim := range t.Claims {
				if _, seen := found[claim.Key]; claim.Supersede && !claim.Amends && !seen {
					found[claim.Key] = later
				}
			}
		}
	}
	return found
}

// reopen queues what is not done at and below t, and cancels what is overtaken. above is why
// a group around t is. It returns the cause for the first task that is overtaken, if any is.
func reopen(t *Task, successors map[string]Job, above error) error {
	if t.State == Done {
		return nil
	}
	overtaken := above
	for _, claim := range t.Claims {
		if by, ok := successors[claim.Key]; ok && overtaken == nil {
			overtaken = OvertakenError{by}
		}
	}
	t.State, t.Note, t.Error, t.Attempts = Queued, "", "", 0
	t.Started, t.Ended = time.Time{}, time.Time{}
	if overtaken != nil {
		t.State, t.Error = Canceled, fmt.Sprintf("retried without %q, as %v", t.Title, overtaken)
	}
	first := overtaken
	for _, child := range t.Tasks {
		if below := reopen(child, successors, overtaken); first == nil {
			first = below
		}
	}
	return first
}

func (t *Task) hasQueuedStep() bool {
	for step := range t.All() {
		if step.Kind != "" && step.State == Queued {
			return true
		}
	}
	return false
}
