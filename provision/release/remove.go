package release

import (
	"context"
	"slices"

	"dodo/deploy/ingress"
	"dodo/provision/appdata"
	"dodo/provision/clusters"
	"dodo/provision/crashlogs"
	"dodo/provision/links"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const (
	unpublishStep task.Kind[target.AppRef] = "app.unpublish"
	uninstallStep task.Kind[target.AppRef] = "app.uninstall"
	purgeStep     task.Kind[target.AppRef] = "app.purge"
	forgetStep    task.Kind[target.AppRef] = "app.forget"
)

// RemoveTasks take an app out of its cluster and, with purge, its volumes and databases too.
func RemoveTasks(tx *store.Tx, ref target.AppRef, purge bool) *task.Task {
	// A job that is ahead of this one may yet give it a database.
	record, _ := store.Apps.Get(tx, ref.Key())
	databases := store.Databases.Keys(tx, store.Key(ref.Key(), ""))
	return removeTasks(ref, purge, len(record.Desired.Links)+len(databases) > 0)
}

func removeTasks(ref target.AppRef, purge, hasDatabases bool) *task.Task {
	root := task.Sequence("Remove "+ref.App,
		unpublishStep.Step("Withdraw its addresses", ref),
		uninstallStep.Step("Uninstall the release", ref),
	)
	if purge && hasDatabases {
		root.Tasks = append(root.Tasks, dropStep.Step("Delete its databases", ref))
	}
	if purge {
		root.Tasks = append(root.Tasks, purgeStep.Step("Delete its volumes", ref))
	}
	root.Tasks = append(root.Tasks, forgetStep.Step("Release its ports", ref))
	// A purge has deleted the app's passwords, so a later install must not find the data that they opened.
	claim := ref.Claim()
	claim.Firm = purge
	return root.Claiming(claim)
}

// removing runs a step of a removal, which has nothing to do without a cluster.
func (s *Steps) removing(
	ctx context.Context, run *task.Run, ref target.AppRef, work func(context.Context, *clusters.Cluster, Subject) error,
) error {
	app, err := s.Wanted(run, ref)
	if err != nil || app.Target.Cluster() == "" {
		return err
	}
	err = s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error { return work(ctx, c, app) })
	if err != nil {
		return err
	}
	run.Note("")
	return nil
}

func (s *Steps) unpublish(ctx context.Context, run *task.Run, ref target.AppRef) error {
	return s.removing(ctx, run, ref, func(ctx context.Context, c *clusters.Cluster, app Subject) error {
		_, err := c.Ingress.Publish(ctx, app.Namespace(), ref.App, ingress.Routes{}, app.Record.Routes)
		return err
	})
}

func (s *Steps) uninstall(ctx context.Context, run *task.Run, ref target.AppRef) error {
	return s.removing(ctx, run, ref, func(ctx context.Context, c *clusters.Cluster, app Subject) error {
		ctx, cancel := WithReadyTimeout(ctx, run)
		defer cancel()
		hide := s.Loader.Redactor(ctx, app.Target, app.Record)
		if err := c.Helm.Uninstall(ctx, app.Namespace(), ref.App, Progress(run, hide)); err != nil {
			return hide.Error(err)
		}
		if err := c.OneOffs.RemoveAll(ctx, app.Namespace(), ref.App); err != nil {
			return err
		}
		hasVolumes, err := c.Volumes.HasAny(ctx, app.Namespace(), ref.App)
		if err != nil {
			return err
		}
		// The jobs before this one may have installed or purged it since the removal was asked for.
		return s.Store.Update(func(tx *store.Tx) error {
			appdata.RecordKept(tx, ref.Key())
			store.Kept.Edit(tx, ref.Key(), func(kept *store.KeptData) { kept.Volumes = hasVolumes })
			return nil
		})
	})
}

func (s *Steps) purge(ctx context.Context, run *task.Run, ref target.AppRef) error {
	err := s.removing(ctx, run, ref, func(ctx context.Context, c *clusters.Cluster, app Subject) error {
		if err := c.Volumes.StopMover(ctx, app.Namespace(), ref.App); err != nil {
			return err
		}
		return c.Volumes.Purge(ctx, app.Namespace(), ref.App, run.Await)
	})
	if err != nil {
		return err
	}
	if err := s.Images.ForgetApp(ref); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		store.Kept.Delete(tx, ref.Key())
		links.ForgetServer(tx, ref)
		store.Apps.Edit(tx, ref.Key(), func(record *store.App) { record.FinishPurge(run.JobID) })
		return nil
	})
}

func (s *Steps) forget(_ context.Context, run *task.Run, ref target.AppRef) error {
	if _, err := s.Wanted(run, ref); err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		FreePorts(tx, ref.Key(), nil)
		// The app may have been installed again behind this job, and even removed or purged behind that.
		record, _ := store.Apps.Get(tx, ref.Key())
		isFollowed := slices.ContainsFunc(s.Engine.Unfinished(""), func(job task.Job) bool {
			return job.ID == record.Job && job.ID != run.JobID
		})
		if record.Desired.Hash != "" || isFollowed || record.DataState() == store.DataPurging {
			store.Apps.Put(tx, ref.Key(), record.Uninstalled())
		} else {
			store.Apps.Delete(tx, ref.Key())
			store.Builds.Delete(tx, ref.Key())
			crashlogs.Forget(tx, store.Key(ref.Key(), ""))
			store.ServiceImages.Delete(tx, ref.Key())
		}
		return nil
	})
}
