// Package jobs is the job engine as users meet it: it starts jobs in their names, and lists, follows, cancels and
// retries them as far as they may.
package jobs

import (
	"time"

	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	// Life is how long a job is kept after its end, and can be retried after its start.
	Life = 30 * 24 * time.Hour
	// maxBacklog is far above what a script queues with --detach. A push is one job, however many apps it changes.
	maxBacklog = 500
)

// Service has the job commands.
type Service struct {
	Store  *store.Store
	Engine *task.Engine
}

// Request is a job to be started.
type Request struct {
	Target target.Target
	Tasks  *task.Task
	// Commit is the one that it applies, if any.
	Commit string
	// Timeout, if it is zero, is the engine's.
	Timeout time.Duration
}

// Submit stores a job in tx, and starts it once tx is committed.
func (s *Service) Submit(tx *store.Tx, author string, req Request) Job {
	job := s.Engine.Submit(tx, task.Job{
		Task: *req.Tasks, Author: author, Ref: req.Commit, Timeout: req.Timeout,
		Scope: req.Target.Scope(), Subject: req.Target.Repository(),
	})
	return View(job, store.Write)
}

// SubmitFor is Submit for an actor, whose command then has the job's result in the audit log.
func (s *Service) SubmitFor(tx *store.Tx, actor *authz.Actor, req Request) Job {
	job := s.Submit(tx, actor.Name(), req)
	actor.Started(job.ID)
	return job
}

// SubmitOwn is Submit for what dodo does by itself.
func (s *Service) SubmitOwn(tx *store.Tx, at target.Target, tasks *task.Task) Job {
	return s.Submit(tx, audit.SystemUser, Request{Target: at, Tasks: tasks})
}

// CheckBacklog comes before a change that needs a job. Deleting an environment goes without, as it ends other jobs.
func (s *Service) CheckBacklog(actor *authz.Actor) error {
	if s.Engine.Backlog(actor.Name()) < maxBacklog {
		return nil
	}
	return errs.Limit.Errorf("you have reached the limit of %d unfinished jobs", maxBacklog).
		Hint("wait for some, or see what holds them up with `ssh dodo job list` " +
			"and end them with: ssh dodo job cancel ID").
		PageHint("wait until some have ended")
}
