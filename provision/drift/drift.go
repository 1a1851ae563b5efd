// Package drift finds and repairs what has been changed in a cluster behind dodo's back. Its controller looks at
// whatever the watches have seen touched, and starts a job where an object has really drifted.
package drift

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dodo/deploy/apply"
	"dodo/provision/appspec"
	"dodo/provision/certificates"
	"dodo/provision/clusters"
	"dodo/provision/isolation"
	"dodo/provision/jobs"
	"dodo/provision/relay"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

// Service compares and repairs.
type Service struct {
	Store        *store.Store
	Engine       *task.Engine
	Jobs         *jobs.Service
	Clusters     *clusters.Registry
	Isolation    *isolation.Service
	Certificates *certificates.Service
	Loader       *appspec.Loader
	Releases     *release.Steps
	Relay        *relay.Service
}

// Register says how the package's steps run.
func (s *Service) Register() {
	target.HandleEnvStep(s.Engine, s.Store, repairEnvStep, s.repairEnv)
	repairAppStep.Handle(s.Engine, s.repairApp)
	s.Engine.OnEnd(s.jobEnded)
}

// jobEnded has the controller look at what it left alone while the job was busy with it.
func (s *Service) jobEnded(tx *store.Tx, job task.Job) {
	env, _ := store.Envs.Get(tx, job.Subject)
	tx.AfterCommit(func() {
		s.Clusters.CheckForDrift(env.Cluster, env.Name)
		if job.Scope == target.InfraRepository {
			for _, c := range s.Clusters.All() {
				c.CheckForDrift(target.InfraRepository)
			}
		}
	})
}

// review is Set.Diff or Set.Repair.
type review func(apply.Set, context.Context, []store.Object) ([]store.Object, []apply.Drift, error)

// reviewEnv reviews an environment's own objects, and returns it with their records renewed. The caller holds the lock
// on its certificates.
func (s *Service) reviewEnv(
	ctx context.Context, c *clusters.Cluster, env store.Env, how review,
) (store.Env, []apply.Drift, error) {
	certificateObjects, err := s.Certificates.Objects(c, env)
	if err != nil {
		return env, nil, err
	}
	isolationObjects, err := s.Isolation.Objects(ctx, c, env)
	if err != nil {
		return env, nil, err
	}
	var drifts, more []apply.Drift
	env.Isolation, drifts, err = how(isolationObjects, ctx, env.Isolation)
	if err != nil {
		return env, drifts, err
	}
	env.Certificate, more, err = how(certificateObjects, ctx, env.Certificate)
	return env, append(drifts, more...), err
}

// reviewApp does the same for an app's applied revision. It returns helm.ErrNotDeployed if the release itself has been
// removed or replaced.
func (s *Service) reviewApp(
	ctx context.Context, c *clusters.Cluster, at target.Target, record store.App, how review,
) (store.App, []apply.Drift, error) {
	routes, err := c.Ingress.MarkOutdated(ctx, record.Routes)
	if err != nil {
		return record, nil, err
	}
	record.Routes = routes
	touched, err := c.Kube.Watches.MayHaveDrifted(ctx, slices.Concat(record.Release, record.Routes))
	if err != nil || !touched {
		return record, nil, err
	}
	spec, err := s.Loader.Load(ctx, at, record.Name, record.Applied)
	if err != nil {
		return record, nil, err
	}
	drifts, err := reviewRelease(ctx, c, spec, &record, how)
	for _, drift := range drifts {
		for i, field := range drift.Fields {
			drift.Fields[i].Want = text.Shorten(spec.Hide.Text(field.Want), 200)
			drift.Fields[i].Have = text.Shorten(spec.Hide.Text(field.Have), 200)
		}
	}
	return record, drifts, spec.Hide.Error(err)
}

// reviewRelease reviews an app's chart's objects and its routes, and renews their records.
func reviewRelease(
	ctx context.Context, c *clusters.Cluster, spec *appspec.App, record *store.App, how review,
) ([]apply.Drift, error) {
	namespace := clusters.Namespace(spec.Target)
	objects, err := c.Helm.Installed(ctx, namespace, record.Name, record.Patches(), record.Release)
	if err != nil {
		return nil, err
	}
	var drifts, more []apply.Drift
	record.Release, drifts, err = how(objects, ctx, record.Release)
	if err != nil || len(record.Routes) == 0 {
		return drifts, err
	}
	routes, err := spec.DeployedRoutes(ctx, c, record.Ports)
	if err != nil {
		return drifts, err
	}
	record.Routes, more, err = how(c.Ingress.Routes(namespace, record.Name, routes), ctx, record.Routes)
	return append(drifts, more...), err
}

// summary names what has drifted, and none of the values.
func summary(drifts []apply.Drift) string {
	var parts []string
	for _, drift := range drifts {
		var fields []string
		for _, field := range drift.Fields {
			fields = append(fields, field.Path)
		}
		if drift.Missing {
			fields = []string{"deleted"}
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", drift.Object, text.Shorten(strings.Join(fields, ", "), 80)))
	}
	return strings.Join(parts, ", ")
}
