package clusters

import (
	"context"
	"errors"

	"dodo/deploy/kube"
	"dodo/deploy/workload"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

// Work is something to do in a cluster. Its context ends if the cluster goes away.
type Work func(context.Context, *Cluster) error

// RunStep does a step's work in a cluster. With no cluster there is nothing to do, and one that cannot be used now
// makes the step wait.
func (r *Registry) RunStep(ctx context.Context, run *task.Run, cluster string, work Work) error {
	c := r.Get(cluster)
	if c == nil || c.IsReady() {
		return r.runStep(ctx, run, c, work)
	}
	// A step that began before the first request failed would name the wrong cause.
	if err := c.Kube.Do(ctx, c.Kube.Ping); err != nil {
		return StepResult(err)
	}
	return task.Wait(r.whyNotReady(c).Error(), c.ready)
}

// RunBootstrapStep is RunStep for work that does not wait for the cluster's bootstrap, as that of the bootstrap.
func (r *Registry) RunBootstrapStep(ctx context.Context, run *task.Run, cluster string, work Work) error {
	return r.runStep(ctx, run, r.Get(cluster), work)
}

func (r *Registry) runStep(ctx context.Context, run *task.Run, c *Cluster, work Work) error {
	if c == nil {
		run.Note("pending, as there is no cluster yet")
		return nil
	}
	err := c.Kube.Do(ctx, func(ctx context.Context) error { return work(ctx, c) })
	if err != nil && r.Get(c.Name) != c {
		return task.Retry(err)
	}
	return StepResult(err)
}

// StepResult turns a cluster's faults into waiting and trying again.
func StepResult(err error) error {
	if down, ok := errors.AsType[*kube.UnreachableError](err); ok {
		return task.Wait(down.Error()+"; this goes on when it is back", down.Back)
	}
	if errors.As(err, new(kube.TransientError)) {
		return task.Retry(err)
	}
	return err
}

// WithPods does work for a user who waits for it. With no cluster, there are no pods.
func (r *Registry) WithPods(ctx context.Context, at target.Target, work Work) error {
	// A session may be older than a move, and must not write into the copy that was left behind.
	at, err := at.Ref().Load(r.Store)
	if err != nil {
		return err
	}
	c := r.Get(at.Cluster())
	if c == nil {
		return workload.ErrNoPods
	}
	return c.Kube.Do(ctx, func(ctx context.Context) error { return work(ctx, c) })
}

// UntilMoved returns a context for a session that writes to a target's volumes outside any job. It ends when a move
// pauses the environment, as a later write would be left behind.
func (r *Registry) UntilMoved(ctx context.Context, actor *authz.Actor, at target.Target) (context.Context, error) {
	check := func() error {
		env, _, err := store.Envs.Read(r.Store, at.Ref().Env)
		if err == nil && (env.Move.Paused || env.Name != "" && env.Cluster != at.Cluster()) {
			return errs.Conflict.Errorf("%s is paused, as it moves to another cluster", env.Name).
				Hint("try again once that has ended: ssh dodo job status %s --follow", env.Move.Job)
		}
		return err
	}
	return actor.While(ctx, check), check()
}

// CheckForDrift has the objects of a repository in a cluster looked at soon, if there is such a cluster.
func (r *Registry) CheckForDrift(cluster, repository string) {
	if c := r.Get(cluster); c != nil {
		c.CheckForDrift(repository)
	}
}

// CheckReady returns why a cluster cannot run apps yet, or nil.
func (r *Registry) CheckReady(cluster string) error {
	if c := r.Get(cluster); c != nil && (!c.IsReady() || !c.callbackKnown.Load()) {
		return r.whyNotReady(c)
	}
	return nil
}

func (r *Registry) whyNotReady(c *Cluster) error {
	if err := c.Kube.Unreachable(); err != nil {
		return err
	}
	record, _, _ := store.Clusters.Read(r.Store, c.Name) // only the wording depends on it
	return errs.Unavailable.Errorf("cluster %s is not set up yet", c.Name).
		Hint("a server admin can see why with: ssh dodo job status %s", record.Job)
}
