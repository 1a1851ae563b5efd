package release

import (
	"context"
	"errors"
	"slices"

	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const (
	publishStep task.Kind[target.AppRef] = "app.publish"

	maxAwaited = 10
)

// publish is the step that gives an installed app its routes, and waits until the ingress serves them.
func (s *Steps) publish(ctx context.Context, run *task.Run, ref target.AppRef) error {
	app, err := s.Wanted(run, ref)
	if err != nil {
		return err
	}
	if env, ok := app.Target.(target.Env); ok {
		if err := s.Hosts.Prepare(ctx, run, env.Record, app.Ref.Revision.Hosts()); err != nil {
			return err
		}
	}
	spec, err := s.Load(ctx, app)
	if err != nil {
		return err
	}
	return s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		if err := s.announcePrivateNames(ctx, c, app); err != nil {
			return err
		}
		if err := s.Clusters.OfferStandby(c, spec.Revision.Access); err != nil {
			return err
		}
		err := s.applyRoutes(ctx, run, c, app, spec)
		if !errors.Is(err, ingress.ErrPortHeld) && !errors.Is(err, helm.ErrNotDeployed) {
			return err
		}
		// The release knows its ports, so it is applied again with another. A crash may have cut that short.
		if err := s.Install(ctx, run, ref); err != nil {
			return err
		}
		return task.Retry(err)
	})
}

// announcePrivateNames leads visitors from outside to a page about the private network, from an environment's first
// private website on. The others are spared that route.
func (s *Steps) announcePrivateNames(ctx context.Context, c *clusters.Cluster, app Subject) error {
	at, isEnv := app.Target.(target.Env)
	access := app.Ref.Revision.Access
	if !isEnv || at.Record.HasPrivateSites || !access.Private || access.Sites == nil {
		return nil
	}
	at.Record.HasPrivateSites = true
	built, err := s.Isolation.Apply(ctx, c, at.Record)
	if err != nil {
		return err
	}
	return target.EditEnv(s.Store, at.Record, func(env *store.Env) { env.HasPrivateSites, env.Isolation = true, built })
}

// Republish gives the revision that runs the routes that it should have now, as after a host name is proved.
func (s *Steps) Republish(ctx context.Context, run *task.Run, ref target.AppRef) error {
	app, err := s.Current(ref)
	if err != nil || !app.Record.HasRelease() {
		return err
	}
	app.Ref, app.Record.Previous = ref.At(app.Record.Applied), app.Record.Applied
	spec, err := s.Load(ctx, app)
	if err != nil {
		return err
	}
	return s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		return s.applyRoutes(ctx, run, c, app, spec)
	})
}

func (s *Steps) applyRoutes(
	ctx context.Context, run *task.Run, c *clusters.Cluster, app Subject, spec *appspec.App,
) error {
	record := app.Record
	routes, err := spec.DeployedRoutes(ctx, c, record.Ports)
	if err != nil {
		return err
	}
	objects, err := c.Ingress.Publish(ctx, app.Namespace(), spec.Name, routes, record.Routes)
	if err != nil {
		return err
	}
	held := portTargets(spec.HeldPorts())
	if slices.Equal(objects, record.Routes) && len(record.Ports) <= len(held) {
		return nil
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		FreePorts(tx, app.Ref.Key(), held)
		store.Apps.Edit(tx, app.Ref.Key(), func(record *store.App) { record.Routes = objects })
		return nil
	})
	if err != nil {
		return err
	}
	if pods, _ := c.Workloads.Pods(ctx, app.Namespace(), spec.Name); len(pods) > 0 && !spec.Diverted {
		run.Await("", false)
		// The objects that lead to dodo are gone, as when a stopped app starts.
		if len(objects) < len(record.Routes) {
			c.Ingress.AwaitUndiverted(ctx, app.Namespace(), spec.Name, routes)
		}
		awaitRoutes(ctx, c, spec, routes, record.Previous)
	}
	return nil
}

// awaitRoutes returns once the ingress serves an app's websites, and no longer serves those of the revision before.
func awaitRoutes(
	ctx context.Context, c *clusters.Cluster, a *appspec.App, routes ingress.Routes, before store.Revision,
) {
	sites := routes.Websites
	// Traefik takes up all that has been applied in one go, so the last few stand for many.
	for _, site := range sites[max(len(sites)-maxAwaited, 0):] {
		if site.RedirectTo != "" {
			site.Guarded = false // no request gets as far as the gate
		} else if !site.Guarded && before.Access.Auth != "" {
			c.Ingress.AwaitUnguarded(ctx, site)
		}
		c.Ingress.AwaitWebsite(ctx, a.Name, site)
	}
	if a.IsPrivate() && !before.Access.Private {
		for _, address := range before.URLs {
			c.Ingress.AwaitWithdrawn(ctx, address)
		}
	}
}

// closeRoutes guards or withdraws an open app's routes before a revision that closes it counts as applied, as its job
// may never get to publishing. Their records stay as they were, so that repair makes them fit whichever revision is
// left.
func (s *Steps) closeRoutes(ctx context.Context, c *clusters.Cluster, app Subject, public map[string]int) error {
	from, to := app.Record.Applied.Access, app.Ref.Revision.Access
	closes := to.Private || to.Auth != "" && from.Auth == ""
	if app.Record.Applied.Hash == "" || from.Private || !closes {
		return nil
	}
	var routes ingress.Routes
	if !to.Private {
		routes = s.guardedRoutes(ctx, c, app, public)
	}
	objects, err := c.Ingress.Publish(ctx, app.Namespace(), app.Ref.App, routes, app.Record.Routes)
	if err != nil {
		return err
	}
	return target.EditApp(s.Store, app.Ref, func(record *store.App) {
		for _, o := range objects {
			isSame := func(known store.Object) bool { return known.Kind == o.Kind && known.Name == o.Name }
			if !slices.ContainsFunc(record.Routes, isSame) {
				record.Routes = append(record.Routes, o)
			}
		}
	})
}

// guardedRoutes are those of the revision that runs, behind the gate, which lets everybody pass until the new one is
// applied. Routes that cannot be worked out are left out, and so withdrawn.
func (s *Steps) guardedRoutes(
	ctx context.Context, c *clusters.Cluster, app Subject, public map[string]int,
) ingress.Routes {
	running, err := s.Loader.Load(ctx, app.Target, app.Ref.App, app.Record.Applied)
	if err != nil {
		return ingress.Routes{}
	}
	routes, _ := running.DeployedRoutes(ctx, c, public)
	for i := range routes.Websites {
		routes.Websites[i].Guarded = true
	}
	return routes
}
