package gitops

import (
	"context"
	"slices"

	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// MainState compares main with the commit that dodo last applied.
type MainState struct {
	Held    bool   `json:"held"`
	Main    string `json:"main"`
	Applied string `json:"applied"`
	// AppliedIsMissing means that the repository does not have that commit.
	AppliedIsMissing bool `json:"appliedIsMissing"`
	// Files differ between the two, if both are there. To apply main would change and remove these apps.
	Files   []string `json:"files"`
	Changes []string `json:"changes"`
	Removes []string `json:"removes"`
}

// MainState tells whether a repository's main is held, and what applying it would do.
func (s *Service) MainState(ctx context.Context, actor *authz.Actor, name target.Name) (MainState, error) {
	ws, err := s.Changes.LockFor(ctx, actor, name, store.Admin, new(source.Session))
	if err != nil {
		return MainState{}, err
	}
	defer ws.Unlock()
	main, applied := ws.Head, ws.Target.Revision()
	state := MainState{
		Held: ws.Held != nil, Main: main.Commit, Applied: applied, AppliedIsMissing: ws.Repo.Lacks(applied),
		Files: []string{}, Changes: []string{}, Removes: []string{},
	}
	if !state.Held {
		return state, nil
	}
	ws.Head, err = appliedTree(ws)
	if err != nil {
		return state, err
	}
	if !state.AppliedIsMissing {
		state.Files = append(state.Files, main.Changed(ws.Head)...)
	}
	planned, err := s.Changes.PlanAccepted(ctx, ws, main, nil)
	if err != nil {
		return state, err
	}
	changed, removed := planned.Apps()
	state.Changes, state.Removes = namesOf(changed), namesOf(removed)
	return state, nil
}

func namesOf(refs []target.AppRef) []string {
	names := []string{}
	for _, ref := range refs {
		names = append(names, ref.App)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// appliedTree is that of the commit that dodo last applied. If that is missing it is empty, so that every file of
// another tree counts as changed.
func appliedTree(ws *change.Workspace) (*repo.Tree, error) {
	if ws.Repo.Lacks(ws.Target.Revision()) {
		return ws.Repo.At("")
	}
	return ws.Repo.At(ws.Target.Revision())
}

// Resolve asks to end the hold on main: with UseMain by applying it, and otherwise by putting it back at the commit
// that dodo last applied.
type Resolve struct {
	Target  target.Name
	UseMain bool
	change.Options
}

// Resolve ends the hold on a repository's main.
func (s *Service) Resolve(ctx context.Context, actor *authz.Actor, req Resolve) (jobs.Job, error) {
	ws, err := s.Changes.LockFor(ctx, actor, req.Target, store.Admin, new(source.Session))
	if err != nil {
		return jobs.Job{}, err
	}
	defer ws.Unlock()
	if ws.Held == nil {
		return jobs.Job{}, errs.Conflict.
			Errorf("main of %s is not held, so there is nothing to choose", req.Target.Text)
	}
	if err := s.Jobs.CheckBacklog(actor); err != nil {
		return jobs.Job{}, err
	}
	chosen, dropped, err := chooseMain(ws, req.UseMain)
	if err != nil {
		return jobs.Job{}, err
	}
	tree := chosen.Clone()
	if err := s.Data.KeepPasswords(ctx, ws.Snapshot, tree); err != nil {
		return jobs.Job{}, err
	}
	planned, err := s.Changes.PlanAccepted(ctx, ws, tree, nil)
	if err != nil {
		return jobs.Job{}, err
	}
	if err := ws.KeepCharts(); err != nil {
		return jobs.Job{}, err
	}
	if err := moveMain(ws.Repo, chosen.Commit, dropped, req); err != nil {
		return jobs.Job{}, err
	}
	c := change.Change{Plan: planned, Commit: chosen.Commit, Timeout: req.Timeout}
	if len(tree.Changed(chosen)) > 0 {
		author := s.Changes.Author(actor.Name())
		c.Commit, err = ws.Repo.Commit(tree, author, "Keep the secrets that open the apps' data")
		if err != nil {
			return jobs.Job{}, err
		}
	}
	c.Extra.Record = func(tx *store.Tx) error {
		repinApps(tx, ws.Repo, planned, c.Commit)
		return nil
	}
	return s.Changes.Accept(actor, c)
}

// chooseMain returns the files that main is to have, and the commit that it gives up. It leaves the workspace's head
// at the applied commit, which is what the plan starts from.
func chooseMain(ws *change.Workspace, useMain bool) (chosen *repo.Tree, dropped string, err error) {
	main, applied := ws.Head, ws.Target.Revision()
	ws.Head, err = appliedTree(ws)
	switch {
	case err != nil:
		return nil, "", err
	case useMain:
		return main, applied, nil
	case ws.Head.Commit == "":
		return nil, "", errs.NotFound.Errorf("the repository does not have %s", repo.Short(applied)).
			Hint("push it from a clone that does, and run this again: git push origin %s:refs/heads/applied", applied)
	}
	return ws.Head.Clone(), main.Commit, nil
}

// moveMain keeps the history that main gives up as a branch.
func moveMain(r *repo.Repo, chosen, dropped string, req Resolve) error {
	if isKept, _ := r.Continues(chosen, dropped); isKept || r.Lacks(dropped) {
		return r.SetMain(chosen)
	}
	branch, err := r.KeepAsBranch(dropped)
	if err != nil {
		return err
	}
	req.Notef("%s is kept as the branch %s", repo.Short(dropped), branch)
	// An app whose change fails goes on running from that history, even if the branch is deleted.
	if req.UseMain {
		if err := r.Pin(dropped); err != nil {
			return err
		}
	}
	return r.SetMain(chosen)
}

// repinApps points the apps that a plan leaves as they are at its commit, as the ones that they were read from may not
// be on main.
func repinApps(tx *store.Tx, r *repo.Repo, planned plan.Plan, commit string) {
	changing, prefix := slices.Concat(planned.Apps()), planned.Target.RepositoryApps()
	for _, key := range store.Apps.Keys(tx, prefix) {
		hasTask := slices.ContainsFunc(changing, func(ref target.AppRef) bool { return ref.Key() == key })
		store.Apps.Edit(tx, key, func(record *store.App) {
			if onMain, _ := r.Continues(commit, record.Previous.Commit); !onMain {
				record.Previous = store.Revision{}
			}
			if r.Lacks(record.Lost.Commit) {
				record.Lost = store.Revision{}
			}
			if record.Desired.Hash == "" || hasTask {
				return
			}
			record.Desired.Commit, record.Desired.SecretCommits = commit, nil
			if record.Applied.Hash == record.Desired.Hash {
				record.Applied.Commit, record.Applied.SecretCommits = commit, nil
			}
		})
	}
	for _, key := range store.Kept.Keys(tx, prefix) {
		store.Kept.Edit(tx, key, func(kept *store.KeptData) {
			if r.Lacks(kept.Revision.Commit) {
				kept.Revision = store.Revision{}
			}
		})
	}
}
