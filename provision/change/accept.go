package change

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"dodo/provision/audit"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// Change is a plan whose tree is on main.
type Change struct {
	plan.Plan
	Commit string
	// Title is the job's. With none, it is named after the commit.
	Title   string
	Timeout time.Duration
	Extra   Extra
}

// Accept starts the job of an actor's commit. As that is on main, this does not depend on their rights any more.
func (s *Service) Accept(actor *authz.Actor, c Change) (job jobs.Job, err error) {
	err = s.Store.Update(func(tx *store.Tx) error {
		job, err = s.accept(tx, actor.Name(), c)
		if err != nil {
			return err
		}
		actor.Started(job.ID)
		actor.RecordIn(tx)
		return nil
	})
	if store.IsFull(err) && c.Commit != c.Target.Revision() {
		s.AdoptLater(c.Target, err)
		return job, fmt.Errorf("%w; commit %s is on main, and gets its job once there is room",
			err, repo.Short(c.Commit))
	}
	return job, err
}

// AcceptOwn is Accept for dodo itself. action is for the audit log.
func (s *Service) AcceptOwn(c Change, action string) error {
	return s.Store.Update(func(tx *store.Tx) error {
		job, err := s.accept(tx, audit.SystemUser, c)
		if err != nil {
			return err
		}
		audit.RecordOwn(tx, c.Target, action, job.ID)
		return nil
	})
}

// accept records that a commit is what should be, and starts its job.
func (s *Service) accept(tx *store.Tx, author string, c Change) (jobs.Job, error) {
	before, err := c.Target.Reload(tx)
	if err != nil {
		return jobs.Job{}, err
	}
	before.SetRevision(tx, c.Commit)
	if env, ok := before.(target.Env); ok && env.Record.RepairPaused != c.RepairPaused {
		store.Envs.Edit(tx, env.Record.Name, func(env *store.Env) { env.RepairPaused = c.RepairPaused })
	}
	if c.Extra.Record != nil {
		if err := c.Extra.Record(tx); err != nil {
			return jobs.Job{}, err
		}
	}
	c.Pin(c.Commit)
	job := s.Submit(tx, author, c)
	if before.Revision() != c.Commit {
		recordAuthor(tx, before, c.Commit, store.Outcome{User: author, Job: job.ID})
	}
	s.Domains.PublishCommit(tx, before, c.Zone)
	return job, nil
}

// Submit starts the job that carries out a plan, for a commit that has been accepted.
func (s *Service) Submit(tx *store.Tx, author string, c Change) jobs.Job {
	job := s.Jobs.Submit(tx, author, jobs.Request{
		Target: c.Target, Tasks: c.arrange(c.Tasks(tx)), Commit: c.Commit, Timeout: c.Timeout,
	})
	c.Record(tx, job.ID)
	if c.Extra.Started != nil {
		c.Extra.Started(tx, job.ID)
	}
	return job
}

// arrange makes one job of a plan's tasks.
func (c Change) arrange(tasks []*task.Task) *task.Task {
	title := cmp.Or(c.Title, fmt.Sprintf("Apply %s to %s", repo.Short(c.Commit), c.Target.Repository()))
	if c.Extra.Arrange != nil {
		return c.Extra.Arrange(title, tasks)
	}
	if len(c.Clusters) == 1 {
		tasks = tasks[0].Tasks // one cluster needs no group of its own
	}
	root := task.Together(title, tasks...)
	// A command's job is named after it, and needs no second title for its one app.
	if len(tasks) == 1 && c.Title != "" {
		root = tasks[0]
		root.Title = title
	}
	// The environment comes first, so that a job behind its creation says so.
	if len(tasks) > 0 {
		root.Claims = slices.Insert(root.Claims, 0, c.Target.Claims()...)
	}
	return root
}

// RecordCommit accepts a commit that needs no plan, as a repository's first.
func RecordCommit(tx *store.Tx, at target.Target, commit string, by store.Outcome) {
	at.SetRevision(tx, commit)
	recordAuthor(tx, at, commit, by)
}

func recordAuthor(tx *store.Tx, at target.Target, commit string, by store.Outcome) {
	store.Outcomes.Put(tx, store.Key(at.Repository(), commit), by)
}

// RecordOutcome keeps how a commit's job has ended, for when the job has been pruned.
func RecordOutcome(tx *store.Tx, job task.Job) {
	commit := job.Ref
	if env, _ := store.Envs.Get(tx, job.Subject); commit == "" && env.Job == job.ID {
		commit = env.Revision // the job that made the first commit
	}
	store.Outcomes.Edit(tx, store.Key(job.Subject, commit), func(outcome *store.Outcome) {
		if outcome.Job == job.ID {
			outcome.State = string(job.State)
		}
	})
}
