package clusterops

import (
	"context"
	"errors"

	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	removeStep task.Kind[removal] = "cluster.remove"
	// These two are its halves, which stored jobs may have as steps of their own.
	leaveStep  task.Kind[target.Ref] = "cluster.leave"
	forgetStep task.Kind[target.Ref] = "cluster.forget"
)

type removal struct {
	Cluster string `json:"cluster"`
	Force   bool   `json:"force,omitempty"`
}

// Remove asks to give up a cluster that holds no environment. Its infrastructure apps go on running. With Force, the
// cluster is not asked at all.
type Remove struct {
	Name  string
	Force bool
	change.Options
}

// Remove starts the job that removes a cluster.
func (s *Service) Remove(ctx context.Context, actor *authz.Actor, req Remove) (jobs.Job, error) {
	edit := func(draft *change.Draft) error {
		record, err := s.find(req.Name)
		if err != nil {
			return err
		}
		if err := s.Store.View(func(tx *store.Tx) error { return checkNoEnvs(tx, req.Name) }); err != nil {
			return err
		}
		title := "Forget its credentials"
		if !req.Force {
			title = "Remove dodo's account and routes from it, and forget it"
			if err := s.Clusters.Get(req.Name).Kube.Unreachable(); err != nil {
				return errs.Unavailable.Errorf("%w", err).
					Hint("to forget it all the same, and leave dodo's account in it, add --force")
			}
		}
		record.Leaving = true // so the plan has no work for its apps
		draft.Message, draft.Intent = "Remove cluster "+req.Name, plan.ChangeCluster{Record: record}
		step := removeStep.Step(title, removal{req.Name, req.Force})
		draft.Extra.Arrange = leadingWith(task.Sequence("", step).Claiming(target.ClusterClaim(req.Name)))
		return nil
	}
	return s.Changes.Apply(ctx, actor, change.Command{Target: target.AllInfra, Options: req.Options, Edit: edit})
}

func checkNoEnvs(tx *store.Tx, cluster string) error {
	for _, env := range store.Envs.Scan(tx, "") {
		if env.Move.Cluster == cluster {
			return errs.Conflict.Errorf("%s holds a copy of %s, from a move", cluster, env.Name).
				Hint("see how to end that with: ssh dodo env status %s", env.Name)
		}
	}
	held := target.EnvsOn(tx, cluster)
	if len(held) == 0 {
		return nil
	}
	return errs.Conflict.Errorf("%s holds %s, such as %s", cluster, text.Count(len(held), "environment"), held[0].Name).
		Hint("back up and delete them first, with --force if the cluster is gone")
}

// remove is one step, so that a removal which fails, waits or is canceled leaves the cluster in use.
func (s *Service) remove(ctx context.Context, run *task.Run, args removal) error {
	var record store.Cluster
	var found bool
	err := s.Store.Update(func(tx *store.Tx) error {
		record, found = store.Clusters.Get(tx, args.Cluster)
		if task.IsEarlier(run.JobID, record.Job) {
			return errs.Conflict.Errorf("job %s has set %s up again since", record.Job, args.Cluster).
				Hint("to remove it, run: ssh dodo cluster remove %s", args.Cluster)
		}
		// From here on no environment can be placed on it.
		store.Clusters.Edit(tx, args.Cluster, func(r *store.Cluster) { r.Leaving = true })
		return checkNoEnvs(tx, args.Cluster)
	})
	if err != nil || !found {
		return err
	}
	ref := target.Ref{Cluster: args.Cluster}
	if !args.Force {
		if err := s.leave(ctx, run, ref); err != nil {
			return errors.Join(err, s.undoLeaving(record))
		}
	}
	if err := s.deleteFiles(ctx, run, args.Cluster); err != nil {
		return err
	}
	return s.forget(ctx, run, ref)
}

func (s *Service) undoLeaving(before store.Cluster) error {
	if err := s.editCluster(before.Name, func(r *store.Cluster) { r.Leaving = before.Leaving }); err != nil {
		return err
	}
	s.Clusters.CheckForDrift(before.Name, target.InfraRepository) // that puts the routes back
	return nil
}

func (s *Service) leave(ctx context.Context, run *task.Run, ref target.Ref) error {
	record, _, err := store.Clusters.Read(s.Store, ref.Cluster)
	if err != nil || !record.Leaving {
		return err
	}
	err = s.Clusters.RunBootstrapStep(ctx, run, ref.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		return s.Clusters.LockOut(ctx, c, record)
	})
	// An earlier run, or a request whose answer was cut off, may have taken away the right to.
	if c := s.Clusters.Get(ref.Cluster); err != nil && c != nil && c.Accounts.LockedOut(context.WithoutCancel(ctx)) {
		return nil
	}
	return err
}

// deleteFiles commits without a plan, as the cluster's apps are to go on running.
func (s *Service) deleteFiles(ctx context.Context, run *task.Run, cluster string) error {
	// The cluster is given up already, so a cancel comes too late.
	ws, err := s.Changes.Open(context.WithoutCancel(ctx), target.Fleet)
	if err != nil {
		return err
	}
	defer ws.Unlock()
	tree := ws.Head.Clone()
	paths := tree.Paths("clusters/" + cluster + "/")
	if len(paths) == 0 {
		return nil
	}
	for _, path := range paths {
		tree.Delete(path)
	}
	commit, err := ws.Repo.Commit(tree, s.Changes.Author(run.Author), "Remove cluster "+cluster)
	if err != nil {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		change.RecordCommit(tx, target.Fleet, commit, store.Outcome{User: run.Author, Job: run.JobID})
		return nil
	})
}

func (s *Service) forget(_ context.Context, _ *task.Run, ref target.Ref) error {
	return s.Store.Update(func(tx *store.Tx) error {
		if record, _ := store.Clusters.Get(tx, ref.Cluster); !record.Leaving {
			return nil
		}
		store.Clusters.Delete(tx, ref.Cluster)
		store.Apps.DeleteAll(tx, ref.AppKey(""))
		store.Kept.DeleteAll(tx, ref.AppKey(""))
		tx.Shred(store.Key("cluster", ref.Cluster, ""))
		store.Forwards.Delete(tx, ref.Cluster)
		s.Clusters.Disconnect(tx, ref.Cluster)
		tx.AfterCommit(s.Relay.Changed)
		return nil
	})
}
