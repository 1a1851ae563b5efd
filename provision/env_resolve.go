package provision

import (
	"context"
	"fmt"
	"slices"

	"dodo/store"
	"dodo/store/repo"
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

// MainState tells whether an environment's main is held, and what applying it would do.
func (a *Actor) MainState(ctx context.Context, name string) (MainState, error) {
	ws, err := a.lockEnv(ctx, name, store.Admin)
	if err != nil {
		return MainState{}, err
	}
	defer ws.unlock()
	main, applied := ws.head, ws.site.env.Revision
	state := MainState{
		Held: ws.held != nil, Main: main.Commit, Applied: applied, AppliedIsMissing: ws.repo.Lacks(applied),
		Files: []string{}, Changes: []string{}, Removes: []string{},
	}
	if !state.Held {
		return state, nil
	}
	if ws.head, err = appliedTree(ws); err != nil {
		return state, err
	}
	if !state.AppliedIsMissing {
		state.Files = append(state.Files, main.Changed(ws.head)...)
	}
	ws.staged = new(stagedCharts)
	c, err := a.plan(ctx, ws, main, planOptions{accepted: true})
	changed, removed := appsOf(c)
	state.Changes, state.Removes = namesOf(changed), namesOf(removed)
	return state, err
}

// appsOf lists the apps that a change gives a task.
func appsOf(c change) (changed, removed []appRef) {
	for _, part := range append(c.parts, c) {
		changed = append(changed, part.install...)
		for _, m := range part.amend {
			changed = append(changed, m.appRef)
		}
		for _, name := range part.remove {
			removed = append(removed, appRef{siteRef: part.site.ref(), App: name})
		}
	}
	return changed, removed
}

func namesOf(refs []appRef) []string {
	names := []string{}
	for _, ref := range refs {
		names = append(names, ref.App)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// appliedTree is that of the commit that dodo last applied. If that is missing
// it is empty, so that every file of another tree counts as changed.
func appliedTree(ws *workspace) (*repo.Tree, error) {
	if ws.repo.Lacks(ws.site.env.Revision) {
		return ws.repo.At("")
	}
	return ws.repo.At(ws.site.env.Revision)
}

// ResolveMain ends the hold on main: with useMain by applying it, and otherwise
// by putting it back at the commit that dodo last applied.
func (a *Actor) ResolveMain(ctx context.Context, name string, useMain bool, opts Options) (Job, error) {
	ws, err := a.lockEnv(ctx, name, store.Admin)
	if err != nil {
		return Job{}, err
	}
	defer ws.unlock()
	if ws.held == nil {
		return Job{}, fmt.Errorf("main of %s is not held, so there is nothing to choose", name)
	}
	if err := a.checkBacklog(); err != nil {
		return Job{}, err
	}
	chosen, dropped := ws.head, ws.site.env.Revision
	if ws.head, err = appliedTree(ws); err != nil {
		return Job{}, err
	}
	if !useMain {
		if ws.head.Commit == "" {
			return Job{}, fmt.Errorf("the repository does not have %s; push it from a clone that does, and run this again: "+
				"git push origin %s:refs/heads/applied", repo.Short(dropped), dropped)
		}
		chosen, dropped = ws.head.Clone(), chosen.Commit
	}
	tree := chosen.Clone()
	if err := a.keepDataSecrets(ctx, ws, tree); err != nil {
		return Job{}, err
	}
	c, err := a.plan(ctx, ws, tree, planOptions{accepted: true})
	if err != nil {
		return Job{}, err
	}
	if isKept, _ := ws.repo.Continues(chosen.Commit, dropped); !isKept && !ws.repo.Lacks(dropped) {
		branch, err := ws.repo.KeepAsBranch(dropped)
		if err != nil {
			return Job{}, err
		}
		opts.notef("%s is kept as the branch %s", repo.Short(dropped), branch)
		// An app whose change fails goes on running from that history, even if the branch is deleted.
		if useMain {
			if err := ws.repo.Pin(dropped); err != nil {
				return Job{}, err
			}
		}
	}
	if err := ws.repo.SetMain(chosen.Commit); err != nil {
		return Job{}, err
	}
	c.commit = chosen.Commit
	if len(tree.Changed(chosen)) > 0 {
		c.commit, err = ws.repo.Commit(tree, a.author(a.user.Name), "Keep the secrets that open the apps' data")
		if err != nil {
			return Job{}, err
		}
	}
	c.timeout = opts.Timeout
	c.also = func(tx *store.Tx) error {
		repinApps(tx, ws.repo, c)
		return nil
	}
	return a.acceptAs(c)
}

// repinApps points the apps that a change leaves as they are at its commit, as
// the ones that they were read from may not be on main.
func repinApps(tx *store.Tx, r *repo.Repo, c change) {
	prefix := c.site.ref().appKey("")
	if c.site.isInfra() {
		prefix = infraApps
	}
	changing := slices.Concat(appsOf(c))
	for _, key := range store.Apps.Keys(tx, prefix) {
		store.Apps.Edit(tx, key, func(record *store.App) {
			if onMain, _ := r.Continues(c.commit, record.Previous.Commit); !onMain {
				record.Previous = store.Revision{}
			}
			if r.Lacks(record.Lost.Commit) {
				record.Lost = store.Revision{}
			}
			if record.Desired.Hash == "" || slices.ContainsFunc(changing, func(ref appRef) bool { return ref.key() == key }) {
				return
			}
			record.Desired.Commit, record.Desired.SecretCommits = c.commit, nil
			if record.Applied.Hash == record.Desired.Hash {
				record.Applied.Commit, record.Applied.SecretCommits = c.commit, nil
			}
		})
	}
	for _, key := range store.Kept.Keys(tx, prefix) {
		store.Kept.Edit(tx, key, func(left *store.KeptData) {
			if r.Lacks(left.Revision.Commit) {
				left.Revision = store.Revision{}
			}
		})
	}
}
