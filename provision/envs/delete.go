package envs

import (
	"context"
	"errors"
	"slices"
	"time"

	"dodo/provision/alerts"
	"dodo/provision/authz"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/crashlogs"
	"dodo/provision/hosts"
	"dodo/provision/jobs"
	"dodo/provision/moves"
	"dodo/provision/release"
	"dodo/provision/secretfile"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	deleteNamespaceStep task.Kind[target.EnvRef] = "env.delete-namespace"
	deleteZoneStep      task.Kind[target.EnvRef] = "env.delete-zone"
	deleteRepoStep      task.Kind[target.EnvRef] = "env.delete-repository"
	releaseStep         task.Kind[target.EnvRef] = "env.release"
)

// Delete asks to remove an environment and all its data. Confirm must be its name too. With Force, what it has in a
// cluster that does not answer is left there.
type Delete struct {
	Name, Confirm string
	Force         bool
	Timeout       time.Duration
}

func deleteTasks(env store.Env, leaveNamespace, leaveCopy bool) *task.Task {
	ref := target.RefTo(env)
	steps := []*task.Task{
		deleteNamespaceStep.Step("Delete the namespace, with its apps and data", ref),
		deleteZoneStep.Step("Delete the zone, keys and certificates", ref),
		deleteRepoStep.Step("Delete the repository", ref),
		releaseStep.Step("Release name, domain and address range", ref),
	}
	if leaveNamespace {
		steps = steps[1:]
	}
	if env.Move.Cluster != "" && !leaveCopy {
		steps = slices.Insert(steps, 0, moves.DiscardTask(env))
	}
	return task.Sequence("Delete environment "+env.Name, steps...).
		Claiming(task.Claim{Key: target.EnvClaim(env.ID), Supersede: true})
}

// Delete starts the job that removes an environment.
func (s *Service) Delete(actor *authz.Actor, req Delete) (job jobs.Job, err error) {
	err = actor.UpdateEnv(req.Name, store.Admin, func(tx *store.Tx, env store.Env) error {
		if err := s.checkDelete(tx, actor, env, req); err != nil {
			return err
		}
		tasks := deleteTasks(env, req.Force && s.isAway(env.Cluster), req.Force && s.isAway(env.Move.Cluster))
		job = s.Jobs.SubmitFor(tx, actor, jobs.Request{Target: target.OfEnv(env), Tasks: tasks, Timeout: req.Timeout})
		env.State, env.Job = store.EnvDeleting, job.ID
		store.Envs.Put(tx, env.Name, env)
		s.Rights.RecheckAfter(tx)
		return nil
	})
	return job, err
}

func (s *Service) isAway(cluster string) bool {
	c := s.Clusters.Get(cluster)
	return c != nil && c.Kube.Unreachable() != nil
}

func (s *Service) checkDelete(tx *store.Tx, actor *authz.Actor, env store.Env, req Delete) error {
	flags := "--confirm " + env.Name
	if req.Force {
		if err := actor.NeedAdminIn(tx); err != nil {
			return err
		}
		if !s.isAway(env.Cluster) && !s.isAway(env.Move.Cluster) {
			return errs.Conflict.
				Errorf("--force is for an environment whose cluster is unreachable, which that of %s is not", env.Name).
				Hint("leave it out")
		}
		flags += " --force"
	}
	if req.Confirm != env.Name {
		return errs.Invalid.Errorf("this deletes %s with its apps, their data and its repository, for good", env.Name).
			Hint("to go ahead: ssh dodo env delete %s %s", env.Name, flags)
	}
	return nil
}

// handleUnlessGone is for a step that is done if its environment is gone.
func (s *Service) handleUnlessGone(kind task.Kind[target.EnvRef], step target.EnvStep) {
	kind.Handle(s.Engine, func(ctx context.Context, run *task.Run, ref target.EnvRef) error {
		env, err := target.LoadEnv(s.Store, ref)
		if errors.Is(err, target.ErrEnvGone) {
			return nil
		}
		if err != nil {
			return err
		}
		return step(ctx, run, env)
	})
}

// deleteNamespace, unlike other steps, needs no bootstrap, which may never have worked.
func (s *Service) deleteNamespace(ctx context.Context, run *task.Run, env store.Env) error {
	c := s.Clusters.Get(env.Cluster)
	if c == nil {
		return nil
	}
	return clusters.StepResult(c.Kube.Do(ctx, func(ctx context.Context) error {
		return c.Tenancy.DeleteNamespace(ctx, clusters.EnvNamespace(env), run.Await)
	}))
}

func (s *Service) deleteZone(ctx context.Context, run *task.Run, env store.Env) error {
	all := slices.Concat(env.Domains(), env.Leaving)
	if err := s.withdrawRecords(ctx, run, all); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		s.deleteZones(tx, env, all)
		certificates.RemoveHosts(tx, env, "")
		return nil
	})
}

func (s *Service) deleteRepo(ctx context.Context, _ *task.Run, env store.Env) error {
	return errors.Join(s.Changes.RemoveRepository(ctx, target.OfEnv(env)), s.Images.ForgetEnv(env))
}

// release forgets all of an environment, so that its name, domains and range can be given out again.
func (s *Service) release(_ context.Context, _ *task.Run, env store.Env) error {
	return s.Store.Update(func(tx *store.Tx) error {
		all := store.Key(env.Name, "")
		for _, key := range store.Apps.Keys(tx, all) {
			release.FreePorts(tx, key, nil)
		}
		store.Apps.DeleteAll(tx, all)
		store.Kept.DeleteAll(tx, all)
		store.Builds.DeleteAll(tx, all)
		store.ServiceImages.DeleteAll(tx, all)
		store.Databases.DeleteAll(tx, all)
		store.Outcomes.DeleteAll(tx, all)
		store.ChartGrants.DeleteAll(tx, store.Key(env.ID, ""))
		secretfile.Forget(tx, target.OfEnv(env))
		s.People.ForgetEnv(tx, env)
		s.SignIn.Forget(tx, env)
		store.Records.Delete(tx, env.Name)
		hosts.ForgetEnv(tx, env)
		crashlogs.Forget(tx, all)
		snapshots.ForgetEnv(tx, env)
		alerts.ForgetEnv(tx, env)
		store.Volumes.Delete(tx, env.ID)
		for _, domain := range slices.Concat(env.Domains(), env.Leaving) {
			store.Domains.Delete(tx, store.DomainKey(domain))
		}
		store.Ranges.Delete(tx, env.Range.String())
		store.Envs.Delete(tx, env.Name)
		return nil
	})
}
