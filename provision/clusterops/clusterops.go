// Package clusterops has the life of a cluster: the commands that check, add, invite, change and remove one, the
// bootstrap that sets it up, and the rebuilding of what it has lost. Package clusters holds the connections.
package clusterops

import (
	"cmp"
	"context"

	"dodo/apps"
	"dodo/provision/appbackup"
	"dodo/provision/appedit"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/domains"
	"dodo/provision/jobs"
	"dodo/provision/relay"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// Service has the commands and steps.
type Service struct {
	Store    *store.Store
	Engine   *task.Engine
	Catalog  *apps.Catalog
	Jobs     *jobs.Service
	Clusters *clusters.Registry
	Domains  *domains.Service
	Loader   *appspec.Loader
	Releases *release.Steps
	Staging  *appbackup.Staging
	Changes  *change.Service
	Editors  *appedit.Service
	Authz    *authz.Service
	Relay    *relay.Service
}

// Register says how the package's steps run.
func (s *Service) Register() {
	for kind, step := range map[task.Kind[target.Ref]]func(context.Context, *task.Run, *clusters.Cluster) error{
		recogniseStep:     s.recognise,
		prepareStep:       prepare,
		accountStep:       s.switchAccount,
		chooseIngressStep: s.chooseIngress,
		checkPolicyStep:   checkPolicy,
		checkCallbackStep: s.checkCallback,
		checkRelayStep:    s.checkRelay,
		activateStep:      s.activate,
	} {
		kind.Handle(s.Engine, func(ctx context.Context, run *task.Run, ref target.Ref) error {
			work := func(ctx context.Context, c *clusters.Cluster) error { return step(ctx, run, c) }
			return s.Clusters.RunBootstrapStep(ctx, run, ref.Cluster, work)
		})
	}
	startIngressStep.Handle(s.Engine, s.startIngress)
	removeStep.Handle(s.Engine, s.remove)
	leaveStep.Handle(s.Engine, s.leave)
	forgetStep.Handle(s.Engine, s.forget)
	placeStep.Handle(s.Engine, s.place)
}

func (s *Service) editCluster(name string, edit func(*store.Cluster)) error {
	return s.Store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, name, edit)
		return nil
	})
}

// leadingWith returns what puts the tasks of the infrastructure apps at the end of a sequence.
func leadingWith(first *task.Task) func(string, []*task.Task) *task.Task {
	return func(title string, planned []*task.Task) *task.Task {
		first.Title = cmp.Or(first.Title, title)
		if len(planned) > 1 {
			planned = []*task.Task{task.Together("Apply the infrastructure apps", planned...)}
		}
		first.Tasks = append(first.Tasks, planned...)
		return first
	}
}
