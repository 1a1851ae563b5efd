package drift

import (
	"context"
	"errors"
	"slices"

	"dodo/deploy/apply"
	"dodo/deploy/helm"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const (
	repairEnvStep task.Kind[target.EnvRef] = "env.repair"
	repairAppStep task.Kind[target.AppRef] = "app.repair"
)

// RepairTasks repair an environment's own objects first, as its apps need them, and then run the apps' tasks.
func RepairTasks(title string, at target.Target, appTasks []*task.Task) *task.Task {
	root := task.Sequence(title).Claiming(at.Claims()...)
	if env, ok := at.(target.Env); ok {
		step := repairEnvStep.Step("Check the namespace and its isolation", target.RefTo(env.Record))
		root.Tasks = append(root.Tasks, step.Claiming(target.IsolationClaim(env.Record)))
	}
	if len(appTasks) > 0 {
		root.Tasks = append(root.Tasks, task.Together("Check the apps", appTasks...))
	}
	return root
}

// RepairAppTask brings an app's objects back to its applied revision, whichever that is by the time it runs.
func RepairAppTask(at target.Target, app string) *task.Task {
	return repairAppStep.Step(app, target.RefToApp(at, app)).Claiming(task.Claim{Key: at.Ref().AppClaim(app)})
}

func noteRepairs(run *task.Run, drifts []apply.Drift) {
	if len(drifts) > 0 {
		run.Note("restored " + summary(drifts))
	} else {
		run.Note("nothing to do")
	}
}

func (s *Service) repairEnv(ctx context.Context, run *task.Run, env store.Env) error {
	return s.Clusters.RunStep(ctx, run, env.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		if err := c.Tenancy.ClaimNamespace(ctx, clusters.EnvNamespace(env), env.Isolation, run.Await); err != nil {
			return err
		}
		env, unlock, err := s.Certificates.Lock(ctx, env)
		if err != nil {
			return err
		}
		defer unlock()
		now, drifts, err := s.reviewEnv(ctx, c, env, apply.Set.Repair)
		if err != nil {
			return err
		}
		// The isolation itself may have changed, as with a new quota or node.
		now.Isolation, err = s.Isolation.Apply(ctx, c, now)
		if err != nil {
			return err
		}
		if len(drifts) == 0 && !slices.Equal(now.Isolation, env.Isolation) {
			run.Note("")
		} else {
			noteRepairs(run, drifts)
		}
		return target.EditEnv(s.Store, env, func(env *store.Env) {
			env.Isolation, env.Certificate = now.Isolation, now.Certificate
		})
	})
}

func (s *Service) repairApp(ctx context.Context, run *task.Run, ref target.AppRef) error {
	app, err := s.Releases.Current(ref)
	if err != nil || app.Record.Applied.Hash == "" || !app.Record.DataAllows(store.DataRun) {
		return err
	}
	err = s.Releases.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		now, drifts, err := s.reviewApp(ctx, c, app.Target, app.Record, apply.Set.Repair)
		if err != nil {
			return err
		}
		noteRepairs(run, drifts)
		return target.EditApp(s.Store, ref, func(record *store.App) {
			record.Release, record.Routes = now.Release, now.Routes
		})
	})
	if !errors.Is(err, helm.ErrNotDeployed) {
		return err
	}
	run.Logf("the Helm release was removed or replaced; installing it again")
	return s.Releases.InstallAndPublish(ctx, run, ref.At(app.Record.Applied))
}
