// Package task is the job engine. A job is a tree of titled tasks that is
// stored before it starts, outlives the process, and can be followed live.
package task

import (
	"cmp"
	"encoding/json"
	"iter"
	"time"
)

// State is how far a job or a task has got.
type State string

// The states of a job or task.
const (
	Queued   State = "queued"   // not begun, or behind an earlier job
	Running  State = "running"  // making progress
	Waiting  State = "waiting"  // held up by something outside; Note says what
	Done     State = "done"     // finished, and never run again
	Failed   State = "failed"   // given up; a retry starts here
	Canceled State = "canceled" // stopped by a person or by a newer job
)

// Ended reports whether nothing more happens in this state without a retry.
func (s State) Ended() bool { return s == Done || s == Failed || s == Canceled }

// Task is a step with a Kind, or a group of Tasks.
type Task struct {
	Title      string          `json:"title"`
	Kind       string          `json:"kind,omitempty"`
	Args       json.RawMessage `json:"args,omitempty"`
	Tasks      []*Task         `json:"tasks,omitempty"`
	Concurrent bool            `json:"concurrent,omitempty"`
	Claims     []Claim         `json:"claims,omitempty"`

	State    State     `json:"state"`
	Note     string    `json:"note,omitempty"`
	Error    string    `json:"error,omitempty"`
	Attempts int       `json:"attempts,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`
}

// Job is a tree of tasks, whose root gives it its title and state.
type Job struct {
	Task
	ID string `json:"id"`
	// Scope groups jobs for listing, following, and fair use of workers.
	Scope string `json:"scope"`
	// Author, Subject and Ref are the submitter's; the engine only keeps them.
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	Ref     string `json:"ref,omitempty"`
	// Timeout counts from Queued. Zero means a day.
	Timeout time.Duration `json:"timeout,omitempty"`
	Created time.Time     `json:"created"`
	// Queued is when the job was submitted or last retried.
	Queued  time.Time `json:"queued"`
	Retries int       `json:"retries,omitempty"`
}

// Sequence groups tasks that run in order; the first that fails stops the rest.
func Sequence(title string, tasks ...*Task) *Task {
	return &Task{Title: title, Tasks: tasks, State: Queued}
}

// Together groups tasks that run side by side; one that fails stops no other.
func Together(title string, tasks ...*Task) *Task {
	return &Task{Title: title, Tasks: tasks, State: Queued, Concurrent: true}
}

// Claiming makes t hold the claims from its start to its end.
func (t *Task) Claiming(claims ...Claim) *Task {
	t.Claims = append(t.Claims, claims...)
	return t
}

// All yields t and every task below it, parents first.
func (t *Task) All() iter.Seq[*Task] {
	return func(yield func(*Task) bool) { t.walk(yield) }
}

func (t *Task) walk(yield func(*Task) bool) bool {
	if !yield(t) {
		return false
	}
	for _, child := range t.Tasks {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

func (t *Task) clone() *Task {
	c := *t
	c.Tasks = nil
	for _, child := range t.Tasks {
		c.Tasks = append(c.Tasks, child.clone())
	}
	return &c
}

func (j *Job) clone() Job {
	c := *j
	c.Task = *j.Task.clone()
	return c
}

// IsEarlier compares the IDs of two jobs.
func IsEarlier(id, than string) bool {
	return cmp.Or(cmp.Compare(len(id), len(than)), cmp.Compare(id, than)) < 0
}
