package provision

import (
	"context"
	"errors"
	"fmt"

	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

const (
	removeClusterStep task.Kind[clusterRemoval] = "cluster.remove"
	// These two are its halves, which stored jobs may have as steps of their own.
	leaveStep         task.Kind[siteRef] = "cluster.leave"
	forgetClusterStep task.Kind[siteRef] = "cluster.forget"
)

type clusterRemoval struct {
	Cluster string `json:"cluster"`
	Force   bool   `json:"force,omitempty"`
}

// RemoveCluster gives up a cluster that holds no environment. Its infrastructure
// apps go on running. With force, the cluster is not asked at all.
func (a *Actor) RemoveCluster(ctx context.Context, name string, force bool, opts Options) (Job, error) {
	return a.changeCluster(ctx, name, opts, func(ws *workspace, _ *repo.Tree, planned *store.Cluster) (string, error) {
		if err := a.store.View(func(tx *store.Tx) error { return checkNoEnvs(tx, name) }); err != nil {
			return "", err
		}
		title := "Forget its credentials"
		if !force {
			title = "Remove dodo's account and routes from it, and forget it"
			if err := a.cluster(name).Kube.Unreachable(); err != nil {
				return "", fmt.Errorf("%w; to forget it all the same, and leave dodo's account in it, add --force", err)
			}
		}
		planned.Leaving = true // so the plan has no work for its apps
		ws.first = task.Sequence("", removeClusterStep.Step(title, clusterRemoval{name, force})).Claiming(clusterClaim(name))
		return "Remove cluster " + name, nil
	})
}

func checkNoEnvs(tx *store.Tx, cluster string) error {
	envs := envsOn(tx, cluster)
	if len(envs) == 0 {
		return nil
	}
	return fmt.Errorf("%s holds %s, such as %s; back up and delete them first, with --force if the cluster is gone",
		cluster, text.Count(len(envs), "environment"), envs[0].Name)
}

// removeCluster is one step, so that a removal which fails, waits or is canceled leaves the cluster in use.
func (s *Service) removeCluster(ctx context.Context, run *task.Run, args clusterRemoval) error {
	var record store.Cluster
	var found bool
	err := s.store.Update(func(tx *store.Tx) error {
		record, found = store.Clusters.Get(tx, args.Cluster)
		if isEarlier(run.JobID, record.Job) {
			return fmt.Errorf("job %s has set %s up again since; to remove it, run: ssh dodo cluster remove %[2]s",
				record.Job, args.Cluster)
		}
		// From here on no environment can be placed on it.
		store.Clusters.Edit(tx, args.Cluster, func(r *store.Cluster) { r.Leaving = true })
		return checkNoEnvs(tx, args.Cluster)
	})
	if err != nil || !found {
		return err
	}
	ref := siteRef{Cluster: args.Cluster}
	if !args.Force {
		if err := s.leave(ctx, run, ref); err != nil {
			return errors.Join(err, s.undoLeaving(record))
		}
	}
	if err := s.deleteClusterFiles(ctx, run, args.Cluster); err != nil {
		return err
	}
	return s.forgetCluster(ctx, run, ref)
}

func (s *Service) undoLeaving(before store.Cluster) error {
	return s.store.Update(func(tx *store.Tx) error {
		store.Clusters.Edit(tx, before.Name, func(r *store.Cluster) { r.Leaving = before.Leaving })
		if c := s.cluster(before.Name); c != nil {
			tx.AfterCommit(func() { c.patrol.mark(InfraName) }) // it puts the routes back
		}
		return nil
	})
}

func (s *Service) leave(ctx context.Context, run *task.Run, ref siteRef) error {
	record, _, err := store.Clusters.Read(s.store, ref.Cluster)
	if err != nil || !record.Leaving {
		return err
	}
	err = s.onCluster(ctx, run, site{cluster: ref.Cluster, early: true}, func(ctx context.Context, c *cluster) error {
		// An opening that is under way would put the routes back. Later ones see that the cluster is leaving.
		c.opening.Lock()
		defer c.opening.Unlock()
		return c.Accounts.LockOut(ctx, s.id, record.Callback.Objects)
	})
	// An earlier run, or a request whose answer was cut off, may have taken away the right to.
	if c := s.cluster(ref.Cluster); err != nil && c != nil && c.Accounts.LockedOut(context.WithoutCancel(ctx)) {
		return nil
	}
	return err
}

// deleteClusterFiles commits without a plan, as the cluster's apps are to go on running.
func (s *Service) deleteClusterFiles(ctx context.Context, run *task.Run, cluster string) error {
	// The cluster is given up already, so a cancel comes too late.
	ws, err := s.openWorkspace(context.WithoutCancel(ctx), infraSite("").env)
	if err != nil {
		return err
	}
	defer ws.unlock()
	tree := ws.head.Clone()
	paths := tree.Paths("clusters/" + cluster + "/")
	if len(paths) == 0 {
		return nil
	}
	for _, path := range paths {
		tree.Delete(path)
	}
	commit, err := ws.repo.Commit(tree, s.author(run.Author), "Remove cluster "+cluster)
	if err != nil {
		return err
	}
	return s.store.Update(func(tx *store.Tx) error {
		store.Settings.Put(tx, infraRevision, commit)
		store.Outcomes.Put(tx, store.Key(InfraName, commit), store.Outcome{User: run.Author, Job: run.JobID})
		return nil
	})
}

func (s *Service) forgetCluster(_ context.Context, _ *task.Run, ref siteRef) error {
	return s.store.Update(func(tx *store.Tx) error {
		if record, _ := store.Clusters.Get(tx, ref.Cluster); !record.Leaving {
			return nil
		}
		store.Clusters.Delete(tx, ref.Cluster)
		store.Apps.DeleteAll(tx, ref.appKey(""))
		store.Kept.DeleteAll(tx, ref.appKey(""))
		tx.Shred(store.Key("cluster", ref.Cluster, ""))
		tx.AfterCommit(func() { s.replaceCluster(ref.Cluster, nil) })
		return nil
	})
}
