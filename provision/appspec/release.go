package appspec

import (
	"context"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/manifest"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// Release is a complete app as Helm gets it. public has the ports that the app has been given.
func (a *App) Release(public map[string]int) helm.Release {
	values := map[string]any{}
	maps.Copy(values, a.Values)
	if a.Revision.HelmNumbers {
		values = apps.HelmNumbers(values)
	}
	a.Chart.PassInputs(values)
	release := helm.Release{
		Namespace: clusters.Namespace(a.Target), Name: a.Name, Chart: a.Chart.Archive,
		Values: values, Patches: a.Revision.Patches, StartTimeout: a.startTimeout(), IsCode: a.Build != nil,
	}
	env, isEnv := a.Target.(target.Env)
	release.Domains, release.Allowed = a.Target.Domains(), env.Record.Allowed
	// An app can still be stopped when its pods may no longer read from the API server.
	release.Allowed.ReadAPI = release.Allowed.ReadAPI || a.Stopped
	switch {
	case isEnv && a.Chart.Compose != nil:
		release.Compose = a.composeInput(env.Record)
	case isEnv && a.Chart.Defined:
		own := a.dodoValues(env.Record, public)
		if a.RunsImage() {
			a.addImageValues(values, own)
		}
		values["dodo"] = own
	}
	return release
}

// dodoValues tell a chart with a dodo.yaml its addresses, in .Values.dodo.
func (a *App) dodoValues(env store.Env, public map[string]int) map[string]any {
	websites, ports := []any{}, []any{}
	for _, w := range a.Sites {
		websites = append(websites, map[string]any{"url": w.URL(), "host": w.Host, "path": w.Path, "port": w.Port})
	}
	for _, p := range a.Published {
		ports = append(ports,
			map[string]any{"protocol": p.Transport(), "port": string(p.Port), "public": public[p.Target()]})
	}
	values := map[string]any{
		"env": env.Name, "domain": env.Domain, "private": a.IsPrivate(), "websites": websites, "ports": ports,
	}
	if a.clientSecret != "" {
		values["oidc"] = map[string]any{
			"issuer": auth.Issuer(env), "clientID": a.Name, "clientSecret": a.clientSecret, "adminGroup": auth.Admins,
		}
	}
	return values
}

// Routes finds, among the objects of its release, the pods behind each of the app's websites and ports.
func (a *App) Routes(objects *manifest.Manifest, public map[string]int) (routes ingress.Routes, err error) {
	access := a.Revision.Access
	for i, w := range a.Sites {
		backend, err := ingress.FindBackend(objects, w.Service, w.Port, "TCP")
		if err != nil {
			return routes, a.Doc.Errorf(Item("websites", i), "%s: %w", w.URL(), err)
		}
		if a.Revision.SleepAfter != 0 && !backend.SpeaksPlainHTTP() {
			return routes, a.Doc.Wrap([]string{"sleepAfter"}, errs.Invalid.
				Errorf("%s speaks gRPC or HTTPS, and dodo can hold only plain HTTP for an app that sleeps", w.URL()).
				Hint("use --sleep-after off"))
		}
		if !access.Private {
			routes.Websites = append(routes.Websites, a.websiteRoutes(w, backend)...)
		}
	}
	// TCP and UDP to one port of the app share a public port.
	byProtocol := map[string]map[string]ingress.Backend{}
	for i, p := range a.Published {
		backend, err := ingress.FindBackend(objects, p.Service, string(p.Port), p.Transport())
		if err != nil {
			return routes, a.Doc.Errorf(Item("ports", i), "%s: %w", p, err)
		}
		if byProtocol[p.Target()] == nil {
			byProtocol[p.Target()] = map[string]ingress.Backend{}
			routes.Ports = append(routes.Ports, ingress.Port{
				Public: public[p.Target()], Backends: byProtocol[p.Target()],
			})
		}
		byProtocol[p.Target()][p.Transport()] = backend
	}
	return routes, nil
}

// websiteRoutes are a website's own, and those of the hosts that redirect to it, as far as they are proved.
func (a *App) websiteRoutes(w store.Site, backend ingress.Backend) (routes []ingress.Website) {
	add := func(route ingress.Website) {
		if slices.Contains(a.Unproved, route.Host) {
			return
		}
		holdsIt := func(domain string) bool { return strings.HasSuffix("."+route.Host, "."+domain) }
		route.Outside = !slices.ContainsFunc(a.Target.Domains(), holdsIt)
		route.Guarded, route.Backend = a.Revision.Access.Auth != "", backend
		routes = append(routes, route)
	}
	add(ingress.Website{
		Host: w.Host, Path: w.Path, StripPrefix: w.StripPrefix, Wake: a.wakeToken(w), Diverted: a.Diverted,
	})
	for _, redirect := range a.Revision.Redirects {
		if redirect.To == w.URL() {
			add(ingress.Website{Host: redirect.From, Path: "/", RedirectTo: redirect.To})
		}
	}
	return routes
}

// DeployedRoutes is Routes for the release that is in a cluster.
func (a *App) DeployedRoutes(ctx context.Context, c *clusters.Cluster, public map[string]int) (ingress.Routes, error) {
	deployed, err := c.Helm.Deployed(ctx, clusters.Namespace(a.Target), a.Name)
	if err != nil {
		return ingress.Routes{}, err
	}
	return a.Routes(deployed, public)
}
