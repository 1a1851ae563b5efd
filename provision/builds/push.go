package builds

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/appedit"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/change"
	"dodo/provision/gitops"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Follow shows a push's job and, if it is done, how an app then stands. It returns the job's failure.
type Follow func(job jobs.Job, app string, remote io.Writer) error

// SplitPath reads the path that git sends for an app's code, such as home/shop or /home/shop.git.
func SplitPath(path string) (env, app string, isCode bool) {
	return strings.Cut(strings.TrimSuffix(strings.Trim(path, "/"), ".git"), "/")
}

// Fetch serves a clone of an app's code.
func (s *Service) Fetch(ctx context.Context, actor *authz.Actor, envName, name string, client repo.Client) error {
	env, err := actor.ForApp(name).Env(envName, store.Read)
	if err != nil {
		return err
	}
	a, err := s.openBuilt(env, name)
	if err != nil {
		return err
	}
	if err := a.code.Init(ctx); err != nil {
		return err
	}
	return a.code.UploadPack(ctx, client)
}

// Push serves a push of an app's code. It reports a branch as moved only if its deploy has succeeded.
func (s *Service) Push(
	ctx context.Context, actor *authz.Actor, envName, name string, client repo.Client, follow Follow,
) error {
	actor = actor.ForApp(name)
	env, err := actor.Env(envName, store.Write)
	if err != nil {
		return err
	}
	a, err := s.open(env, name)
	if err != nil {
		return err
	}
	if err := a.checkPushable(); err != nil {
		return err
	}
	if err := a.code.Init(ctx); err != nil {
		return err
	}
	p := &pusher{Service: s, ctx: ctx, actor: actor, app: a, follow: follow}
	defer func() {
		if !p.app.exists {
			background.LogError(ctx, a.code.RemoveIfUnused(context.WithoutCancel(ctx)))
		} else {
			s.packLater(a.code)
		}
	}()
	return a.code.ReceivePack(ctx, client, p.check, p.moveBranches)
}

func (a codeApp) checkPushable() error {
	if err := a.checkBuilt(); err != nil {
		return err
	}
	if a.Build.Git != "" {
		return errs.Conflict.Errorf("%s is built from %s", a.name, a.Build.Git).
			Hint("push there, or have it take pushes with: %s %s --git none", a.at.Command("update"), a.name)
	}
	return nil
}

// pusher takes one push from its check to the end of its deploys.
type pusher struct {
	*Service
	ctx    context.Context
	actor  *authz.Actor
	app    codeApp
	follow Follow
}

// check is called when git has the pushed objects, and has stored none.
func (p *pusher) check(push *repo.Push) error {
	gitops.DescribePush(p.actor, store.Key(p.app.at.Repository(), p.app.name), push)
	err := p.checkPush(push)
	if err != nil {
		p.actor.Refused(err)
		gitops.Say(push, "error: %v\nNothing was changed.", err)
	}
	return err
}

func (p *pusher) checkPush(push *repo.Push) error {
	if push.OtherOption {
		return errs.Invalid.Errorf("unknown push option").Hint("there are -o preview and -o detach")
	}
	if err := gitops.CheckRefKinds(push); err != nil {
		return err
	}
	if push.IsShallow() {
		return repo.ErrShallow
	}
	if push.Size() == 0 {
		return nil
	}
	return p.Images.CheckRoom(p.app.at.Record)
}

// moveBranches is called when the objects are stored.
func (p *pusher) moveBranches(push *repo.Push) map[string]error {
	refusals := map[string]error{}
	refs := slices.Clone(push.Refs)
	// Of several branches in a first push, the usual one is deployed.
	slices.SortStableFunc(refs, func(a, b repo.RefUpdate) int {
		rank := map[string]int{"refs/heads/main": -2, "refs/heads/master": -1}
		return rank[a.Name] - rank[b.Name]
	})
	for _, ref := range refs {
		branch, isBranch := ref.Branch()
		if !isBranch {
			continue
		}
		if err := p.moveBranch(push, branch, ref.New); err != nil {
			p.actor.Refused(err)
			gitops.Say(push, "error: %v", err)
			refusals[ref.Name] = errors.New("not deployed, or not stored; see above")
		}
	}
	return refusals
}

func (p *pusher) moveBranch(push *repo.Push, branch, commit string) error {
	if err := errors.Join(repo.CheckBranchName(branch), p.reopen()); err != nil {
		return err
	}
	a := p.app
	preview, hasPreview := a.previewOf(branch)
	switch deployed := a.Build.Branch; {
	case commit == "":
		return p.deleteBranch(push, branch)
	case push.Preview && (deployed == "" || deployed == branch):
		return errs.Invalid.Errorf("a preview is for a branch beside the one that is deployed").
			Hint("push that one first, without -o preview")
	case deployed == "" || deployed == branch:
		return p.deploy(push, deploy{AppRef: target.RefToApp(a.at, a.name), Branch: branch, Commit: commit})
	case push.Preview || hasPreview:
		if err := a.checkPreviewName(branch); err != nil {
			return err
		}
		return p.deploy(push, deploy{AppRef: target.RefToApp(a.at, preview), Branch: branch, Commit: commit})
	}
	if err := errors.Join(p.actor.Record(), a.code.SetBranch(p.ctx, branch, commit)); err != nil {
		return err
	}
	gitops.Say(push, "Stored and not deployed: only %s is. To deploy it: git push REMOTE %s:%[1]s\n"+
		"To run it beside that: %[3]s %[4]s --preview %[2]s", a.Build.Branch, branch, a.at.Command("rebuild"), a.name)
	return a.code.SetWanted(p.ctx, branch, commit)
}

