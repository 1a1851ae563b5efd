package appbackup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"dodo/apps/backupfile"
	"dodo/deploy/oneoff"
	"dodo/provision/release"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store/restic"
	"dodo/store/util/text"
)

const snapshotStep task.Kind[snapshotArgs] = "app.snapshot"

type snapshotArgs struct {
	target.AppRef
	To snapshots.Ref `json:"to"`
	// Since is when it was asked for. A backup that has begun after that is as good.
	Since time.Time `json:"since"`
	// AwaitsRestart is for one that another app's follows, so that the apps do not all start at once.
	AwaitsRestart bool `json:"awaitsRestart,omitempty"`
}

// SnapshotTasks back an app up to a target. A first backup may take hours, so it gives way to any change.
func SnapshotTasks(at target.Env, app string, to snapshots.Target, since time.Time, isOneOfMany bool) *task.Task {
	step := snapshotStep.Step("Copy it to "+to.Name, snapshotArgs{target.RefToApp(at, app), to.Ref, since, isOneOfMany})
	tasks := release.Operation("Back up", at, app, step)
	for i := range tasks.Claims {
		tasks.Claims[i].Yields = true
	}
	return tasks
}

// snapshot is one step, so that whatever ends it, a crash included, starts the app again.
func (s *Service) snapshot(ctx context.Context, run *task.Run, args snapshotArgs) error {
	return s.whileSteady(ctx, run, args.AppRef, func(ctx context.Context, r running) error {
		r.resticImage = s.ResticImage
		run.Await("", false)
		// A crash may have left it paused, and the target may be down.
		if err := r.resume(ctx); err != nil {
			return err
		}
		to, err := args.To.Load(s.Store)
		if err != nil {
			return err
		}
		repository, err := s.Snapshots.Write(ctx, to, r.Target.(target.Env).Record)
		if err != nil {
			return err
		}
		defer repository.Close()
		for _, remark := range repository.Remarks {
			run.Print(remark)
		}
		earlier, err := repository.Backups()
		if err != nil {
			return err
		}
		last, _ := snapshots.Pick(earlier, args.App, snapshots.Latest)
		if last.Time.After(args.Since) {
			return nil
		}
		c := &capture{Service: s, running: r, to: repository, last: last, draft: repository.NewDraft(args.App)}
		if err := c.take(ctx); err != nil {
			return err
		}
		if args.AwaitsRestart && !c.paused.IsZero() {
			c.awaitRestart(ctx)
		}
		return nil
	})
}

// capture is one backup of an app on its way to a target.
type capture struct {
	*Service
	running
	to    *snapshots.Repository
	last  snapshots.Backup
	draft *snapshots.Draft
	// paused is when the app was, if it was.
	paused time.Time
}

func (c *capture) take(ctx context.Context) error {
	description, err := c.describe(ctx, c.running)
	if err != nil {
		return err
	}
	c.draft.Image = c.Record.Applied.KeptImage
	description.Image = c.draft.Image
	shared, err := c.copyImage(ctx)
	if err != nil {
		return err
	}
	copyErr := c.copyData(ctx, &description)
	if err := errors.Join(copyErr, c.resume(ctx)); err != nil {
		return err
	}
	pause := "no pause"
	if !c.paused.IsZero() && !c.Record.Asleep {
		pause = fmt.Sprintf("paused for %s and a restart", time.Since(c.paused).Round(100*time.Millisecond))
	}
	main, err := c.to.BackUpStream(ctx, snapshots.SettingsFile, c.draft.MainOptions(), func(w io.Writer) error {
		settings, err := backupfile.NewWriter(w, description)
		if err != nil {
			return err
		}
		return settings.Finish()
	})
	if err != nil {
		return err
	}
	if err := c.draft.Finish(ctx, main, shared...); err != nil {
		return err
	}
	c.run.Note(pause)
	return nil
}

// awaitRestart reports nothing, as the backup is sound whether or not the app starts again.
func (c *capture) awaitRestart(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, RestartWait)
	defer cancel()
	_ = c.objects.Scale(ctx, func(string, bool) {})
}

// RestartWait is how long an app gets to be ready again, before the next one is paused.
const RestartWait = 30 * time.Second

func (c *capture) copyImage(ctx context.Context) ([]restic.Snapshot, error) {
	options, needed, err := c.draft.ImageOptions()
	if err != nil || !needed {
		return nil, err
	}
	image, err := c.to.BackUpStream(ctx, snapshots.ImageFile, options, func(w io.Writer) error {
		blobs := blobArchive{tar.NewWriter(w)}
		return errors.Join(c.writeImage(c.running, blobs, c.draft.Image), blobs.Close())
	})
	return []restic.Snapshot{image}, err
}

// copyData may leave the app paused.
func (c *capture) copyData(ctx context.Context, description *backupfile.Backup) error {
	spec, err := c.Loader.Load(ctx, c.Target, c.Ref.App, c.Record.Applied)
	if err != nil {
		return err
	}
	description.Hook, err = c.usableHook(ctx, c.running, spec)
	if err != nil || description.Hook == nil && len(description.Volumes) == 0 {
		return err
	}
	deployed, err := c.cluster.Helm.Deployed(ctx, c.Namespace(), c.Ref.App)
	if err != nil {
		return err
	}
	files := &passes{capture: c, release: deployed}
	var replaced []oneoff.Mount
	if hook := description.Hook; hook != nil {
		replaced, err = replacedBy(*hook, deployed)
		if err != nil {
			return err
		}
		options := c.draft.PartOptions()
		options.Progress = c.showProgress("dumping its data")
		part, err := c.to.BackUpStream(ctx, snapshots.DumpFile, options, func(w io.Writer) error {
			return dump(ctx, c.running, *description, spec.Hide, w)
		})
		if err != nil {
			return err
		}
		c.draft.Parts = append(c.draft.Parts, part)
	}
	for _, mount := range replaced {
		files.emptied = append(files.emptied, path.Join(snapshots.VolumeFolder, mount.Claim, mount.Folder))
	}
	for _, v := range description.Volumes {
		if !slices.Contains(replaced, oneoff.Mount{Claim: v.Name}) {
			files.claims = append(files.claims, v.Name)
		}
	}
	err = files.copy(ctx, description.Hook != nil)
	c.draft.Parts = append(c.draft.Parts, files.drafts...)
	return err
}

func (r running) showProgress(doing string) restic.Progress {
	r.run.Await(doing, false)
	return func(done, total int64) {
		note := doing + ": " + text.Bytes(done)
		if total > 0 {
			note += " of " + text.Bytes(total)
		}
		r.run.Note(note)
	}
}
