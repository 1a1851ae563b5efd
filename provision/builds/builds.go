// Package builds takes an app from source code to a release: it receives a push or fetches from another host, has the
// code built in the cluster, and commits the image to the environment's repository, which rolls it out as any change.
package builds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"dodo/apps"
	"dodo/deploy/object"
	"dodo/deploy/render"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/images"
	"dodo/provision/jobs"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Service has the commands and the steps.
type Service struct {
	Store      *store.Store
	Engine     *task.Engine
	Renderer   *render.Pool
	Repos      *repo.Repos
	Background *background.Group
	Jobs       *jobs.Service
	Clusters   *clusters.Registry
	Images     *images.Service
	Loader     *appspec.Loader
	Changes    *change.Service
	Editors    *appedit.Service
	Apps       *appops.Service
	// BuilderIdle is how long a builder stays after a build.
	BuilderIdle time.Duration
}

const (
	fetchStep   task.Kind[deploy] = "build.fetch"
	buildStep   task.Kind[deploy] = "build.image"
	releaseStep task.Kind[deploy] = "build.release"
)

// Register says how the package's steps run.
func (s *Service) Register() {
	fetchStep.Handle(s.Engine, s.fetch)
	buildStep.Handle(s.Engine, s.build)
	releaseStep.Handle(s.Engine, s.release)
}

// deploy is the arguments of all steps. Its app may be a preview.
type deploy struct {
	target.AppRef
	Branch string `json:"branch"`
	// Commit is empty for code that is fetched.
	Commit  string `json:"commit,omitempty"`
	NoCache bool   `json:"noCache,omitempty"`
	// ByAdmin lifts the rule on private addresses, as for a server admin's own command.
	ByAdmin bool `json:"byAdmin,omitempty"`
}

// owner is the app whose code and settings are built.
func (d deploy) owner() string   { return apps.OwnerOf(d.App) }
func (d deploy) isPreview() bool { return d.owner() != d.App }

// queue is that of the builds which run one at a time. A stranger's branch must not hold up what is deployed.
func (d deploy) queue() string {
	if d.isPreview() {
		return "previews"
	}
	return release.AppsQueue
}

// builderOf names the builder of a deploy. A build can read its builder's cache and the secrets of later builds there,
// so previews have another than what is deployed, and an app has its own if somebody may deploy only that app.
func (s *Service) builderOf(d deploy) (name string, err error) {
	name = d.queue()
	err = s.Store.View(func(tx *store.Tx) error {
		if store.HasOwnWriters(tx, d.Env, d.owner()) {
			name += "-" + object.Digest([]byte(d.owner()))[:8]
		}
		return nil
	})
	return name, err
}

// tasks are those of a deploy. A newer one ends the build at once, and a release only if that is stuck.
func (d deploy) tasks(at target.Env) *task.Task {
	what := cmp.Or(repo.Short(d.Commit), d.Branch)
	building := task.Sequence("Build", buildStep.Step("Build the image", d).
		Claiming(release.BuilderClaim(d.EnvRef, d.queue())))
	if d.Commit == "" {
		building.Tasks = slices.Insert(building.Tasks, 0, fetchStep.Step("Fetch the code", d))
	}
	building.Claiming(task.Claim{Key: d.BuildClaim(d.App), Supersede: true, Yields: true})
	title := fmt.Sprintf("Deploy %s to %s in %s", what, d.App, at)
	root := task.Sequence(title, building, releaseStep.Step("Release", d))
	return root.Claiming(append(at.Claims(), task.Claim{Key: d.DeployClaim(d.App), Supersede: true})...)
}

// start submits a deploy in an actor's name.
func (s *Service) start(actor *authz.Actor, at target.Env, d deploy, timeout time.Duration) (job jobs.Job, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		if err := s.Jobs.CheckBacklog(actor); err != nil {
			return err
		}
		if _, err := at.Reload(tx); err != nil {
			return err
		}
		job = s.Jobs.SubmitFor(tx, actor, jobs.Request{Target: at, Tasks: d.tasks(at), Timeout: timeout})
		return nil
	})
	return job, err
}

// codeApp is an app's file as its environment last accepted it.
type codeApp struct {
	apps.Spec
	name string
	at   target.Env
	tree *repo.Tree
	code repo.Code
	// exists is false for an app that a first push would make.
	exists bool
}

// open reads an app's settings, and refuses one that is not built from code.
func (s *Service) open(env store.Env, name string) (codeApp, error) {
	a := codeApp{Spec: apps.Spec{Source: apps.ImageChart, Build: new(apps.Build)}, name: name, at: target.OfEnv(env)}
	if err := errors.Join(apps.CheckName("app", name), target.CheckChangeable(env)); err != nil {
		return a, err
	}
	var err error
	a.code = s.Repos.Code(env.ID, name)
	a.tree, err = s.Repos.Get(env.Name).At(env.Revision)
	if err != nil || !a.tree.Has(target.AppPath(a.at, name)) {
		return a, err
	}
	file, err := appspec.ReadFile(a.tree, target.AppPath(a.at, name))
	if err != nil {
		return a, err
	}
	a.Spec, a.exists = file.Spec, true
	return a, nil
}

func (a codeApp) checkBuilt() error {
	switch {
	case !a.RunsImage():
		return errs.Conflict.Errorf("%s comes from a chart, and is not built from code", a.name).
			Hint("use another name for your code")
	case a.Build == nil:
		return errs.Conflict.Errorf("%s runs an image, and is not built from code", a.name).
			Hint("to change that: %s %s --branch main", a.at.Command("update"), a.name)
	}
	return nil
}

// openBuilt is open for an app that must be there, and be built from code.
func (s *Service) openBuilt(env store.Env, name string) (codeApp, error) {
	a, err := s.open(env, name)
	if err != nil {
		return a, err
	}
	if !a.exists {
		return a, errs.NotFound.Errorf("%s has no app %q", env.Name, name).
			Hint("list its apps with: %s", a.at.Command("list"))
	}
	return a, a.checkBuilt()
}

// subjectOf returns the app that a step builds, as it is now.
func (s *Service) subjectOf(d deploy) (codeApp, error) {
	env, err := target.LoadEnv(s.Store, d.EnvRef)
	if err != nil {
		return codeApp{}, err
	}
	return s.openBuilt(env, d.owner())
}

func (s *Service) packLater(code repo.Code) {
	s.Background.Go(func() { background.LogError(s.Background.Context(), code.Pack(s.Background.Context())) })
}
