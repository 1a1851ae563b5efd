package provision

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy"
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
		return "Restore " + name, e.apply(settings)
	})
	// A commit that gets its job late still needs the backup.
	if now, _ := a.loadEnv(refTo(env)); job.ID == "" && now.Pending.Spool != spool {
		a.dropSpool(spool)
	}
	return job, err
}

// restoreFiles puts a backup's chart and secrets into a tree, and returns its file to edit.
func (s *Service) restoreFiles(ws *workspace, tree *repo.Tree, name string, backup apps.Backup) (e editor, err error) {
	e = editor{app: &app{site: ws.site, name: name}, service: s, tree: tree}
	if e.File, err = apps.Parse(ws.site.appPath(name), backup.File); err != nil {
		return e, err
	}
	if e.chart, err = apps.OpenChart(backup.Chart); err != nil {
		return e, err
	}
	if !e.IsOwn() {
		err = s.store.KeepChart(backup.Chart)
	} else if have, _ := s.finder(ws, tree).ownChart(e.Source); have == nil || have.Digest != e.chart.Digest {
		e.Source, err = unpackChart(ws, tree, name, backup.Chart)
	}
	if !tree.Has(secretPath(e.Credentials)) {
		e.Credentials = ""
	}
	if err = errors.Join(err, pin(e.Doc, e.Spec, e.chart), e.restoreSecrets(backup)); err != nil || e.Websites == nil {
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

// restoreSecrets never changes a secret that is not the app's own.
func (e editor) restoreSecrets(backup apps.Backup) error {
	v, err := e.service.vault(e.site.env)
	for old, value := range backup.Secrets {
		if err = cmp.Or(err, checkSecretName(old)); err != nil {
			break
		}
		name := old
		if key, own := strings.CutPrefix(old, apps.GeneratedName(backup.App, "")); own {
			name = apps.GeneratedName(e.name, key)
		} else if have, _ := v.read(e.tree, old); e.tree.Has(secretPath(old)) && !bytes.Equal(have, value) {
			name = apps.GeneratedName(e.name, old)
		}
		err = e.service.putSecret(e.site.env, e.tree, name, value)
		for key, named := range e.Secrets {
			if named == old && name != old {
				err = errors.Join(err, e.Doc.Set([]string{"secrets", key}, name))
			}
		}
	}
	return err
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
		if len(backup.Volumes) == 0 {
			return nil
		}
		running, err := c.Running(ctx, at.space(), args.App, record.Applied.Tweaks)
		if err != nil {
			return err
		}
		if err = pause(ctx, run, c, at, args.App, running); err == nil {
			err = s.fill(ctx, run, c, a, record, backup)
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
		filled = true
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
		defer cancel()
		return c.StopMover(brief, at.space(), args.App)
	})
	if err == nil && filled {
		err = s.store.Update(func(tx *store.Tx) error {
			store.Kept.Edit(tx, args.key(), func(left *store.Left) { left.Data = args.Revision.Data })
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

// fill replaces no volume's content until all have been unpacked.
func (s *Service) fill(ctx context.Context, run *task.Run, c *cluster, a *app, record store.App, backup *apps.BackupReader) error {
	preview, err := deploy.NewPreview(ctx, s.renderer, a.release(record.Ports), deploy.PreviewOptions{Cluster: c.Cluster, Lookup: true})
	if err != nil {
		return err
	}
	var volumes []deploy.Volume
	for _, v := range backup.Volumes {
		volumes = append(volumes, deploy.Volume(v))
	}
	claims, err := c.ClaimVolumes(ctx, preview, a.name, backup.App, volumes)
	if err != nil {
		return err
	}
	if len(slices.Compact(slices.Sorted(slices.Values(claims)))) != len(claims) {
		return fmt.Errorf("the backup's volumes do not match those of its chart; restore it under its own name, %s", backup.App)
	}
	bounded, cancel := withinReason(ctx, run)
	defer cancel()
	mover, err := c.StartMover(bounded, a.site.space(), a.name, claims, run.Await)
	for i := 0; i < len(claims) && err == nil; i++ {
		run.Await("filling "+claims[i], false)
		err = mover.Stage(ctx, claims[i], func(w *tar.Writer) error { return backup.CopyVolume(volumes[i].Name, w) })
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
	// Once begun, the swap is not given up for a cancel.
	for i := 0; i < len(claims) && err == nil; i++ {
		err = mover.Swap(context.WithoutCancel(ctx), claims[i])
	}
	return err
}
