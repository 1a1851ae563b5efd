package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dodo/deploy/apply"
	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

const (
	repairEnvStep task.Kind[envRef] = "env.repair"
	repairAppStep task.Kind[appRef] = "app.repair"
)

// Drift is how one object in the cluster differs from what dodo applied.
type Drift = apply.Drift

// review is Set.Diff or Set.Repair.
type review func(apply.Set, context.Context, []store.Object) ([]store.Object, []Drift, error)

// reviewEnv reviews an environment's own objects, and returns it with their records renewed.
func (s *Service) reviewEnv(ctx context.Context, c *cluster, env store.Env, how review) (store.Env, []Drift, error) {
	certificates, _, err := s.certificates(c, env)
	if err != nil {
		return env, nil, err
	}
	set, err := s.walls(ctx, c, env)
	if err != nil {
		return env, nil, err
	}
	var walls, certificate []Drift
	if env.Isolation, walls, err = how(set, ctx, env.Isolation); err == nil {
		env.Certificate, certificate, err = how(certificates, ctx, env.Certificate)
	}
	return env, append(walls, certificate...), err
}

// reviewApp does the same for an app's applied revision. It returns
// helm.ErrNotDeployed if the release itself has been removed or replaced.
func (s *Service) reviewApp(ctx context.Context, c *cluster, at site, record store.App, how review) (store.App, []Drift, error) {
	if touched, err := c.Kube.Watches.MayHaveDrifted(ctx, slices.Concat(record.Release, record.Routes)); !touched || err != nil {
		return record, nil, err
	}
	a, err := s.loadRevision(ctx, at, record.Name, record.Applied)
	if err != nil {
		return record, nil, err
	}
	release, err := c.Helm.Installed(ctx, at.space(), record.Name, record.Applied.Patches, record.Release)
	if err != nil {
		return record, nil, err
	}
	var drifts, more []Drift
	if record.Release, drifts, err = how(release, ctx, record.Release); err == nil && len(record.Routes) > 0 {
		var routes ingress.Routes
		if routes, err = deployedRoutes(ctx, c, a, record); err == nil {
			record.Routes, more, err = how(c.Ingress.Routes(at.space(), a.name, routes), ctx, record.Routes)
		}
	}
	drifts = append(drifts, more...)
	for _, drift := range drifts {
		for i, f := range drift.Fields {
			drift.Fields[i].Want, drift.Fields[i].Have = text.Shorten(a.hide.text(f.Want), 200), text.Shorten(a.hide.text(f.Have), 200)
		}
	}
	return record, drifts, a.hide.error(err)
}

// summary names what has drifted, and none of the values.
func summary(drifts []Drift) string {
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

func noteRepairs(run *task.Run, drifts []Drift) {
	if len(drifts) > 0 {
		run.Note("restored " + summary(drifts))
	} else {
		run.Note("nothing to do")
	}
}

func (s *Service) repairEnv(ctx context.Context, run *task.Run, env store.Env) error {
	return s.onCluster(ctx, run, siteOf(env), func(ctx context.Context, c *cluster) error {
		if err := c.Tenancy.ClaimNamespace(ctx, siteOf(env).space(), env.Isolation, run.Await); err != nil {
			return err
		}
		now, drifts, err := s.reviewEnv(ctx, c, env, apply.Set.Repair)
		if err != nil {
			return err
		}
		// The walls themselves may have changed, as with a new quota or node.
		set, err := s.walls(ctx, c, env)
		if err == nil {
			now.Isolation, err = set.Apply(ctx, now.Isolation)
		}
		if err != nil {
			return err
		}
		if noteRepairs(run, drifts); len(drifts) == 0 && !slices.Equal(now.Isolation, env.Isolation) {
			run.Note("")
		}
		return s.editEnv(env, func(env *store.Env) { env.Isolation, env.Certificate = now.Isolation, now.Certificate })
	})
}

// repairApp aims at the applied revision, whichever that is by the time it runs.
func (s *Service) repairApp(ctx context.Context, run *task.Run, ref appRef) error {
	at, record, err := s.current(ref)
	if err != nil || record.Applied.Hash == "" || record.Held {
		return err
	}
	err = s.onCluster(ctx, run, at, func(ctx context.Context, c *cluster) error {
		now, drifts, err := s.reviewApp(ctx, c, at, record, apply.Set.Repair)
		if err != nil {
			return err
		}
		noteRepairs(run, drifts)
		return s.editApp(ref, func(record *store.App) { record.Release, record.Routes = now.Release, now.Routes })
	})
	if !errors.Is(err, helm.ErrNotDeployed) {
		return err
	}
	run.Logf("the Helm release was removed or replaced; installing it again")
	ref.Revision = record.Applied
	return s.applyAndPublish(ctx, run, ref)
}

func wallsClaim(env store.Env) task.Claim { return task.Claim{Key: "walls/" + env.ID} }

// repairTree mends an environment's own objects first, as its apps need them.
func repairTree(title string, at site, appTasks []*task.Task) *task.Task {
	root := task.Sequence(title)
	if !at.isInfra() {
		root.Claiming(task.Claim{Key: envClaim(at.env), Shared: true})
		root.Tasks = append(root.Tasks, repairEnvStep.Step("Check the namespace and its walls", refTo(at.env)).Claiming(wallsClaim(at.env)))
	}
	if len(appTasks) > 0 {
		root.Tasks = append(root.Tasks, task.Together("Check the apps", appTasks...))
	}
	return root
}

func repairTask(at site, app string) *task.Task {
	ref := appRef{siteRef: at.ref(), App: app}
	return repairAppStep.Step(app, ref).Claiming(task.Claim{Key: ref.appClaim(app)})
}
