// Package isolation keeps tenants apart: it gives each environment its namespace, with the quota, network policy and
// rights that belong to it. The objects themselves are made in deploy/tenancy.
package isolation

import (
	"context"

	"dodo/deploy/apply"
	"dodo/deploy/tenancy"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const buildStep task.Kind[target.EnvRef] = "env.walls"

// Service builds the isolation of environments.
type Service struct {
	Store    *store.Store
	Clusters *clusters.Registry
	Domains  *domains.Service
}

// Register says how the package's step runs.
func (s *Service) Register(engine *task.Engine) {
	target.HandleEnvStep(engine, s.Store, buildStep, s.build)
}

// BuildTask creates an environment's namespace, and isolates it.
func BuildTask(env store.Env) *task.Task {
	return buildStep.Step("Create the namespace and isolate it", target.RefTo(env))
}

// PolicyOf says what an environment may have.
func PolicyOf(d *domains.Service, env store.Env) (tenancy.Policy, error) {
	foreign, err := d.Foreign(env.Domains())
	if err != nil {
		return tenancy.Policy{}, err
	}
	policy := tenancy.Policy{
		Domains: env.Domains(), Portal: env.Portal(), Quota: env.Quota, ForeignHosts: foreign, Allowed: env.Allowed,
		HasPrivateSites: env.HasPrivateSites,
	}
	err = d.Store.View(func(tx *store.Tx) error {
		policy.ProvedHosts = domains.ProvedHosts(tx, env)
		return nil
	})
	return policy, err
}

// Objects are those that isolate an environment, as they should be now.
func (s *Service) Objects(ctx context.Context, c *clusters.Cluster, env store.Env) (apply.Set, error) {
	policy, err := PolicyOf(s.Domains, env)
	if err != nil {
		return apply.Set{}, err
	}
	return c.Tenancy.Isolation(ctx, clusters.EnvNamespace(env), policy)
}

// Apply brings the objects that an environment has recorded up to date, and returns their new records.
func (s *Service) Apply(ctx context.Context, c *clusters.Cluster, env store.Env) ([]store.Object, error) {
	objects, err := s.Objects(ctx, c, env)
	if err != nil {
		return nil, err
	}
	return objects.Apply(ctx, env.Isolation)
}

func (s *Service) build(ctx context.Context, run *task.Run, env store.Env) error {
	return s.Clusters.RunStep(ctx, run, env.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		if err := c.Tenancy.ClaimNamespace(ctx, clusters.EnvNamespace(env), env.Isolation, run.Await); err != nil {
			return err
		}
		built, err := s.Apply(ctx, c, env)
		if err != nil {
			return err
		}
		return target.EditEnv(s.Store, env, func(env *store.Env) { env.Isolation = built })
	})
}
