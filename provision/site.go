package provision

import (
	"cmp"
	"path"

	"dodo/apps"
	"dodo/deploy/kube"
	"dodo/deploy/selector"
	"dodo/store"
	"dodo/store/repo"
)

// site is where apps go: an environment, or a cluster's infrastructure. Both
// take one path from a file in a repository to a release.
type site struct {
	env     store.Env
	cluster string
	// early is for the bootstrap's own work, which does not wait for the bootstrap.
	early bool
}

func infraSite(cluster string) site {
	return siteOf(store.Env{ID: InfraName, Name: InfraName, Cluster: cluster, State: store.EnvReady})
}

func siteOf(env store.Env) site { return site{env: env, cluster: env.Cluster} }

// siteRef names a site in a stored task.
type siteRef struct {
	envRef
	Cluster string `json:"cluster,omitempty"`
}

func (s site) isInfra() bool { return s.env.ID == InfraName }

func (s site) ref() siteRef {
	if s.isInfra() {
		return siteRef{Cluster: s.cluster}
	}
	return siteRef{envRef: refTo(s.env)}
}

func (s *Service) loadSite(ref siteRef) (site, error) {
	if ref.Env == "" {
		return infraSite(ref.Cluster), nil
	}
	env, err := s.loadEnv(ref.envRef)
	return siteOf(env), err
}

func (s site) space() kube.Namespace {
	if s.isInfra() {
		return kube.System
	}
	return kube.Namespace{Env: s.env.Name, ID: s.env.ID}
}

// command spells one for the site's apps.
func (s site) command(verb string) string {
	if s.isInfra() {
		return "ssh dodo infra " + verb + " " + cmp.Or(s.cluster, selector.All)
	}
	return "ssh dodo app " + verb + " " + s.env.Name
}

func (s site) name() string {
	if s.isInfra() {
		return cmp.Or(s.cluster, "the fleet")
	}
	return s.env.Name
}

func (s site) kind() apps.Kind {
	if s.isInfra() {
		return apps.Infra
	}
	return apps.Env
}

// appDir is the folder of the site's app files, with a final slash.
func (s site) appDir() string {
	if s.isInfra() && s.cluster != "" {
		return path.Join("clusters", s.cluster, "apps") + "/"
	}
	return "apps/"
}

func (s site) appPath(app string) string { return s.appDir() + app + ".yaml" }

// fileOf is appPath, or the fleet's file if the cluster has none of its own.
func (s site) fileOf(tree *repo.Tree, app string) string {
	if fleet := (site{}).appPath(app); s.isInfra() && !tree.Has(s.appPath(app)) && tree.Has(fleet) {
		return fleet
	}
	return s.appPath(app)
}

// infraApps starts the key of every infrastructure app.
const infraApps = InfraName + ":"

// appKey is an app's key in the store; with no app, the prefix of all of them.
func (r siteRef) appKey(app string) string {
	if r.Env == "" {
		return store.Key(infraApps+r.Cluster, app)
	}
	return store.Key(r.Env, app)
}

func (r siteRef) appClaim(app string) string { return "app/" + r.appKey(app) }
