package clusterops

import (
	"context"
	"fmt"

	"dodo/provision/audit"
	"dodo/provision/certificates"
	"dodo/provision/change"
	"dodo/provision/isolation"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const placeStep task.Kind[placement] = "env.place"

type placement struct {
	target.EnvRef
	Cluster string `json:"cluster"`
}

// startEnvs starts on a cluster the environments that have none yet, and those that it has lost.
func (s *Service) startEnvs(tx *store.Tx, cluster string) {
	for _, env := range store.Envs.List(tx, "") {
		if env.State == store.EnvDeleting || env.Cluster != "" && env.Cluster != cluster {
			continue
		}
		if env.Cluster == "" || env.Lost {
			store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.Lost = false })
			s.startEnv(tx, env, cluster)
		}
		s.restoreData(tx, target.OfEnv(env))
	}
}

// startEnv queues the jobs that start an environment on a cluster. The apps get a job of their own, so that a stuck
// one does not hold the environment.
func (s *Service) startEnv(tx *store.Tx, env store.Env, cluster string) {
	at := target.OfEnv(env)
	s.Jobs.SubmitOwn(tx, at, task.Sequence(fmt.Sprintf("Start environment %s on cluster %s", env.Name, cluster),
		placeStep.Step("Assign the cluster", placement{target.RefTo(env), cluster}),
		isolation.BuildTask(env),
		certificates.IssueTask(env),
		certificates.DeliverTask(env),
	).Claiming(task.Claim{Key: target.EnvClaim(env.ID)}, target.IsolationClaim(env)))

	planned := plan.Plan{Target: at}
	for _, record := range target.Apps(tx, at) {
		if record.Desired.Hash != "" && record.DataAllows(store.DataRun) && !record.AwaitsRestore() {
			planned.Reinstall(record)
		}
	}
	if len(planned.Install)+len(planned.Rebuild) > 0 {
		c := change.Change{Plan: planned, Commit: env.Revision, Title: "Start the apps of " + env.Name}
		s.Changes.Submit(tx, audit.SystemUser, c)
	}
}

// restoreData restores the apps that wait for their data, where a backup of all of dodo has brought it.
func (s *Service) restoreData(tx *store.Tx, at target.Target) {
	for _, record := range target.Apps(tx, at) {
		// The settings of a restore that failed do not go with the data that a backup then copied.
		staged := record.StagedBackup
		if staged == "" || record.AwaitsRestore() {
			continue
		}
		store.Apps.Edit(tx, at.Ref().AppKey(record.Name), func(record *store.App) { record.StagedBackup = "" })
		s.Staging.Renew(staged)
		if record.DataAllows(store.DataRun) || record.Desired.Hash == "" {
			continue
		}
		planned := plan.Plan{Target: at, Intent: plan.Restore{App: record.Name, Staged: staged}}
		planned.Reinstall(record)
		title := fmt.Sprintf("Restore %s in %s", record.Name, at)
		s.Changes.Submit(tx, audit.SystemUser, change.Change{Plan: planned, Commit: at.Revision(), Title: title})
	}
}

func (s *Service) place(_ context.Context, _ *task.Run, args placement) error {
	env, err := target.LoadEnv(s.Store, args.EnvRef)
	if err != nil || env.Cluster != "" {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		if _, err := s.Clusters.Choose(tx, args.Cluster); err != nil {
			return err
		}
		store.Envs.Edit(tx, env.Name, func(env *store.Env) { env.Cluster = args.Cluster })
		s.Domains.Publish(tx, env.Domains()...)
		return nil
	})
}