// reopen reads the app again, as the upload or the branch before may have taken long.
func (p *pusher) reopen() error {
	env, err := p.actor.Env(p.app.at.Repository(), store.Write)
	if err != nil {
		return err
	}
	if env.ID != p.app.at.Scope() {
		return target.ErrEnvGone
	}
	p.app, err = p.open(env, p.app.name)
	if err != nil {
		return err
	}
	return p.app.checkPushable()
}

func (p *pusher) deploy(push *repo.Push, d deploy) error {
	a := p.app
	if isCommit, err := push.IsCommit(d.Commit); err != nil || !isCommit {
		return errors.Join(err, errs.Invalid.Errorf("a branch must be a commit").
			Hint("push that of a tag with: git push REMOTE 'TAG^{commit}:refs/heads/%s'", d.Branch))
	}
	if _, _, err := a.inspect(p.ctx, d.App, d.Commit); err != nil {
		return err
	}
	if p.Clusters.Get(a.at.Cluster()) == nil {
		return errNoCluster
	}
	if a.Build.Branch == "" {
		if err := p.chooseBranch(d.Branch); err != nil {
			return err
		}
	}
	if err := a.code.SetWanted(p.ctx, d.Branch, d.Commit); err != nil {
		return err
	}
	job, err := p.start(p.actor, a.at, d, 0)
	if err != nil {
		return err
	}
	if push.Detach {
		gitops.SayDetached(push, job)
		return nil
	}
	return p.follow(job, d.App, push.Remote)
}

// chooseBranch makes the app, if this is its first push, and has that branch deployed from now on.
func (p *pusher) chooseBranch(branch string) error {
	a, settings := p.app, appedit.Settings{Source: apps.ImageChart, Build: appedit.BuildSettings{Branch: branch}}
	_, err := p.Changes.ApplyFor(p.ctx, a.at, p.actor.Name(), func(draft *change.Draft) error {
		record := draft.Apps[a.name]
		if record.Desired.Hash == "" && !p.actor.IsLimited(target.EnvNamed(a.at.Repository())) {
			draft.Message = "Create " + a.name
			_, err := p.Editors.Add(p.ctx, draft, a.name, settings)
			return err
		}
		app, err := p.Editors.Open(p.ctx, draft, a.name, record.Desired)
		if err != nil {
			return err
		}
		draft.Message = "Deploy the branch " + branch + " of " + a.name
		return app.Apply(p.ctx, appedit.Settings{Build: settings.Build})
	})
	p.app.exists = p.app.exists || err == nil
	return err
}

func (p *pusher) deleteBranch(push *repo.Push, branch string) error {
	a := p.app
	if branch == a.Build.Branch {
		return errs.Conflict.Errorf("%s is the branch that is deployed", branch).
			Hint("choose another first: %s %s --branch BRANCH", a.at.Command("update"), a.name)
	}
	if err := errors.Join(p.actor.Record(), a.code.SetBranch(p.ctx, branch, "")); err != nil {
		return err
	}
	// With the branch gone, no deploy commits its preview any more. One may just have.
	errNoPreview := errors.New("it has no preview")
	job, err := p.Changes.ApplyFor(p.ctx, a.at, p.actor.Name(), func(draft *change.Draft) error {
		a.tree = draft.Tree
		preview, exists := a.previewOf(branch)
		if !exists {
			return errNoPreview
		}
		draft.Message, draft.Intent = "Remove the preview "+preview, plan.Purge{App: preview}
		return p.Editors.RemovePreview(draft, preview)
	})
	switch {
	case errors.Is(err, errNoPreview):
	case err != nil:
		return err
	case push.Detach:
		gitops.SayDetached(push, job)
	default:
		if err := p.follow(job, "", push.Remote); err != nil {
			gitops.Say(push, "error: the branch is deleted, but %v", err)
		}
	}
	return nil
}

// previewOf returns the name that a branch's preview has, and whether there is one.
func (a codeApp) previewOf(branch string) (name string, exists bool) {
	name, _ = apps.PreviewName(a.name, branch) // with no name there is none
	file, err := appspec.ReadFile(a.tree, target.AppPath(a.at, name))
	return name, err == nil && file.Preview != nil && file.Preview.Branch == branch
}

// checkPreviewName refuses a branch whose name reads as that of another's preview.
func (a codeApp) checkPreviewName(branch string) error {
	name, err := apps.PreviewName(a.name, branch)
	if _, isOwn := a.previewOf(branch); err != nil || isOwn || !a.tree.Has(target.AppPath(a.at, name)) {
		return err
	}
	return errs.Exists.Errorf("the preview %s is another branch's", name).Hint("push this one under another name")
}
