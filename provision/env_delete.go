package provision

import (
	"context"
	"fmt"
	"time"

	"dodo/apps/builtin/certs"
	"dodo/provision/task"
	"dodo/store"
)

func deleteTree(env store.Env, abandon bool) *task.Task {
	ref := refTo(env)
	steps := []*task.Task{
		deleteNamespaceStep.Step("Delete the namespace, with its apps and data", ref),
		deleteZoneStep.Step("Delete the zone, keys and certificates", ref),
		deleteRepoStep.Step("Delete the repository", ref),
		releaseStep.Step("Release name, domain and address range", ref),
	}
	if abandon {
		steps = steps[1:]
	}
	return task.Sequence("Delete environment "+env.Name, steps...).Claiming(task.Claim{Key: envClaim(env), Supersede: true})
}

// DeleteEnv starts the job that removes an environment and all its data. With
// force, what it has in a cluster that does not answer is left there.
func (a *Actor) DeleteEnv(name, confirm string, force bool, timeout time.Duration) (job Job, err error) {
	err = a.updateEnv(name, store.Admin, func(tx *store.Tx, env store.Env) error {
		if force {
			if err := a.needAdmin(tx); err != nil {
				return err
			}
			if c := a.cluster(env.Cluster); c == nil || c.Kube.Unreachable() == nil {
				return fmt.Errorf("--force is for an environment whose cluster is unreachable, which that of %s is not; leave it out", name)
			}
		}
		if confirm != name {
			flags := "--confirm " + name
			if force {
				flags += " --force"
			}
			return fmt.Errorf("this deletes %s with its apps, their data and its repository, for good; to go ahead: ssh dodo env delete %[1]s %s", name, flags)
		}
		job = a.submit(tx, env, deleteTree(env, force), timeout)
		env.State, env.Job = store.EnvDeleting, job.ID
		store.Envs.Put(tx, name, env)
		a.rightsChanged(tx)
		return nil
	})
	return job, err
}

func (s *Service) deleteNamespace(ctx context.Context, run *task.Run, env store.Env) error {
	c := s.cluster(env.Cluster)
	if c == nil {
		return nil
	}
	// Unlike other steps this needs no bootstrap, which may never have worked.
	return outcome(c.Kube.Do(ctx, func(ctx context.Context) error { return c.Tenancy.DeleteNamespace(ctx, siteOf(env).space(), run.Await) }))
}

func (s *Service) deleteZone(_ context.Context, _ *task.Run, env store.Env) error {
	return s.store.Update(func(tx *store.Tx) error {
		for _, domain := range env.Domains() {
			// The base domain goes on being served, under the key that its registrar knows.
			if domain != s.config.BaseDomain {
				s.zones.Remove(tx, domain)
				store.Delegated.Delete(tx, domain)
			}
			certs.Remove(tx, domain)
			store.Orders.Delete(tx, domain)
		}
		tx.AfterCommit(s.delegations.fire) // an order that waits finds out
		s.zones.Defer(tx, s.config.BaseDomain)
		return nil
	})
}

func (s *Service) deleteRepo(ctx context.Context, _ *task.Run, env store.Env) error {
	s.removingRepo.Lock()
	defer s.removingRepo.Unlock()
	r := s.repos.Get(env.Name)
	unlock, err := r.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return r.Remove()
}

func (s *Service) release(_ context.Context, _ *task.Run, env store.Env) error {
	return s.store.Update(func(tx *store.Tx) error {
		all := store.Key(env.Name, "")
		for _, key := range store.Apps.Keys(tx, all) {
			freePorts(tx, key, nil)
		}
		store.Apps.DeleteAll(tx, all)
		store.Kept.DeleteAll(tx, all)
		store.Outcomes.DeleteAll(tx, all)
		store.ChartGrants.DeleteAll(tx, store.Key(env.ID, ""))
		tx.Shred(ageKeyName(env))
		s.forgetAccess(tx, env)
		s.signIn.Forget(tx, env)
		s.vpn.Remove(tx, env, func(store.Device) bool { return true })
		store.Records.Delete(tx, env.Name)
		for _, domain := range env.Domains() {
			store.Domains.Delete(tx, store.DomainKey(domain))
		}
		store.Ranges.Delete(tx, env.Range.String())
		store.Envs.Delete(tx, env.Name)
		return nil
	})
}
