package target

import (
	"path"
	"strings"

	"dodo/provision/task"
	"dodo/store"
)

// These types are the arguments of stored steps, so their JSON never changes.

// EnvRef names an environment.
type EnvRef struct {
	Env string `json:"env"`
	ID  string `json:"id"`
}

// RefTo names an environment, and no later one of the same name.
func RefTo(env store.Env) EnvRef { return EnvRef{env.Name, env.ID} }

// Ref names a target: an environment or, with none, the infrastructure of a cluster.
type Ref struct {
	EnvRef
	Cluster string `json:"cluster,omitempty"`
}

// IsInfra reports whether the target is an Infra.
func (r Ref) IsInfra() bool { return r.Env == "" }

// Load returns the target as it is now, or ErrEnvGone.
func (r Ref) Load(st *store.Store) (Target, error) {
	if r.IsInfra() {
		return Infra{ClusterName: r.Cluster}, nil
	}
	env, err := LoadEnv(st, r.EnvRef)
	return Env{env}, err
}

// AppKey is an app's key in the store; with no app, the prefix of all of them.
func (r Ref) AppKey(app string) string {
	if r.IsInfra() {
		return store.Key(infraApps+r.Cluster, app)
	}
	return store.Key(r.Env, app)
}

// AppClaim is held by each job that works on an app.
func (r Ref) AppClaim(app string) string { return "app/" + r.AppKey(app) }

// DeployClaim is held by each job that brings an app new code, and BuildClaim while that code is built.
func (r Ref) DeployClaim(app string) string { return "deploy/" + r.AppKey(app) }
func (r Ref) BuildClaim(app string) string  { return "build/" + r.AppKey(app) }

// CronClaim is shared by the jobs that run an app's cron jobs.
func (r Ref) CronClaim(app string) string { return "cron/" + r.AppKey(app) }

// AppOfJob returns the app that a job in the target is about, if it is about one alone.
func (r Ref) AppOfJob(job task.Job) string {
	for _, claim := range job.Claims {
		for _, prefix := range []string{r.AppClaim(""), r.DeployClaim(""), r.CronClaim("")} {
			if app, ok := strings.CutPrefix(claim.Key, prefix); ok {
				return app
			}
		}
	}
	return ""
}

// AppRef names an app, and the revision to bring it to. No revision means that it is to be removed.
type AppRef struct {
	Ref
	App      string         `json:"app"`
	Revision store.Revision `json:"revision,omitzero"`
}

// RefToApp names an app of a target.
func RefToApp(at Target, app string) AppRef { return AppRef{Ref: at.Ref(), App: app} }

// At returns the same app, with a revision to bring it to.
func (r AppRef) At(revision store.Revision) AppRef {
	r.Revision = revision
	return r
}

// Key is the app's in the store.
func (r AppRef) Key() string { return r.AppKey(r.App) }

// Claim is that of a change, which supersedes an earlier one that is stuck.
func (r AppRef) Claim() task.Claim { return task.Claim{Key: r.AppClaim(r.App), Supersede: true} }

// IsIngress reports whether the app is a cluster's own ingress controller.
func (r AppRef) IsIngress() bool { return r.IsInfra() && r.App == IngressApp }

// OwnerOfApp returns the target of an app that shares a repository with at, by the app's key.
func OwnerOfApp(at Target, key string) Target {
	if cluster, ok := strings.CutPrefix(path.Dir(key), infraApps); ok {
		return Infra{ClusterName: cluster}
	}
	return at
}
