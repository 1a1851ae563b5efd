package jobs

import (
	"context"
	"errors"
	"time"

	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

// findToControl returns a job that the actor may cancel and retry.
func (s *Service) findToControl(actor *authz.Actor, id string) (task.Job, store.Role, error) {
	job, role, err := s.find(actor, id)
	if err != nil {
		return job, role, err
	}
	// Its author may read it for good, but may no longer be a server admin.
	if job.Scope == target.InfraRepository {
		return job, role, actor.NeedAdmin()
	}
	return job, role, s.Store.View(func(tx *store.Tx) error {
		env, _ := store.Envs.Get(tx, job.Subject)
		if env.ID != job.Scope {
			return errs.Conflict.Errorf(
				"job %s belongs to an environment that has been deleted, so there is nothing left to do", job.ID)
		}
		// Creating and deleting hold the whole environment, and are its admins' business.
		need := store.Write
		for _, claim := range job.Claims {
			if claim.Key == target.EnvClaim(job.Scope) && !claim.Shared {
				need = store.Admin
			}
		}
		// A grant for one app covers only what its holder has started. Another's job may be a purge.
		if actor.Did(job.Author, job.Created) {
			actor = forJob(actor, env, job)
		}
		_, err := actor.EnvIn(tx, job.Subject, need)
		return err
	})
}

// Cancel stops a job, and returns it once it has ended.
func (s *Service) Cancel(ctx context.Context, actor *authz.Actor, id string) (Job, error) {
	job, _, err := s.findToControl(actor, id)
	if err != nil {
		return Job{}, err
	}
	err = actor.Update(func(*store.Tx) error {
		if err := s.Engine.Cancel(job.ID, actor.Name()); err != nil {
			return errs.Conflict.Errorf("job %s has already ended", job.ID).
				Hint("see how with: ssh dodo job status %s", job.ID)
		}
		return nil
	})
	if err != nil {
		return Job{}, err
	}
	return s.Follow(ctx, actor, id, func(Job) {})
}

// Retry queues a failed or canceled job again, from the task at which it stopped.
func (s *Service) Retry(actor *authz.Actor, id string, timeout time.Duration) (Job, error) {
	job, role, err := s.findToControl(actor, id)
	if err != nil {
		return Job{}, err
	}
	err = actor.Update(func(tx *store.Tx) error {
		if err := s.CheckBacklog(actor); err != nil {
			return err
		}
		actor.Started(job.ID)
		job, err = s.retry(tx, job, timeout)
		return err
	})
	return View(job, role), err
}

func (s *Service) retry(tx *store.Tx, job task.Job, timeout time.Duration) (task.Job, error) {
	if env, ok := store.Envs.Get(tx, job.Subject); ok && env.State == store.EnvDeleting && env.Job != job.ID {
		return job, target.CheckChangeable(env)
	}
	// Newer jobs may have been pruned since, and nothing would tell of them.
	if time.Since(job.Created) > Life {
		return job, errs.Conflict.Errorf("job %s cannot be retried, as it is over 30 days old", job.ID).
			Hint("run its command again")
	}
	job, err := s.Engine.Retry(tx, job.ID, timeout)
	if overtaken, ok := errors.AsType[task.OvertakenError](err); ok {
		return job, errs.Conflict.Errorf("job %s cannot be retried, as %w", job.ID, err).
			Hint("see that one with: ssh dodo job status %s", overtaken.By.ID).
			PageHint("see the app's page for how that one went")
	}
	if errors.Is(err, task.ErrNotRetryable) {
		return job, errs.Conflict.Errorf("job %s is %s, and %w", job.ID, job.State, err).
			Hint("see it with: ssh dodo job status %s", job.ID).
			PageHint("load its page again to see it as it is now")
	}
	if err != nil {
		return job, err
	}
	store.Envs.Edit(tx, job.Subject, func(env *store.Env) {
		if env.Job == job.ID && env.State == store.EnvFailed {
			env.State = store.EnvCreating
		}
	})
	return job, nil
}
