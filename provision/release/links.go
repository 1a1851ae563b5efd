package release

import (
	"context"
	"strings"

	"dodo/provision/clusters"
	"dodo/provision/links"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const (
	grantStep  task.Kind[target.AppRef] = "link.grant"
	revokeStep task.Kind[target.AppRef] = "link.revoke"
	renewStep  task.Kind[target.AppRef] = "link.renew"
	dropStep   task.Kind[target.AppRef] = "link.drop"
)

// RenewTask follows the install of a server in which other apps have databases.
func RenewTask(server target.AppRef) *task.Task {
	return renewStep.Step("Let in the apps that link to it", server)
}

// asClient does a step's work on an app's links.
func (s *Steps) asClient(
	ctx context.Context, run *task.Run, ref target.AppRef,
	work func(context.Context, links.Client, store.Revision) error,
) error {
	app, err := s.Wanted(run, ref)
	if err != nil || ref.IsInfra() {
		return err
	}
	return s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		client := links.Client{Target: app.Target, Cluster: c, App: ref.App, Progress: run.Await}
		if err := work(ctx, client, app.Ref.Revision); err != nil {
			return err
		}
		run.Note("")
		return nil
	})
}

func (s *Steps) grant(ctx context.Context, run *task.Run, ref target.AppRef) error {
	if ref.Revision.Stopped || len(ref.Revision.Links) == 0 {
		return nil
	}
	return s.asClient(ctx, run, ref, s.Links.Grant)
}

func (s *Steps) revoke(ctx context.Context, run *task.Run, ref target.AppRef) error {
	return s.asClient(ctx, run, ref, s.Links.RevokeOthers)
}

func (s *Steps) renew(ctx context.Context, run *task.Run, ref target.AppRef) error {
	return s.asClient(ctx, run, ref, func(ctx context.Context, server links.Client, _ store.Revision) error {
		return s.Links.Renew(ctx, server)
	})
}

func (s *Steps) drop(ctx context.Context, run *task.Run, ref target.AppRef) error {
	var skipped []string
	err := s.asClient(ctx, run, ref, func(ctx context.Context, c links.Client, _ store.Revision) (err error) {
		skipped, err = s.Links.Drop(ctx, c)
		return err
	})
	if len(skipped) > 0 {
		run.Note("its database stays in " + strings.Join(skipped, " and ") + ", which is stopped or removed")
	}
	return err
}
