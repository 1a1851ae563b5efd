package moves

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dodo/deploy/kube"
	"dodo/deploy/tenancy"
	"dodo/provision/clusters"
	"dodo/provision/drift"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

const (
	// undoTimeout covers a pod's usual grace. A dodo that is shutting down has only shutdownTimeout.
	undoTimeout     = 45 * time.Second
	shutdownTimeout = 2 * time.Second
)

// undo starts the old side again, if it may be paused, even if ctx has ended. The new side is stopped first. If that
// cannot be reached, its apps may run until it can, but they have no routes.
func (m *move) undo(ctx context.Context) error {
	if !m.env.Move.Paused {
		return nil
	}
	limit := undoTimeout
	if task.Interrupted(ctx) {
		limit = shutdownTimeout
	}
	bounded := func(c *clusters.Cluster, work func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
		defer cancel()
		return c.Kube.Do(ctx, work)
	}
	m.run.Await("going back to "+m.From, false)
	stopErr := bounded(m.to, m.stopArrivals)
	if !m.Alone {
		if err := bounded(m.from, m.restart); err != nil {
			return clusters.StepResult(err)
		}
	}
	return m.edit(func(record *store.Move) {
		record.Paused = false
		if stopErr != nil {
			record.Prepared = "" // preparing stops them
		}
	})
}

func quietly(string, bool) {}

// stopArrivals does not have visitors wait for apps whose data will be copied again anyway.
func (m *move) stopArrivals(ctx context.Context) error {
	if err := m.scaleDown(ctx, m.to, m.env); err != nil {
		return err
	}
	if !m.Back {
		if err := m.to.Moves.Hurry(ctx, m.ns); err != nil {
			return err
		}
	}
	return m.to.Moves.Quiet(ctx, m.ns, quietly)
}

// restart waits for the apps for as long as ctx lasts, and leaves one that does not come up to its status.
func (m *move) restart(ctx context.Context) error {
	apps, err := m.releases(m.env)
	if err != nil {
		return err
	}
	if err := m.from.Moves.StopMovers(ctx, m.ns); err != nil {
		return err
	}
	scale := func(progress kube.Progress) error {
		return each(ctx, apps, func(ctx context.Context, app release.Subject) error {
			objects, err := m.from.Helm.Running(ctx, m.ns, app.Record.Name, app.Record.Patches())
			if err != nil {
				return err
			}
			return objects.Scale(ctx, progress)
		})
	}
	if err := scale(nil); err != nil {
		return err
	}
	_ = scale(quietly)
	return nil
}

// stopAll returns once nothing of an environment runs in a cluster, but for the movers.
func (s *Service) stopAll(ctx context.Context, c *clusters.Cluster, env store.Env, progress kube.Progress) error {
	if err := s.scaleDown(ctx, c, env); err != nil {
		return err
	}
	return c.Moves.Quiet(ctx, clusters.EnvNamespace(env), progress)
}

func (s *Service) scaleDown(ctx context.Context, c *clusters.Cluster, env store.Env) error {
	at, ns := target.OfEnv(env), clusters.EnvNamespace(env)
	return each(ctx, env.Move.Apps, func(ctx context.Context, app string) error {
		record, _, err := store.Apps.Read(s.Store, at.Ref().AppKey(app))
		if err != nil {
			return err
		}
		objects, err := c.Helm.Running(ctx, ns, app, record.Patches())
		if err != nil {
			return err
		}
		return objects.Stopped().Scale(ctx, nil)
	})
}

// putToRest leaves an environment's second cluster with no pods and no routes of it.
func (s *Service) putToRest(ctx context.Context, run *task.Run, c *clusters.Cluster, env store.Env) error {
	ns := clusters.EnvNamespace(env)
	if isOwn, err := c.Tenancy.HasIsolation(ctx, ns); err != nil || !isOwn {
		return errors.Join(err, s.forwardFrom(ctx, c, env))
	}
	if err := s.stopAll(ctx, c, env, run.Await); err != nil {
		return err
	}
	return errors.Join(c.Moves.StopMovers(ctx, ns), s.forwardFrom(ctx, c, env))
}

