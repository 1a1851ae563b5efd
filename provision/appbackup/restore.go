package appbackup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"dodo/apps/backupfile"
	"dodo/deploy/helm"
	"dodo/deploy/manifest"
	"dodo/deploy/oneoff"
	"dodo/deploy/volume"
	"dodo/deploy/volume/busybox"
	"dodo/provision/appdata"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

const restoreStep task.Kind[restoreArgs] = "app.restore"

type restoreArgs struct {
	target.AppRef
	Staged string `json:"spool"`
}

// RestoreTask fills an app's volumes from a staged backup, or from the snapshot that staged refers to. It leaves the
// app paused, for an install to start it.
func RestoreTask(ref target.AppRef, staged string) *task.Task {
	return restoreStep.Step("Fill its volumes", restoreArgs{ref, staged})
}

// dropRestored deletes the staged backups that a job has put in place.
func (s *Service) dropRestored(tx *store.Tx, job task.Job) {
	for t := range job.All() {
		if args, ok := restoreStep.Args(t); ok && t.State == task.Done {
			tx.AfterCommit(func() { s.Staging.Drop(args.Staged) })
		}
	}
}

func (s *Service) restore(ctx context.Context, run *task.Run, args restoreArgs) error {
	app, err := s.Releases.Wanted(run, args.AppRef)
	if err != nil {
		return err
	}
	spec, err := s.Releases.Load(ctx, app)
	if err != nil {
		return err
	}
	hadVolumes := false
	err = s.Releases.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		r := running{Subject: app, run: run, cluster: c}
		if snapshots.IsReference(args.Staged) {
			r.resticImage = s.ResticImage
		}
		r.objects, err = c.Helm.Running(ctx, r.Namespace(), spec.Name, r.Record.Patches())
		if err != nil {
			return err
		}
		run.Await("", false)
		from, err := s.open(ctx, app.Target, args.Staged)
		if err != nil {
			return s.giveUp(ctx, r, err) // a crash may have left it paused
		}
		defer from.close()
		hadVolumes = len(from.describe().Volumes) > 0
		return s.copyIn(ctx, r, spec, from)
	})
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		if hadVolumes {
			store.Kept.Edit(tx, args.Key(), func(kept *store.KeptData) { kept.Data = args.Revision.Data })
		}
		store.Apps.Edit(tx, args.Key(), func(record *store.App) {
			record.FinishRestore(run.JobID, args.Revision, hadVolumes)
		})
		return nil
	})
}

// copyIn pauses the app and replaces its data.
func (s *Service) copyIn(ctx context.Context, r running, spec *appspec.App, from origin) error {
	backup := from.describe()
	secrets, err := chartSecretsToRestore(ctx, r, spec, backup)
	if err != nil || len(backup.Volumes)+len(secrets) == 0 && backup.Hook == nil {
		return err
	}
	if err := s.replaceData(ctx, r, spec, from, secrets); err != nil {
		return s.giveUp(ctx, r, spec.Hide.Error(err))
	}
	r.run.Note("")
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	return r.cluster.Volumes.StopMover(ctx, r.Namespace(), spec.Name)
}

// giveUp starts the app again, unless its data is partial.
func (s *Service) giveUp(ctx context.Context, r running, cause error) error {
	if now, _ := s.Releases.Current(r.Ref); !now.Record.DataAllows(store.DataRun) {
		r.objects, cause = r.objects.Stopped(), errors.Join(cause, appdata.MissingError(r.Target, now.Record))
	}
	return errors.Join(cause, r.resume(ctx))
}

