package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/helm"
	"dodo/deploy/volume"
	"dodo/deploy/volume/busybox"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

const restoreStep task.Kind[restoreArgs] = "app.restore"

type restoreArgs struct {
	appRef
	Spool string `json:"spool"`
}

// RestoreApp brings an app back from a backup, under any name and into any
// environment. It replaces an app of that name, with its data. Nothing changes
// until the whole backup has arrived and is found sound.
func (a *Actor) RestoreApp(ctx context.Context, envName, name string, from io.Reader, settings AppSettings) (job Job, err error) {
	env, err := a.env(envName, store.Write)
	if err = cmp.Or(err, apps.CheckName("app", name)); err != nil {
		return job, err
	}
	spool, backup, err := a.spool(env, from)
	if err != nil {
		return job, err
	}
	var notes []string
	job, err = a.edit(ctx, envName, settings.Options, func(ws *workspace, tree *repo.Tree) (string, error) {
		if ws.site.env.ID != env.ID {
			return "", errEnvGone
		}
		if ws.site.cluster == "" && len(backup.Volumes) > 0 {
			return "", errors.New("the backup has volumes, and there is no cluster to put them in yet; restore it once there is one")
		}
		ws.again, ws.spool = name, spool
		e, err := a.restoreFiles(ws, tree, name, backup)
		if err != nil {
			return "", err
		}
		if err := e.keepNumberTypes(ctx, backup.HelmNumbers); err != nil {
			return "", err
		}
		if notes, err = e.restoreSecrets(backup); err != nil {
			return "", err
		}
		if ws.site.cluster == "" && len(backup.ChartSecrets) > 0 {
			notes = append(notes, "there is no cluster yet for the Secrets that the chart made, so it will make new ones; "+
				"to keep them, restore it again once there is one")
		}
		return "Restore " + name, e.apply(settings)
	})
	if err == nil {
		for _, note := range notes {
			settings.notef("%s", note)
		}
	}
	// A commit that gets its job late still needs the backup.
	if now, _ := a.loadEnv(refTo(env)); job.ID == "" && now.Pending.StagedBackup != spool {
		a.dropSpool(spool)
	}
	return job, err
}

// restoreFiles puts a backup's chart into a tree, and returns its file to edit.
func (s *Service) restoreFiles(ws *workspace, tree *repo.Tree, name string, backup apps.Backup) (e editor, err error) {
	e = editor{app: &app{site: ws.site, name: name}, service: s, tree: tree}
	e.keepsIntegers = keepsIntegers(ws.known[name].Desired)
	if e.File, err = apps.Parse(ws.site.appPath(name), backup.File); err != nil {
		return e, err
	}
	if e.chart, err = apps.OpenChart(backup.Chart); err != nil {
		return e, err
	}
	charts := s.finder(ws, tree)
	if err := charts.keep(e.Spec, e.chart); err != nil {
		return e, err
	}
	if e.IsOwn() {
		if have, _ := charts.ownChart(e.Source); have == nil || have.Digest != e.chart.Digest {
			e.Source, err = unpackChart(ws, tree, name, backup.Chart)
		}
	}
	if !tree.Has(secretPath(e.Credentials)) {
		e.Credentials = ""
	}
	if err = errors.Join(err, pin(e.Doc, e.Spec, e.chart)); err != nil || e.Websites == nil {
		return e, err
	}
	moved := false
	for i, site := range *e.Websites {
		if prefix, ok := strings.CutSuffix(site.Host, backup.Domain); ok && backup.Domain != ws.site.env.Domain {
			(*e.Websites)[i].Host, moved = prefix+ws.site.env.Domain, true
		}
	}
	if moved {
		err = e.Doc.Set([]string{"websites"}, *e.Websites)
	}
	return e, err
}

