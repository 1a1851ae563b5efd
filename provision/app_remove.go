package provision

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/ingress"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

const (
	unpublishStep task.Kind[appRef] = "app.unpublish"
	uninstallStep task.Kind[appRef] = "app.uninstall"
	purgeStep     task.Kind[appRef] = "app.purge"
	forgetStep    task.Kind[appRef] = "app.forget"
)

func removeTree(target appRef, purge bool) *task.Task {
	steps := []*task.Task{unpublishStep.Step("Withdraw its addresses", target), uninstallStep.Step("Uninstall the release", target)}
	if purge {
		steps = append(steps, purgeStep.Step("Delete its volumes", target))
	}
	// A purge has deleted the app's passwords, so a later install must not find the data that they opened.
	claim := target.claim()
	claim.Firm = purge
	return task.Sequence("Remove "+target.App, append(steps, forgetStep.Step("Release its ports", target))...).Claiming(claim)
}

// removing runs a step of a removal, which has nothing to do without a cluster.
func (s *Service) removing(ctx context.Context, run *task.Run, ref appRef, work func(context.Context, *cluster, site, store.App) error) error {
	at, record, err := s.target(run, &ref)
	if err != nil || at.cluster == "" {
		return err
	}
	if err = s.onCluster(ctx, run, at, func(ctx context.Context, c *cluster) error { return work(ctx, c, at, record) }); err == nil {
		run.Note("")
	}
	return err
}

func (s *Service) unpublish(ctx context.Context, run *task.Run, ref appRef) error {
	return s.removing(ctx, run, ref, func(ctx context.Context, c *cluster, at site, record store.App) error {
		_, err := c.Ingress.Publish(ctx, at.space(), ref.App, ingress.Routes{}, record.Routes)
		return err
	})
}

func (s *Service) uninstall(ctx context.Context, run *task.Run, ref appRef) error {
	return s.removing(ctx, run, ref, func(ctx context.Context, c *cluster, at site, record store.App) error {
		ctx, cancel := withinReason(ctx, run)
		defer cancel()
		hide := s.secretsOf(ctx, at, record)
		if err := c.Helm.Uninstall(ctx, at.space(), ref.App, hide.progress(run)); err != nil {
			return hide.error(err)
		}
		hasVolumes, err := c.Volumes.HasAny(ctx, at.space(), ref.App)
		if err != nil {
			return err
		}
		// The jobs before this one may have installed or purged it since the removal was asked for.
		return s.store.Update(func(tx *store.Tx) error {
			noteKept(tx, ref.key())
			store.Kept.Edit(tx, ref.key(), func(left *store.KeptData) { left.Volumes = hasVolumes })
			return nil
		})
	})
}

func (s *Service) purge(ctx context.Context, run *task.Run, ref appRef) error {
	err := s.removing(ctx, run, ref, func(ctx context.Context, c *cluster, at site, _ store.App) error {
		if err := c.Volumes.StopMover(ctx, at.space(), ref.App); err != nil {
			return err
		}
		return c.Volumes.Purge(ctx, at.space(), ref.App, run.Await)
	})
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		store.Kept.Delete(tx, ref.key())
		store.Apps.Edit(tx, ref.key(), func(record *store.App) {
			if record.Purging == run.JobID {
				record.Purging = ""
			}
		})
		return nil
	})
}

func (s *Service) forget(_ context.Context, run *task.Run, ref appRef) error {
	if _, _, err := s.target(run, &ref); err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		freePorts(tx, ref.key(), nil)
		// The app may have been installed again behind this job, and even removed or purged behind that.
		record, _ := store.Apps.Get(tx, ref.key())
		followed := slices.ContainsFunc(s.engine.Unfinished(""), func(job task.Job) bool { return job.ID == record.Job && job.ID != run.JobID })
		if record.Desired.Hash != "" || followed || record.Purging != "" {
			store.Apps.Put(tx, ref.key(), store.App{
				Name: record.Name, Desired: record.Desired, Address: record.Address, Job: record.Job,
				AppData: record.Uninstalled().AppData,
			})
		} else {
			store.Apps.Delete(tx, ref.key())
		}
		return nil
	})
}

// RemoveApp takes an app out of an environment. Its volumes and generated
// secrets stay for a later install of that name, unless it is purged.
func (a *Actor) RemoveApp(ctx context.Context, env, name string, purge bool, opts Options) (Job, error) {
	return a.edit(ctx, env, opts, func(ws *workspace, tree *repo.Tree) (string, error) {
		if err := a.findRemovable(ws, name, purge); err != nil {
			return "", err
		}
		if err := ws.checkTarget(tree, name, env); err != nil {
			return "", err
		}
		if purge && ws.site.isInfra() && ws.site.cluster == "" {
			return "", fmt.Errorf("data is purged in one cluster at a time; remove %s without --purge, then give each cluster's name", name)
		}
		ws.again, ws.purge = name, purge
		tree.Delete(ws.site.appPath(name))
		if !purge {
			return "Remove " + name, a.giveUp(ws, tree, name)
		}
		return "Remove " + name + " and its data", a.deleteOwnSecrets(ws, tree, name)
	})
}

// findRemovable lets a purge find an app of which only the data is left.
func (s *Service) findRemovable(ws *workspace, name string, purge bool) error {
	if _, ok := ws.known[name]; ok {
		return nil
	}
	_, kept, err := store.Kept.Read(s.store, ws.site.ref().appKey(name))
	if err != nil {
		return err
	}
	if !kept || !purge {
		return ws.noSuchApp(name)
	}
	ws.known[name] = store.App{Name: name}
	return nil
}

// deleteOwnSecrets spares those that another app uses, or that open the app's data in another cluster.
func (s *Service) deleteOwnSecrets(ws *workspace, tree *repo.Tree, name string) error {
	records, kept, err := s.appsOfRepository(ws.site)
	if err != nil {
		return err
	}
	own := ws.site.ref().appKey(name)
	delete(records, own)
	for _, key := range slices.Concat(kept, slices.Collect(maps.Keys(records))) {
		if key != own && path.Base(key) == name {
			return nil
		}
	}
	others := slices.Collect(maps.Values(records))
	for _, secret := range secretNames(tree) {
		if strings.HasPrefix(secret, apps.GeneratedName(name, "")) && len(usersOf(secret, others)) == 0 {
			tree.Delete(secretPath(secret))
		}
	}
	return nil
}
