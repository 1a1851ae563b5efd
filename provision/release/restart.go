package release

import (
	"context"
	"fmt"

	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
)

const restartStep task.Kind[target.AppRef] = "app.restart"

// Operation is the job of one step that changes no revision of an app. It waits its turn behind changes.
func Operation(verb string, at target.Target, app string, step *task.Task) *task.Task {
	claims := append(at.Claims(), task.Claim{Key: at.Ref().AppClaim(app)})
	return task.Sequence(fmt.Sprintf("%s %s in %s", verb, app, at), step).Claiming(claims...)
}

// RestartTasks replace an app's pods.
func RestartTasks(at target.Target, app string) *task.Task {
	step := restartStep.Step("Replace its pods and wait until they are ready", target.RefToApp(at, app))
	return Operation("Restart", at, app, step)
}

func (s *Steps) restart(ctx context.Context, run *task.Run, ref target.AppRef) error {
	app, err := s.Current(ref)
	if err != nil {
		return err
	}
	return s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		ctx, cancel := WithReadyTimeout(ctx, run)
		defer cancel()
		hide := s.Loader.Redactor(ctx, app.Target, app.Record)
		reason, progress := "job "+run.JobID, Progress(run, hide)
		err := c.Workloads.Restart(ctx, app.Namespace(), ref.App, reason, app.Record.Release, progress)
		if err != nil {
			return hide.Error(err)
		}
		run.Note("")
		return nil
	})
}