// forwardFrom has the cluster that an environment has left give up its routes, and forward in their place.
func (s *Service) forwardFrom(ctx context.Context, c *clusters.Cluster, env store.Env) error {
	if env.Move.Routed {
		ns := clusters.EnvNamespace(env)
		err := c.Tenancy.CheckNamespace(ctx, ns)
		if err == nil {
			err = c.Ingress.WithdrawAll(ctx, ns)
		}
		if err != nil && !errors.Is(err, tenancy.ErrForeignNamespace) {
			return err
		}
		if _, err := s.editMove(env, func(record *store.Move) { record.Routed = false }); err != nil {
			return err
		}
	}
	return s.Relay.UpdateForwards(ctx, c)
}

// leave is the step that puts the second cluster to rest.
func (s *Service) leave(ctx context.Context, run *task.Run, env store.Env) error {
	if env.Move.Cluster == "" {
		return nil
	}
	return s.Clusters.RunStep(ctx, run, env.Move.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		if err := s.putToRest(ctx, run, c, env); err != nil {
			return err
		}
		run.Note("")
		_, err := s.editMove(env, func(record *store.Move) { record.Stray = false })
		return err
	})
}

// resume comes before the repair that starts an environment's apps, and gives them their routes, after a move that
// could not do so itself.
func (s *Service) resume(ctx context.Context, run *task.Run, env store.Env) error {
	return s.Clusters.RunStep(ctx, run, env.Cluster, func(ctx context.Context, c *clusters.Cluster) error {
		if err := c.Moves.StopMovers(ctx, clusters.EnvNamespace(env)); err != nil {
			return err
		}
		if err := s.Relay.UpdateForwards(ctx, c); err != nil {
			return err
		}
		_, err := s.editMove(env, func(record *store.Move) { record.Paused = false })
		return err
	})
}

// jobEnded puts in order what a move has left. One that was canceled before it had begun to leave gives up its copy.
func (s *Service) jobEnded(tx *store.Tx, job task.Job) {
	env, _ := store.Envs.Get(tx, job.Subject)
	isMove := len(job.Tasks) > 0 && job.Tasks[0].Kind == string(checkStep)
	if !isMove || env.Move.Job != job.ID || env.State != store.EnvReady {
		return
	}
	if job.State != task.Done {
		s.submitResume(tx, env)
	}
	switch {
	case job.State == task.Canceled && !env.Move.HasLeft():
		s.Jobs.SubmitOwn(tx, target.OfEnv(env), endTasks(env, false))
	case env.Move.Stray:
		s.submitLeave(tx, env)
	}
}

// submitResume and submitLeave start a job each, so that a cluster which is away holds up nothing in the other.
func (s *Service) submitResume(tx *store.Tx, env store.Env) {
	at := target.OfEnv(env)
	var repairs []*task.Task
	for _, app := range target.Apps(tx, at) {
		if env.Move.Paused {
			repairs = append(repairs, drift.RepairAppTask(at, app.Name))
		}
	}
	root := drift.RepairTasks(fmt.Sprintf("Tidy up %s on %s after its move", env.Name, env.Cluster), at, repairs)
	root.Tasks = slices.Insert(root.Tasks, 0, resumeStep.Step("Remove the pods that copy", target.RefTo(env)))
	s.Jobs.SubmitOwn(tx, at, root)
}

func (s *Service) submitLeave(tx *store.Tx, env store.Env) {
	title := fmt.Sprintf("Stop the copy of %s on %s", env.Name, env.Move.Cluster)
	step := leaveStep.Step("Stop its pods and withdraw its routes", target.RefTo(env))
	s.Jobs.SubmitOwn(tx, target.OfEnv(env), task.Sequence(title, step).Claiming(moveClaim(env)))
}

// SettleAll starts those jobs again where they have run out of time, or were canceled.
func (s *Service) SettleAll() error {
	isDue := func(env store.Env) bool {
		return (env.Move.Paused || env.Move.Stray) && env.State == store.EnvReady &&
			len(s.Engine.Unfinished(env.ID)) == 0
	}
	due, err := target.EnvsWhere(s.Store, isDue)
	if err != nil || len(due) == 0 {
		return err
	}
	return s.Store.Update(func(tx *store.Tx) error {
		for _, was := range due {
			env, _ := store.Envs.Get(tx, was.Name)
			if !isDue(env) {
				continue
			}
			if env.Move.Paused {
				s.submitResume(tx, env)
			}
			if env.Move.Stray {
				s.submitLeave(tx, env)
			}
		}
		return nil
	})
}
