package drift

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/provision/audit"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/guard"
)

// controller works through one cluster's drift queue.
type controller struct {
	*Service
	cluster *clusters.Cluster
	limiter limiter
}

// Control is the drift controller of one cluster. It runs until ctx ends.
func (s *Service) Control(ctx context.Context, cluster *clusters.Cluster) {
	if !background.Await(ctx, cluster.Ready()) {
		return
	}
	c := controller{Service: s, cluster: cluster, limiter: limiter{}}
	cluster.CheckForDrift(kube.AllEnvs) // anything may have happened while dodo was stopped
	for {
		name, shutDown := cluster.DriftQueue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if name == kube.AllEnvs {
			c.queueAll()
		} else {
			c.check(ctx, name)
		}
		cluster.DriftQueue.Done(name)
		c.limiter.forgetCalm(time.Now())
	}
}

func (c controller) queueAll() {
	c.cluster.DriftQueue.Add(target.InfraRepository)
	_ = c.Store.View(func(tx *store.Tx) error { // listing keys cannot fail
		for _, name := range store.EnvNamesOn(tx, c.cluster.Name) {
			c.cluster.DriftQueue.Add(name)
		}
		return nil
	})
}

// check looks at the objects of one repository, and sees that it is looked at again if it cannot.
func (c controller) check(ctx context.Context, name string) {
	err := c.cluster.Kube.Do(ctx, func(ctx context.Context) (err error) {
		defer guard.Catch(&err, "env", name)
		if name == target.InfraRepository {
			return c.checkInfra(ctx)
		}
		return c.checkEnv(ctx, name)
	})
	if down, ok := errors.AsType[*kube.UnreachableError](err); ok {
		c.cluster.CheckForDrift(name)
		background.Await(ctx, down.Back)
	} else if err != nil && ctx.Err() == nil {
		slog.Warn("cannot check for drift", "env", name, "error", err)
		c.cluster.DriftQueue.AddAfter(name, calmAfter)
	}
}

// findings are what is wrong with one target.
type findings struct {
	target target.Target
	what   []string
	apps   []*task.Task
}

func (c controller) checkInfra(ctx context.Context) error {
	if _, err := c.Clusters.UpdateCallback(ctx, c.cluster, false); err != nil {
		return err
	}
	if err := c.Clusters.UpdateNetwork(ctx, c.cluster); err != nil {
		return err
	}
	unforwarded := c.Relay.UpdateForwards(ctx, c.cluster)
	found := &findings{target: target.Infra{ClusterName: c.cluster.Name}}
	if err := c.checkApps(ctx, found); err != nil {
		return err
	}
	return errors.Join(unforwarded, c.startRepair(found))
}

// checkEnv skips whatever a job is busy with, as the end of every job queues its target.
func (c controller) checkEnv(ctx context.Context, name string) error {
	env, _, err := store.Envs.Read(c.Store, name)
	if err != nil {
		return err
	}
	found := &findings{target: target.OfEnv(env)}
	isHere := env.Cluster == c.cluster.Name && env.State == store.EnvReady && found.target.HasNamespace()
	if !isHere || c.Engine.Claimed(target.IsolationClaim(env).Key) {
		return nil
	}
	if err := c.checkOwnObjects(ctx, env, found); err != nil {
		return err
	}
	if !env.RepairPaused {
		if err := c.checkApps(ctx, found); err != nil {
			return err
		}
	}
	return c.startRepair(found)
}

func (c controller) startRepair(found *findings) error {
	if len(found.what) == 0 {
		return nil
	}
	return c.Store.Update(func(tx *store.Tx) error {
		at := found.target
		if _, err := at.Reload(tx); err != nil {
			return nil // its deletion has begun meanwhile
		}
		job := c.Jobs.SubmitOwn(tx, at, RepairTasks("Repair "+at.Repository(), at, found.apps))
		audit.RecordOwn(tx, at, "repair "+strings.Join(found.what, ", "), job.ID)
		return nil
	})
}