// replaceData replaces no Secret and no volume's content until all volumes have been unpacked.
func (s *Service) replaceData(
	ctx context.Context, r running, spec *appspec.App, from origin, secrets []helm.ChartSecret,
) error {
	if err := r.pause(ctx); err != nil {
		return err
	}
	// A file transfer or a one-off command would write into what is being replaced.
	if err := r.cluster.OneOffs.RemoveAll(ctx, r.Namespace(), spec.Name); err != nil {
		return err
	}
	opts := helm.PreviewOptions{Cluster: r.cluster.Kube, Lookup: true}
	preview, err := helm.Preview(ctx, s.Renderer, spec.Release(r.Record.Ports), opts)
	if err != nil {
		return err
	}
	claims, err := claimVolumes(ctx, r, preview, from.describe())
	if err != nil {
		return err
	}
	in := oneoff.StandIn{Claims: claims, Folder: busybox.Staging}
	in.Request = oneoff.Request{App: spec.Name, Release: helm.WithSecrets(preview, secrets), Mark: "load"}
	mover, err := s.unpack(ctx, r, spec, in, from)
	if err != nil {
		unstage(ctx, mover)
		return err
	}
	// Once begun, the swap is not given up for a cancel.
	ctx = context.WithoutCancel(ctx)
	if err := r.cluster.Helm.RestoreSecrets(ctx, r.Namespace(), spec.Name, secrets); err != nil {
		return err
	}
	for _, claim := range claims {
		r.run.Await("swapping the content of "+claim, false)
		if err := mover.Swap(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}

// claimVolumes returns the claim that takes each of the backup's volumes, in their order.
func claimVolumes(
	ctx context.Context, r running, preview *manifest.Manifest, backup backupfile.Backup,
) ([]string, error) {
	var volumes []volume.Volume
	for _, v := range backup.Volumes {
		volumes = append(volumes, volume.Volume(v))
	}
	claims, err := r.cluster.Volumes.Claim(ctx, preview, r.Ref.App, backup.App, volumes)
	if err != nil {
		return nil, err
	}
	if len(slices.Compact(slices.Sorted(slices.Values(claims)))) != len(claims) {
		return nil, errs.Invalid.Errorf("the backup's volumes do not match those of its chart").
			Hint("restore it under its own name, %s", backup.App)
	}
	return claims, nil
}

// unpack puts each volume's new content beside its old one. It may return a mover with an error too.
func (s *Service) unpack(
	ctx context.Context, r running, spec *appspec.App, in oneoff.StandIn, from origin,
) (*volume.Mover, error) {
	// One that a crash has left would write into what is unpacked.
	if err := r.cluster.OneOffs.StopStandIn(ctx, in.Request); err != nil {
		return nil, err
	}
	mover, err := r.startMover(ctx, in.Release, in.Claims)
	if err != nil {
		return mover, err
	}
	for i, claim := range in.Claims {
		r.run.Await("filling "+claim, false)
		if err := from.stage(ctx, r, mover, claim, from.describe().Volumes[i].Name); err != nil {
			return mover, err
		}
	}
	if from.describe().Hook != nil {
		// Some volumes can be mounted by only one pod, or on one node.
		if err := r.cluster.Volumes.StopMover(ctx, r.Namespace(), spec.Name); err != nil {
			return mover, err
		}
		loadErr := s.loadDump(ctx, r, spec, in, from)
		mover, err = r.startMover(ctx, in.Release, in.Claims)
		if err := cmp.Or(loadErr, err); err != nil {
			return mover, err
		}
	}
	// Until the last swap is done, nothing may start the app: no repair, and no later attempt that fails.
	return mover, target.EditApp(s.Store, r.Ref, (*store.App).BeginSwap)
}

// unstage gives back the room of what was unpacked, unless the step is to go on after a restart.
func unstage(ctx context.Context, mover *volume.Mover) {
	if mover == nil || task.Interrupted(ctx) {
		return
	}
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	mover.Unstage(ctx)
}

// chartSecretsToRestore returns the backup's Secrets that an app lacks, named as its chart looks them up.
func chartSecretsToRestore(
	ctx context.Context, r running, spec *appspec.App, backup backupfile.Backup,
) (secrets []helm.ChartSecret, err error) {
	for _, secret := range backup.ChartSecrets {
		secrets = append(secrets, helm.ChartSecret(secret))
	}
	if len(secrets) > 0 && backup.App != spec.Name {
		secrets, err = r.cluster.Helm.RenameSecrets(ctx, spec.Release(r.Record.Ports), backup.App, secrets)
		if err != nil {
			return nil, spec.Hide.Error(err)
		}
	}
	return r.cluster.Helm.SecretsToRestore(ctx, r.Namespace(), spec.Name, secrets)
}
