package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"dodo/store"
)

const (
	// defaultWorkers is well above the cores, as steps mostly wait for I/O.
	defaultWorkers = 16
	// defaultTimeout lets a job outlast a cluster that is down overnight.
	defaultTimeout = 24 * time.Hour
	// Eight attempts from 100 ms span about 13 s.
	defaultBackoff = 100 * time.Millisecond
	maxAttempts    = 8
)

// Errors of Get, Cancel and Retry.
var (
	ErrNotFound     = errors.New("no such job")
	ErrEnded        = errors.New("the job has ended")
	ErrNotRetryable = errors.New("only a failed or canceled job can be retried")
)

// Options adjust an Engine. The zero value works.
type Options struct {
	Workers int
	// Backoff is the pause before a step's second attempt. It doubles from there.
	Backoff time.Duration
}

// Engine runs jobs.
type Engine struct {
	store    *store.Store
	opts     Options
	handlers map[string]handler
	onEnd    []func(*store.Tx, Job)
	workers  *workers

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	writer  writer

	// mu guards what follows, and the jobs and tasks of every execution.
	mu        sync.Mutex
	active    map[string]*execution
	claims    map[string][]*ticket
	followers map[string]map[*Follower]bool
}

// New returns an engine. Register every Kind with it, then call Start.
func New(s *store.Store, opts Options) *Engine {
	opts.Backoff = cmp.Or(opts.Backoff, defaultBackoff)
	e := &Engine{
		store:     s,
		opts:      opts,
		handlers:  map[string]handler{},
		workers:   newWorkers(cmp.Or(opts.Workers, defaultWorkers)),
		writer:    newWriter(),
		active:    map[string]*execution{},
		claims:    map[string][]*ticket{},
		followers: map[string]map[*Follower]bool{},
	}
	e.ctx, e.stop = context.WithCancelCause(context.Background())
	go e.writeLoop()
	return e
}

// OnEnd has fn called in the transaction that records the end of each job. Like Handle, it comes before Start.
func (e *Engine) OnEnd(fn func(*store.Tx, Job)) { e.onEnd = append(e.onEnd, fn) }

// Start resumes the unfinished jobs, in the order in which they were queued.
func (e *Engine) Start() error {
	return e.store.Update(func(tx *store.Tx) error {
		for turn, id := range unfinished.Scan(tx, "") {
			if job, ok := jobs.Get(tx, key(id)); ok {
				slog.Info("resuming job", "job", id, "title", job.Title)
				tx.AfterCommit(func() { e.launch(job, turn, "resumed after a restart") })
			}
		}
		return nil
	})
}

// Stop interrupts all jobs, to be resumed by the next Start. It waits for
// their steps to return, until ctx ends.
func (e *Engine) Stop(ctx context.Context) {
	e.mu.Lock()
	e.stop(errShutdown)
	e.mu.Unlock()
	idle := make(chan struct{})
	go func() {
		e.running.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-ctx.Done():
	}
	e.writer.close()
}

// Submit stores job in tx, and starts it once tx is committed.
func (e *Engine) Submit(tx *store.Tx, job Job) Job {
	job.ID = strconv.FormatUint(jobs.Next(tx), 10)
	job.Created = time.Now().UTC()
	byScope.Put(tx, store.Key(job.Scope, key(job.ID)), job.ID)
	return e.enqueue(tx, job, "queued")
}

func (e *Engine) enqueue(tx *store.Tx, job Job, event string) Job {
	job.Queued = time.Now().UTC()
	turn := store.Serial(unfinished.Next(tx))
	jobs.Put(tx, key(job.ID), job)
	unfinished.Put(tx, turn, job.ID)
	own := job.clone()
	tx.AfterCommit(func() { e.launch(own, turn, event) })
	return job
}

// Cancel stops a job. It returns at once; the job ends when its steps return.
func (e *Engine) Cancel(id, by string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	x, ok := e.active[id]
	if !ok {
		return ErrEnded
	}
	x.cancel(canceledError(fmt.Sprintf("canceled by %s", by)))
	return nil
}
