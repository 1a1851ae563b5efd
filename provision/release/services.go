package release

import (
	"context"

	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const servicesStep task.Kind[target.AppRef] = "app.service-images"

// ServicePreparer builds the images of a compose file's services, and finds out what the others declare.
type ServicePreparer func(context.Context, *task.Run, *clusters.Cluster, Subject, *appspec.App) error

// BuilderClaim is held by a step that uses one of an environment's builders.
func BuilderClaim(env target.EnvRef, queue string) task.Claim {
	return task.Claim{Key: store.Key("builder", env.ID, queue)}
}

// AppsQueue is that of the builds of all but previews.
const AppsQueue = "apps"

func servicesTask(ref target.AppRef) *task.Task {
	if !ref.Revision.BuildsServices || ref.Revision.Stopped {
		return servicesStep.Step("Look at its images", ref)
	}
	return servicesStep.Step("Build its images", ref).Claiming(BuilderClaim(ref.EnvRef, AppsQueue))
}

func (s *Steps) prepareServices(ctx context.Context, run *task.Run, ref target.AppRef) error {
	if !ref.Revision.Compose {
		return nil
	}
	app, err := s.Wanted(run, ref)
	if err != nil {
		return err
	}
	spec, err := s.Load(ctx, app)
	if err != nil {
		return err
	}
	return s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		return spec.Hide.Error(s.PrepareServices(ctx, run, c, app, spec))
	})
}
