package appops

import (
	"context"
	"errors"
	"net"
	"strconv"

	"dodo/deploy/helm"
	"dodo/deploy/workload"
	"dodo/provision/appdata"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// What the commands on pods take and give.
type (
	LogOptions = workload.LogOptions
	LogLine    = workload.LogLine
	Container  = workload.Target
	Command    = workload.Command
)

func notRunning(at target.Target, app string) error {
	return errs.Conflict.Errorf("%s is not running", app).Hint("see why with: %s %s", at.Command("status"), app)
}

// findRunning returns an app that the actor may write to, and that has run.
func (s *Service) findRunning(actor *authz.Actor, req Request) (target.Target, store.App, error) {
	at, record, err := actor.App(req.Target, req.App, store.Write)
	switch {
	case err != nil:
		return nil, record, err
	case !record.DataAllows(store.DataRun) && !target.IsBusy(s.Jobs.Engine, at, req.App):
		return nil, record, appdata.MissingError(at, record)
	case record.Applied.Hash == "" || record.Desired.Hash == "":
		return nil, record, notRunning(at, req.App)
	}
	return at, record, nil
}

// submit starts a job that changes no file.
func (s *Service) submit(actor *authz.Actor, req jobs.Request) (job jobs.Job, err error) {
	err = actor.Update(func(tx *store.Tx) error {
		if err := s.Jobs.CheckBacklog(actor); err != nil {
			return err
		}
		if _, err := req.Target.Reload(tx); err != nil {
			return err
		}
		job = s.Jobs.SubmitFor(tx, actor, req)
		return nil
	})
	return job, err
}

// Restart replaces an app's pods.
func (s *Service) Restart(actor *authz.Actor, req Request) (jobs.Job, error) {
	at, record, err := s.findRunning(actor, req)
	if record.InForce().Stopped && record.Desired.Stopped {
		return jobs.Job{}, errs.Conflict.Errorf("%s is stopped", req.App).
			Hint("start it with: ssh dodo app start %s %s", req.Target.Text, req.App)
	}
	if err != nil {
		return jobs.Job{}, err
	}
	return s.submit(actor, jobs.Request{Target: at, Tasks: release.RestartTasks(at, req.App), Timeout: req.Timeout})
}

// onPods does work on the pods of an app that the actor may write to.
func (s *Service) onPods(
	ctx context.Context, actor *authz.Actor, req Request,
	work func(context.Context, *clusters.Cluster, target.Target) error,
) error {
	at, _, err := actor.App(req.Target, req.App, store.Write)
	if err != nil {
		return err
	}
	if env, ok := at.(target.Env); ok {
		actor.RelyOnPods(env.Record)
	}
	err = s.Clusters.WithPods(ctx, at, func(ctx context.Context, c *clusters.Cluster) error { return work(ctx, c, at) })
	if errors.Is(err, workload.ErrNoPods) || errors.Is(err, helm.ErrNotDeployed) {
		return notRunning(at, req.App)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Logs shows what an app's containers print.
func (s *Service) Logs(
	ctx context.Context, actor *authz.Actor, req Request, opts LogOptions, show func(LogLine),
) error {
	return s.onPods(ctx, actor, req, func(ctx context.Context, c *clusters.Cluster, at target.Target) error {
		return c.Workloads.Logs(ctx, clusters.Namespace(at), req.App, opts, show)
	})
}

// Exec runs a command in one of an app's containers, and returns its exit code.
func (s *Service) Exec(
	ctx context.Context, actor *authz.Actor, req Request, in Container, cmd Command,
) (code int, err error) {
	err = s.onPods(ctx, actor, req, func(ctx context.Context, c *clusters.Cluster, at target.Target) error {
		if err := actor.Record(); err != nil {
			return err
		}
		code, err = c.Workloads.Exec(ctx, clusters.Namespace(at), req.App, in, cmd)
		if errors.Is(err, workload.ErrCrashed) {
			return errs.Conflict.Errorf("%w", err).Hint(
				"see its last words with `%s %s --previous`, or go back to what ran before with `%s %[2]s`",
				at.Command("logs"), req.App, at.Command("rollback"))
		}
		return err
	})
	return code, err
}

// Dial connects to a port of one of an app's Services.
func (s *Service) Dial(
	ctx context.Context, actor *authz.Actor, req Request, service string, port uint16,
) (conn net.Conn, err error) {
	err = s.onPods(ctx, actor, req, func(ctx context.Context, c *clusters.Cluster, at target.Target) error {
		conn, err = c.DialApp(ctx, at, req.App, service, strconv.Itoa(int(port)))
		return err
	})
	return conn, err
}
