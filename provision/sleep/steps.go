package sleep

import (
	"context"
	"errors"
	"time"

	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/provision/clusters"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	sleepStep task.Kind[target.AppRef] = "app.sleep"
	wakeStep  task.Kind[target.AppRef] = "app.wake"
)

func sleepTasks(at target.Target, app string) *task.Task {
	step := sleepStep.Step("Lead its requests to dodo, and stop its pods", target.RefToApp(at, app))
	tasks := release.Operation("Put", at, app, step)
	tasks.Title += " to sleep"
	return tasks
}

// WakeStep is for a job that holds the whole environment, during which no visitor could wake the app.
func WakeStep(at target.Target, app string) *task.Task {
	return wakeStep.Step("Wake "+app, target.RefToApp(at, app))
}

// wakeTasks do not keep a visitor waiting for a backup.
func wakeTasks(at target.Target, app string) *task.Task {
	step := wakeStep.Step("Start its pods, and lead its requests to them", target.RefToApp(at, app))
	tasks := release.Operation("Wake", at, app, step)
	tasks.Claims[len(tasks.Claims)-1].Urgent = true
	return tasks
}

// sleeper is an app in its cluster, during one of the steps.
type sleeper struct {
	*Service
	release.Subject
	run     *task.Run
	cluster *clusters.Cluster
	objects apply.Set
}

func (s *Service) inCluster(
	ctx context.Context, run *task.Run, ref target.AppRef, work func(*sleeper, context.Context) error,
) error {
	app, err := s.Releases.Current(ref)
	if err != nil || !app.Record.DataAllows(store.DataRun) || app.Record.Applied.Hash == "" {
		return err
	}
	return s.Releases.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		objects, err := c.Helm.Installed(ctx, app.Namespace(), ref.App, app.Record.Patches(), app.Record.Release)
		if err != nil {
			return err
		}
		return work(&sleeper{s, app, run, c, objects}, ctx)
	})
}

func (s *Service) sleep(ctx context.Context, run *task.Run, ref target.AppRef) error {
	return s.inCluster(ctx, run, ref, (*sleeper).fallAsleep)
}

func (s *Service) wake(ctx context.Context, run *task.Run, ref target.AppRef) error {
	return s.inCluster(ctx, run, ref, (*sleeper).wakeUp)
}

// fallAsleep stops the pods only once no request can reach them, and none is under way.
func (z *sleeper) fallAsleep(ctx context.Context) error {
	if z.Record.Applied.SleepAfter == 0 || z.Record.Applied.Stopped || z.Record.Asleep {
		return nil
	}
	key := keyOf(z.Ref)
	visits := z.edit(key, func(a *activity) { a.answers = false }).visits
	routes, err := z.divert(ctx, true)
	if err == nil {
		err = z.cluster.Ingress.AwaitDiverted(ctx, z.Namespace(), key.app, routes)
	}
	isOpen := false
	if err == nil && len(routes.Websites) > 0 {
		isOpen, err = z.cluster.Ingress.HasConnections(ctx, z.Namespace(), key.app)
	}
	if now := z.activityOf(key); err != nil || isOpen || now.open > 0 || now.visits != visits {
		defer z.run.Note("it stays awake")
		return errors.Join(err, z.wakeUp(ctx))
	}
	return z.scale(ctx, true)
}

// wakeUp leaves an app that does not start awake, like any other that fails.
func (z *sleeper) wakeUp(ctx context.Context) error {
	if !z.Record.Diverted {
		return nil
	}
	if err := z.scale(ctx, false); err != nil {
		return err
	}
	unready := z.awaitAnswering(ctx)
	if ctx.Err() != nil {
		return unready
	}
	z.run.Note("")
	z.keepAwake(keyOf(z.Ref))
	_, err := z.divert(ctx, false)
	return errors.Join(unready, err)
}

func (z *sleeper) scale(ctx context.Context, asleep bool) error {
	objects, err := z.objects.Asleep(asleep).Rescale(ctx, z.Record.Release)
	if err != nil {
		return err
	}
	z.Record.Asleep, z.Record.Release = asleep, objects
	return target.EditApp(z.Store, z.Ref, func(record *store.App) { record.Asleep, record.Release = asleep, objects })
}

func (z *sleeper) routes(ctx context.Context, diverted bool) (ingress.Routes, error) {
	spec, err := z.Loader.Load(ctx, z.Target, z.Ref.App, z.Record.Applied)
	if err != nil {
		return ingress.Routes{}, err
	}
	spec.Diverted = diverted
	return spec.DeployedRoutes(ctx, z.cluster, z.Record.Ports)
}

// divert leads the app's routes to dodo, or back. The record says so for as long as any of them may lead there.
func (z *sleeper) divert(ctx context.Context, diverted bool) (ingress.Routes, error) {
	routes, err := z.routes(ctx, diverted)
	if err != nil {
		return routes, err
	}
	if diverted {
		if err := target.EditApp(z.Store, z.Ref, func(record *store.App) { record.Diverted = true }); err != nil {
			return routes, err
		}
		z.Record.Diverted = true
	}
	objects, err := z.cluster.Ingress.Publish(ctx, z.Namespace(), z.Ref.App, routes, z.Record.Routes)
	if err != nil {
		return routes, err
	}
	z.Record.Routes = objects
	return routes, target.EditApp(z.Store, z.Ref, func(record *store.App) {
		record.Routes, record.Diverted = objects, diverted
	})
}

// awaitAnswering lets the visitors through as soon as each workload has a pod that is ready, and returns once Traefik
// could reach those too.
func (z *sleeper) awaitAnswering(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, wakeTimeout-5*time.Second,
		errs.JobFailed.Errorf("it has not started").Hint("see why with: %s %s", z.Target.Command("status"), z.Ref.App))
	defer cancel()
	z.run.Await("waiting for its pods", false)
	routes, err := z.routes(ctx, false)
	if err != nil {
		return err
	}
	hide := z.Loader.Redactor(ctx, z.Target, z.Record)
	err = z.cluster.Workloads.AwaitServers(ctx, z.Namespace(), z.Ref.App, z.Record.Release, z.objects.Servers(),
		release.Progress(z.run, hide))
	if err != nil {
		return hide.Error(err)
	}
	for _, site := range routes.Websites {
		if err := z.cluster.Ingress.AwaitListening(ctx, z.Namespace(), site.Backend); err != nil {
			return err
		}
	}
	z.edit(keyOf(z.Ref), func(a *activity) { a.answers = true })
	z.changed.Send()
	return z.cluster.Ingress.AwaitEndpoints(ctx, z.Namespace(), z.Ref.App, routes)
}
