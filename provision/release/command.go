package release

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"dodo/apps"
	"dodo/deploy/helm"
	"dodo/deploy/kube"
	"dodo/deploy/oneoff"
	"dodo/deploy/workload"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/redact"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	commandStep task.Kind[target.AppRef] = "app.release-command"
	cronStep    task.Kind[cronArgs]      = "cron.run"

	// commandTimeout allows for a migration of a large table. --timeout overrides it.
	commandTimeout = time.Hour
	// rememberedCommands is well above the images that an app can go back to.
	rememberedCommands = 20
)

// runReleaseCommand runs it once for each image. After a restart it finds its pod again, and does not start another.
func (s *Steps) runReleaseCommand(ctx context.Context, run *task.Run, ref target.AppRef) error {
	app, err := s.Wanted(run, ref)
	key := app.Ref.Revision.ReleaseCommand
	if err != nil || key == "" || app.Ref.Revision.Stopped || slices.Contains(app.Record.Prepared, key) {
		return err
	}
	spec, err := s.Load(ctx, app)
	if err != nil {
		return err
	}
	if !run.Bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, commandTimeout,
			fmt.Errorf("the release command has not ended within %s", commandTimeout))
		defer cancel()
	}
	return s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		req, err := s.Unreleased(ctx, c, app, spec, Progress(run, spec.Hide))
		if err != nil {
			return spec.Hide.Error(err)
		}
		req.Mark = fmt.Sprint("release ", run.JobID, " ", run.Retries)
		err = s.followReleaseCommand(ctx, run, c, spec, req)
		if err != nil && (task.Interrupted(ctx) || c.Kube.Unreachable() != nil) {
			return err
		}
		ctx, cancel := kube.WithGrace(ctx)
		defer cancel()
		return errors.Join(err, c.OneOffs.Remove(ctx, req))
	})
}

func (s *Steps) followReleaseCommand(
	ctx context.Context, run *task.Run, c *clusters.Cluster, spec *appspec.App, req oneoff.Request,
) error {
	command := apps.Words(spec.Commands()[apps.ReleaseProcess])
	exit, err := c.OneOffs.Run(ctx, req, command, follower(run, spec.Hide))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return spec.Hide.Error(fmt.Errorf("the release command: %w", err))
	case exit.Problem != "":
		return errs.JobFailed.Errorf("the release command has failed, so nothing was deployed: %s",
			spec.Hide.Text(exit.Problem))
	}
	return target.EditApp(s.Store, spec.Ref(), func(record *store.App) {
		record.Prepared = store.Remember(record.Prepared, spec.Revision.ReleaseCommand, rememberedCommands)
	})
}

func follower(run *task.Run, hide redact.Redactor) workload.Follower {
	return workload.Follower{Progress: Progress(run, hide), Print: func(line string) { run.Print(hide.Text(line)) }}
}

// Unreleased describes a one-off pod of a revision that Helm has not been given, or has given up.
func (s *Steps) Unreleased(
	ctx context.Context, c *clusters.Cluster, app Subject, spec *appspec.App, progress kube.Progress,
) (oneoff.Request, error) {
	if err := s.offerImage(ctx, c, spec, progress); err != nil {
		return oneoff.Request{}, err
	}
	issuer, err := s.issuerFor(ctx, c, app, spec)
	if err != nil {
		return oneoff.Request{}, err
	}
	opts := helm.PreviewOptions{Cluster: c.Kube, Lookup: true}
	preview, err := helm.Preview(ctx, s.Renderer, spec.Release(app.Record.Ports), opts)
	patches := store.Patches{Issuer: issuer, Confinement: c.Confinement(app.Target)}
	return oneoff.Request{App: spec.Name, Release: preview, Unreleased: true, Patches: patches}, err
}

type cronArgs struct {
	target.AppRef
	Name string `json:"name"`
}

// CronJobName is what the image chart calls one of an app's cron jobs.
func CronJobName(app, name string) string { return app + "." + name }

// RunCronTasks run one of an app's cron jobs at once. That may take long, so it holds up no change to the app.
func RunCronTasks(at target.Target, app, name string) *task.Task {
	step := cronStep.Step("Run it and wait until it has ended", cronArgs{target.RefToApp(at, app), name})
	claim := task.Claim{Key: at.Ref().CronClaim(app), Shared: true}
	return task.Sequence(fmt.Sprintf("Run %s of %s in %s", name, app, at), step).Claiming(append(at.Claims(), claim)...)
}

func (s *Steps) runCron(ctx context.Context, run *task.Run, args cronArgs) error {
	app, err := s.Current(args.AppRef)
	if err != nil {
		return err
	}
	hide := s.Loader.Redactor(ctx, app.Target, app.Record)
	cronJob := CronJobName(args.App, args.Name)
	// A scheduled run's name ends in digits alone.
	mark := "r" + strconv.FormatInt(int64(crc32.ChecksumIEEE(fmt.Append(nil, run.JobID, " ", run.Retries))), 36)
	return s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		exit, err := c.Workloads.RunNow(ctx, app.Namespace(), args.App, cronJob, mark, follower(run, hide))
		if ctx.Err() != nil && !task.Interrupted(ctx) {
			ctx, cancel := kube.WithGrace(ctx)
			defer cancel()
			return errors.Join(err, c.Workloads.StopRun(ctx, app.Namespace(), cronJob, mark))
		}
		if err == nil && exit.Problem != "" {
			return errs.JobFailed.Errorf("%s has failed: %s", args.Name, hide.Text(exit.Problem))
		}
		return hide.Error(err)
	})
}