// restoreVolumes leaves the app paused; the install that follows starts it.
func (s *Service) restoreVolumes(ctx context.Context, run *task.Run, args restoreArgs) error {
	at, record, a, err := s.loadTarget(ctx, run, args.appRef)
	if err != nil {
		return err
	}
	filled := false
	err = s.onCluster(ctx, run, at, func(ctx context.Context, c *cluster) (err error) {
		backup, done, err := s.openSpool(at.env, args.Spool)
		if err != nil {
			return err
		}
		defer done()
		secrets, err := chartSecretsToRestore(ctx, c, a, record, backup.Backup)
		if err != nil || len(backup.Volumes)+len(secrets) == 0 {
			return err
		}
		running, err := c.Helm.Running(ctx, at.space(), args.App, record.Applied.Patches)
		if err != nil {
			return err
		}
		if err = pause(ctx, run, c, at, args.App, running); err == nil {
			err = s.fill(ctx, run, c, a, record, backup, secrets)
		}
		if err != nil {
			if _, now, _ := s.current(args.appRef); now.Held {
				running, err = running.Stopped(), errors.Join(err, heldError(args.Env, now))
			}
			cut, cancel := context.WithCancel(ctx)
			cancel() // the old release is not waited for
			return errors.Join(a.hide.error(err), resume(cut, run, c, at, args.App, running, nil))
		}
		run.Note("")
		filled = len(backup.Volumes) > 0
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
		defer cancel()
		return c.Volumes.StopMover(brief, at.space(), args.App)
	})
	if err == nil && filled {
		err = s.store.Update(func(tx *store.Tx) error {
			store.Kept.Edit(tx, args.key(), func(left *store.KeptData) { left.Data = args.Revision.Data })
			return nil
		})
	}
	if err != nil {
		return err
	}
	return s.editApp(args.appRef, func(latest *store.App) {
		latest.Partial = false
		latest.Held, latest.Unfilled, latest.DataCommit = false, latest.Unfilled && latest.Job != run.JobID, args.Revision.Commit
		// If the install fails, the release before must not come back up on data that is not its own.
		if filled && latest.Applied.Hash != "" && latest.Applied.Hash != args.Revision.Hash {
			latest.Refilled, latest.Applied.Stopped, latest.Applied.Data = true, true, args.Revision.Data
		}
	})
}

// fill replaces no Secret and no volume's content until all volumes have been unpacked.
func (s *Service) fill(ctx context.Context, run *task.Run, c *cluster, a *app, record store.App,
	backup *apps.BackupReader, secrets []helm.ChartSecret,
) error {
	preview, err := helm.Preview(ctx, s.renderer, a.release(record.Ports), helm.PreviewOptions{Cluster: c.Kube, Lookup: true})
	if err != nil {
		return err
	}
	var volumes []volume.Volume
	for _, v := range backup.Volumes {
		volumes = append(volumes, volume.Volume(v))
	}
	claims, err := c.Volumes.Claim(ctx, preview, a.name, backup.App, volumes)
	if err != nil {
		return err
	}
	if len(slices.Compact(slices.Sorted(slices.Values(claims)))) != len(claims) {
		return fmt.Errorf("the backup's volumes do not match those of its chart; restore it under its own name, %s", backup.App)
	}
	bounded, cancel := withinReason(ctx, run)
	defer cancel()
	mover, err := c.Volumes.StartMover(bounded, a.site.space(), a.name, claims, run.Await)
	for i := 0; i < len(claims) && err == nil; i++ {
		run.Await("filling "+claims[i], false)
		err = mover.Stage(ctx, claims[i], func(w *busybox.Unpacker) error { return backup.CopyVolume(volumes[i].Name, w) })
	}
	// Until the last swap is done, nothing may start the app: no repair, and no later attempt that fails.
	if err == nil {
		err = s.editApp(appRef{siteRef: a.site.ref(), App: a.name}, func(latest *store.App) { latest.Held, latest.Partial = true, true })
	}
	if err != nil && mover != nil && !task.Interrupted(ctx) {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
		defer cancel()
		mover.Unstage(brief)
	}
	if err != nil {
		return err
	}
	// Once begun, the swap is not given up for a cancel.
	ctx = context.WithoutCancel(ctx)
	if err := c.Helm.RestoreSecrets(ctx, a.site.space(), a.name, secrets); err != nil {
		return err
	}
	for _, claim := range claims {
		run.Await("swapping the content of "+claim, false)
		if err := mover.Swap(ctx, claim); err != nil {
			return err
		}
	}
	return nil
}
