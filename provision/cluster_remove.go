package provision

import (
	"context"
	"fmt"
	"slices"

	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/text"
)

const (
	leaveStep         task.Kind[siteRef] = "cluster.leave"
	forgetClusterStep task.Kind[siteRef] = "cluster.forget"
)

// RemoveCluster gives up a cluster that holds no environment. Its infrastructure
// apps go on running. With force, the cluster is not asked at all.
func (a *Actor) RemoveCluster(ctx context.Context, name string, force bool, opts Options) (Job, error) {
	return a.changeCluster(ctx, name, opts, func(ws *workspace, tree *repo.Tree, record *store.Cluster) (string, error) {
		// From here on no environment can be placed on it.
		err := a.store.Update(func(tx *store.Tx) error {
			if envs := envsOn(tx, name); len(envs) > 0 {
				return fmt.Errorf("%s holds %s, such as %s; back up and delete them first, with --force if the cluster is gone", name, text.Count(len(envs), "environment"), envs[0].Name)
			}
			if err := a.cluster(name).Unreachable(); err != nil && !force {
				return fmt.Errorf("%w; to forget it all the same, and leave dodo's account in it, add --force", err)
			}
			store.Clusters.Edit(tx, name, func(r *store.Cluster) { r.Leaving = true })
			return nil
		})
		ref := siteRef{Cluster: name}
		record.Leaving, ws.first = true, task.Sequence("", forgetClusterStep.Step("Forget its credentials", ref)).Claiming(clusterClaim(name))
		if !force {
			ws.first.Tasks = slices.Insert(ws.first.Tasks, 0, leaveStep.Step("Remove dodo's account and routes from it", ref))
		}
		for _, path := range tree.Paths("clusters/" + name + "/") {
			tree.Delete(path)
		}
		return "Remove cluster " + name, err
	})
}

func (s *Service) leave(ctx context.Context, run *task.Run, ref siteRef) error {
	record, _, err := store.Clusters.Read(s.store, ref.Cluster)
	if err != nil {
		return err
	}
	err = s.onCluster(ctx, run, site{cluster: ref.Cluster, early: true}, func(ctx context.Context, c *cluster) error {
		c.stop() // or the patrol would put the routes back
		return c.LockOut(ctx, s.id, record.Door.Objects)
	})
	// When this runs a second time, the first has taken away the right to.
	if c := s.cluster(ref.Cluster); err != nil && c != nil && c.LockedOut(ctx) {
		return nil
	}
	return err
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
