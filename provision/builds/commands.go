package builds

import (
	"cmp"
	"context"
	"errors"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/jobs"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Rebuild asks for an app's latest code to be built and released. With Preview, that is the preview of a branch.
type Rebuild struct {
	appops.Request
	Preview string
	NoCache bool
}

// Rebuild starts that job, and returns it with the name of the app that it is for.
func (s *Service) Rebuild(ctx context.Context, actor *authz.Actor, req Rebuild) (job jobs.Job, app string, err error) {
	actor = actor.ForApp(req.App)
	env, err := actor.Env(req.Target.Text, store.Write)
	if err != nil {
		return job, "", err
	}
	if record, _, _ := store.Apps.Read(s.Store,
		target.RefToApp(target.OfEnv(env), req.App).Key()); record.Desired.Compose {
		job, err = s.rebuildServices(ctx, actor, req)
		return job, req.App, err
	}
	a, err := s.openBuilt(env, apps.OwnerOf(req.App))
	if err != nil {
		return job, "", err
	}
	d, err := a.latest(req.App, req.Preview)
	if err != nil {
		return job, "", err
	}
	d.NoCache, d.ByAdmin = req.NoCache, actor.Whoami().Admin
	job, err = s.start(actor, a.at, d, req.Timeout)
	return job, d.App, err
}

var errNoCode = errors.New("has no code yet")

// latest is the deploy of an app's newest code, or of a preview's, which is given by its name or by its branch.
func (a codeApp) latest(name, previewBranch string) (deploy, error) {
	d := deploy{AppRef: target.RefToApp(a.at, name), Branch: a.Build.Branch}
	switch {
	case previewBranch != "" && (a.Build.Git != "" || previewBranch == d.Branch):
		return d, errs.Invalid.
			Errorf("a preview is for a branch that was pushed to dodo, beside the one that is deployed")
	case previewBranch != "":
		if err := errors.Join(repo.CheckBranchName(previewBranch), a.checkPreviewName(previewBranch)); err != nil {
			return d, err
		}
		d.App, _ = a.previewOf(previewBranch)
		d.Branch = previewBranch
	case name != a.name:
		file, err := appspec.ReadFile(a.tree, target.AppPath(a.at, name))
		if err != nil || file.Preview == nil {
			return d, errs.NotFound.Errorf("%s has no preview %q", a.name, text.Shorten(name, 60)).
				Hint("start one with: %s %s --preview BRANCH", a.at.Command("rebuild"), a.name)
		}
		d.Branch = file.Preview.Branch
	case a.Build.Git != "":
		return d, nil
	}
	if d.Commit = a.code.Wanted(d.Branch); d.Branch == "" || d.Commit == "" {
		branch := cmp.Or(d.Branch, "main")
		return d, errs.NotFound.Errorf("%s %w on the branch %s", a.name, errNoCode, branch).
			Hint("push it with: git push dodo:%s/%s %s", a.at, a.name, branch)
	}
	return d, nil
}

// Configure installs or updates an app with settings for its build. If they change its image, and there is code, it
// returns the job that builds that, whose release then follows the change's own job.
func (s *Service) Configure(
	ctx context.Context, actor *authz.Actor, req appops.Request, settings appedit.Settings, isNew bool,
) (job jobs.Job, err error) {
	if err := s.settleRemote(ctx, actor, req, &settings); err != nil {
		return job, err
	}
	if isNew {
		job, err = s.Apps.Install(ctx, actor, appops.Install{Request: req, Settings: settings})
	} else {
		job, err = s.Apps.Update(ctx, actor, appops.Update{Request: req, Settings: settings})
	}
	if err != nil || req.DryRun != nil || !settings.Build.ChangesImage() {
		return job, err
	}
	deploying, _, err := s.Rebuild(ctx, actor, Rebuild{Request: req})
	if errors.Is(err, errNoCode) {
		return job, nil
	}
	return deploying, err
}

// IsFetched reports whether the actor may see an app, and it is built from another host.
func (s *Service) IsFetched(actor *authz.Actor, req appops.Request) bool {
	env, err := actor.ForApp(req.App).Env(req.Target.Text, store.Read)
	if err != nil {
		return false
	}
	a, err := s.openBuilt(env, req.App)
	return err == nil && a.Build.Git != ""
}

// Dockerfile returns the one with which an app's latest code is built.
func (s *Service) Dockerfile(ctx context.Context, actor *authz.Actor, req appops.Request) (string, error) {
	env, err := actor.ForApp(req.App).Env(req.Target.Text, store.Read)
	if err != nil {
		return "", err
	}
	a, err := s.openBuilt(env, apps.OwnerOf(req.App))
	if err != nil {
		return "", err
	}
	a.Build.Git = "" // what was last fetched will do
	d, err := a.latest(req.App, "")
	if err != nil {
		return "", err
	}
	_, found, err := a.inspect(ctx, d.App, d.Commit)
	return string(found.Dockerfile), err
}
