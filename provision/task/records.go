package task

import (
	"strconv"
	"time"

	"dodo/store"
)

const (
	jobs       store.Table[Job]       = "jobs"            // by key(ID)
	unfinished store.Table[string]    = "jobs-unfinished" // place in the queue to ID
	byScope    store.Table[string]    = "jobs-by-scope"   // Key(scope, key(ID)) to ID
	logs       store.Table[[]LogLine] = "job-logs"        // by Key(key(ID), serial)

	// maxLogLines keeps a job that flaps for a day from filling the disk.
	maxLogLines = 5000
)

// LogLine is one event in a job's life.
type LogLine struct {
	Time time.Time `json:"time"`
	Task string    `json:"task"`
	Text string    `json:"text"`
	// Output means that a program has printed it, such as a build.
	Output bool `json:"output,omitempty"`
}

func key(id string) string {
	n, _ := strconv.ParseUint(id, 10, 64) // no job has the number 0
	return store.Serial(n)
}

func (x *execution) log(t *Task, text string) {
	if x.logged++; x.logged > maxLogLines && !t.State.Ended() {
		return
	}
	x.logs = append(x.logs, LogLine{Time: time.Now().UTC(), Task: t.Title, Text: text})
	x.engine.writer.add(x, false)
}

// Get returns a job as it is now.
func (e *Engine) Get(id string) (Job, error) {
	if job, ok := e.live(id); ok {
		return job, nil
	}
	job, ok, err := jobs.Read(e.store, key(id))
	if !ok && err == nil {
		err = ErrNotFound
	}
	return job, err
}

// IsUnfinished reports whether a job is queued, running or waiting.
func (e *Engine) IsUnfinished(id string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, ok := e.active[id]
	return ok
}

func (e *Engine) live(id string) (Job, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if x, ok := e.active[id]; ok {
		return x.job.clone(), true
	}
	return Job{}, false
}

// List returns a scope's latest jobs, newest first. The empty scope lists all.
func (e *Engine) List(scope string, limit int) (list []Job, err error) {
	err = e.store.View(func(tx *store.Tx) error {
		add := func(job Job) bool {
			if live, ok := e.live(job.ID); ok {
				job = live
			}
			list = append(list, job)
			return len(list) < limit
		}
		if scope == "" {
			jobs.Backward(tx, "")(func(_ string, job Job) bool { return add(job) })
			return nil
		}
		for _, id := range byScope.Backward(tx, store.Key(scope, "")) {
			if job, ok := jobs.Get(tx, key(id)); ok && !add(job) {
				break
			}
		}
		return nil
	})
	return list, err
}

// Unfinished returns the jobs of a scope that have not ended, in no order. The empty scope lists all.
func (e *Engine) Unfinished(scope string) (list []Job) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.active {
		if x.job.Scope == scope || scope == "" {
			list = append(list, x.job.clone())
		}
	}
	return list
}

// Backlog counts an author's jobs that have not ended.
func (e *Engine) Backlog(author string) (n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, x := range e.active {
		if x.job.Author == author {
			n++
		}
	}
	return n
}

// Logs returns a job's log. That of a running job lags by a moment.
func (e *Engine) Logs(id string) (lines []LogLine, err error) {
	err = e.store.View(func(tx *store.Tx) error {
		for _, chunk := range logs.Scan(tx, store.Key(key(id), "")) {
			lines = append(lines, chunk...)
		}
		return nil
	})
	return lines, err
}

// Prune removes the jobs that ended before a time, with their logs. It reads
// only jobs that were created before then.
func (e *Engine) Prune(before time.Time) error {
	return e.store.Update(func(tx *store.Tx) error {
		var old []Job
		for _, job := range jobs.Scan(tx, "") {
			if job.Created.After(before) {
				break
			}
			if job.State.Ended() && job.Ended.Before(before) {
				old = append(old, job)
			}
		}
		for _, job := range old {
			jobs.Delete(tx, key(job.ID))
			byScope.Delete(tx, store.Key(job.Scope, key(job.ID)))
			logs.DeleteAll(tx, store.Key(key(job.ID), ""))
		}
		return nil
	})
}
