package task

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"dodo/provision/background"
	"dodo/store"
)

const (
	// progressDelay gathers the progress of all jobs into one write. Steps can
	// run twice, so a crash that loses some only repeats work. The end of a job
	// is written at once, with all progress before it.
	progressDelay = 100 * time.Millisecond
	// rewriteDelay is the pause after a failed write, as on a full disk.
	rewriteDelay = time.Second
)

// writer is the state of the one goroutine that records running jobs.
type writer struct {
	dirty        map[*execution]bool // guarded by Engine.mu
	soon, now    chan struct{}
	quit, closed chan struct{}
	once         *sync.Once
}

func newWriter() writer {
	return writer{
		dirty: map[*execution]bool{}, once: new(sync.Once),
		soon: make(chan struct{}, 1), now: make(chan struct{}, 1),
		quit: make(chan struct{}), closed: make(chan struct{}),
	}
}

func (w *writer) add(x *execution, urgent bool) {
	w.dirty[x] = true
	background.Notify(w.soon)
	if urgent {
		background.Notify(w.now)
	}
}

func (w *writer) close() {
	w.once.Do(func() { close(w.quit) })
	<-w.closed
}

func (e *Engine) writeLoop() {
	w := &e.writer
	defer close(w.closed)
	for delay, last := progressDelay, false; !last; {
		select {
		case <-w.soon:
		case <-w.quit:
		}
		select {
		case <-w.now:
		case <-time.After(delay):
		case <-w.quit:
			last = true
		}
		delay = progressDelay
		if err := e.write(); err != nil {
			slog.Error("cannot record jobs", "error", err)
			delay = rewriteDelay
		}
	}
}

type pendingWrite struct {
	x    *execution
	job  Job
	logs []LogLine
}

func (e *Engine) write() error {
	e.mu.Lock()
	var batch []pendingWrite
	for x := range e.writer.dirty {
		job := x.job
		if x.outcome != nil {
			job = x.outcome
		}
		batch = append(batch, pendingWrite{x, job.clone(), x.logs})
		x.logs = nil
	}
	clear(e.writer.dirty)
	e.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}

	err := e.store.Update(func(tx *store.Tx) error {
		for _, p := range batch {
			e.record(tx, p)
		}
		return nil
	})
	if err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		for _, p := range batch {
			p.x.logs = append(p.logs, p.x.logs...)
			e.writer.add(p.x, false)
			if p.x.outcome != nil {
				p.x.job.State, p.x.job.Note = Waiting, "its end cannot be recorded yet: "+err.Error()
				e.notify(p.x.job)
			}
		}
	}
	return err
}

func (e *Engine) record(tx *store.Tx, p pendingWrite) {
	jobs.Put(tx, key(p.job.ID), p.job)
	if len(p.logs) > 0 {
		logs.Put(tx, store.Key(key(p.job.ID), store.Serial(logs.Next(tx))), p.logs)
	}
	if !p.job.State.Ended() {
		if slices.ContainsFunc(p.logs, isOutput) {
			tx.AfterCommit(func() {
				e.mu.Lock()
				defer e.mu.Unlock()
				e.notify(&p.job)
			})
		}
		return
	}
	unfinished.Delete(tx, p.x.turn)
	tx.AfterCommit(func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		p.x.returnTickets(&p.x.job.Task)
		delete(e.active, p.job.ID)
		e.notify(&p.job)
	})
	for _, subscriber := range e.onEnd {
		subscriber(tx, p.job)
	}
}