func (c controller) checkOwnObjects(ctx context.Context, env store.Env, found *findings) error {
	claim := target.IsolationClaim(env).Key
	objects, err := c.Isolation.Objects(ctx, c.cluster, env)
	if err != nil {
		return err
	}
	current, err := objects.Current(ctx, env.Isolation)
	if err != nil {
		return err
	}
	if !current && c.mayRepair(claim, found) {
		found.what = append(found.what, "the tenant isolation, which is out of date")
		return nil
	}
	// A tenant may pause repair, but not the upgrades of its isolation.
	if env.RepairPaused {
		return nil
	}
	touched, err := c.cluster.Kube.Watches.MayHaveDrifted(ctx, slices.Concat(env.Isolation, env.Certificate))
	if err != nil || !touched {
		return err
	}
	return c.checkTouched(ctx, env, found)
}

// checkTouched compares an environment's own objects with the cluster's.
func (c controller) checkTouched(ctx context.Context, env store.Env, found *findings) error {
	env, unlock, err := c.Certificates.Lock(ctx, env)
	if errors.Is(err, target.ErrEnvGone) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlock()
	// What is yet to be delivered has not drifted, and the end of that job queues the environment again.
	if c.Certificates.NeedsDelivery(env) {
		return nil
	}
	now, drifts, err := c.reviewEnv(ctx, c.cluster, env, apply.Set.Diff)
	if err != nil {
		return err
	}
	if len(drifts) > 0 {
		if c.mayRepair(target.IsolationClaim(env).Key, found) {
			found.what = append(found.what, summary(drifts))
		}
		return nil
	}
	// What changed is a controller's, or harmless. It is the new normal.
	return target.EditEnv(c.Store, env, func(latest *store.Env) {
		if slices.Equal(latest.Isolation, env.Isolation) && slices.Equal(latest.Certificate, env.Certificate) {
			latest.Isolation, latest.Certificate = now.Isolation, now.Certificate
		}
	})
}

func (c controller) checkApps(ctx context.Context, found *findings) error {
	records, err := target.ReadApps(c.Store, found.target)
	if err != nil {
		return err
	}
	for _, record := range records {
		shouldRun := record.Applied.Hash != "" && record.Desired.Hash != "" && record.DataAllows(store.DataRun)
		if !shouldRun || target.IsBusy(c.Engine, found.target, record.Name) {
			continue
		}
		if err := c.checkApp(ctx, record, found); err != nil {
			return err
		}
	}
	return nil
}

func (c controller) checkApp(ctx context.Context, record store.App, found *findings) error {
	ref := target.RefToApp(found.target, record.Name)
	now, drifts, err := c.reviewApp(ctx, c.cluster, found.target, record, apply.Set.Diff)
	if ctx.Err() != nil {
		return err
	}
	unchanged := func(other store.App) bool {
		return slices.Equal(other.Release, record.Release) && slices.Equal(other.Routes, record.Routes)
	}
	if err == nil && len(drifts) == 0 {
		if unchanged(now) {
			return nil
		}
		return target.EditApp(c.Store, ref, func(latest *store.App) {
			if unchanged(*latest) {
				latest.Release, latest.Routes = now.Release, now.Routes
			}
		})
	}
	// A job that began during the review explains what it found.
	if latest, _, _ := store.Apps.Read(c.Store, ref.Key()); latest.Job != record.Job || !unchanged(latest) {
		return nil
	}
	// A review that fails is a case for repair too, whose job then shows the error.
	if c.mayRepair(ref.Claim().Key, found) {
		found.what = append(found.what, cmp.Or(summary(drifts), "the release "+record.Name))
		found.apps = append(found.apps, RepairAppTask(found.target, record.Name))
	}
	return nil
}

// mayRepair counts a repair, or has the target looked at again once one is allowed.
func (c controller) mayRepair(claim string, found *findings) bool {
	wait := c.limiter.take(claim, time.Now())
	if wait > 0 {
		c.cluster.DriftQueue.AddAfter(found.target.Repository(), wait)
	}
	return wait == 0
}
