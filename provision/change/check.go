package change

import (
	"context"
	"regexp"

	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/store/repo"
)

// Check is all that a tree must pass before it goes on main, whether a command has made it or a push, which has
// brought that many bytes.
func (s *Service) Check(
	ctx context.Context, ws *Workspace, tree *repo.Tree, intent plan.Intent, pushed int64,
) (plan.Plan, error) {
	if err := checkAppFolders(ws.Snapshot, tree); err != nil {
		return plan.Plan{}, err
	}
	planned, err := s.Planner.Plan(ctx, ws.input(tree, intent))
	if err != nil {
		return plan.Plan{}, err
	}
	// These come after the plan, which may have added secrets.
	if err := tree.CheckLimits(ws.Head); err != nil {
		return plan.Plan{}, err
	}
	toWrite := tree.UnsavedSize(ws.Head) + ws.charts.NewBytes(s.Store, ws.Target)
	return planned, s.DiskOf(ws.Target).CheckRoom(pushed, toWrite)
}

// Render returns the objects of one app of a draft, as YAML with no secret in it.
func (s *Service) Render(ctx context.Context, draft *Draft, app string) (string, error) {
	return s.Planner.Render(ctx, plan.Input{Snapshot: draft.Snapshot, Tree: draft.Tree}, draft.Charts, app)
}

// PlanAccepted is Check for a tree that is on main already, so that nothing refuses it.
func (s *Service) PlanAccepted(
	ctx context.Context, ws *Workspace, tree *repo.Tree, intent plan.Intent,
) (plan.Plan, error) {
	in := ws.input(tree, intent)
	in.Accepted = true
	return s.Planner.Plan(ctx, in)
}

var clusterFolders = regexp.MustCompile(`^clusters(/[^/]+(/apps)?)?$`)

// checkAppFolders refuses a link in the place of a folder of apps, which would read as the removal of them all.
func checkAppFolders(now target.Snapshot, tree *repo.Tree) error {
	for _, path := range tree.Changed(now.Head) {
		holdsApps := path == "apps" || now.Target.Ref().IsInfra() && clusterFolders.MatchString(path)
		if holdsApps && tree.IsLink(path) {
			_, err := tree.Read(path)
			return err
		}
	}
	return nil
}
