package provision

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/workload"
	"dodo/provision/task"
	"dodo/store"
)

const restartStep task.Kind[appRef] = "app.restart"

// What the daily operations take and give.
type (
	LogOptions = workload.LogOptions
	LogLine    = workload.LogLine
	Target     = workload.Target
	Command    = workload.Command
)

// onApp runs fn for an app that the actor may write to, and that is in a cluster.
func (a *Actor) onApp(ctx context.Context, envName, name string, fn func(context.Context, *cluster, kube.Namespace) error) error {
	env, _, err := a.app(envName, name, store.Write)
	if err != nil {
		return err
	}
	if !a.infra {
		a.rely(reliance{env: refTo(env), pods: true})
	}
	err = a.withPods(ctx, env, fn)
	if errors.Is(err, workload.ErrNoPods) || errors.Is(err, helm.ErrNotDeployed) {
		return notRunning(siteOf(env), name)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *Service) withPods(ctx context.Context, env store.Env, fn func(context.Context, *cluster, kube.Namespace) error) error {
	c := s.cluster(env.Cluster)
	if c == nil {
		return workload.ErrNoPods
	}
	return c.Kube.Do(ctx, func(ctx context.Context) error { return fn(ctx, c, siteOf(env).space()) })
}

func dialApp(ctx context.Context, c *cluster, space kube.Namespace, app, service, port string) (net.Conn, error) {
	deployed, err := c.Helm.Serving(ctx, space, app)
	if err != nil {
		return nil, err
	}
	backend, err := ingress.FindTCPBackend(deployed, app, service, port)
	if err != nil {
		return nil, err
	}
	return c.Ingress.Dial(ctx, space, backend)
}

func notRunning(at site, app string) error {
	return fmt.Errorf("%s is not running; see why with: %s %[1]s", app, at.command("status"))
}

// Logs shows what an app's containers print.
func (a *Actor) Logs(ctx context.Context, env, name string, opts LogOptions, show func(LogLine)) error {
	return a.onApp(ctx, env, name, func(ctx context.Context, c *cluster, space kube.Namespace) error {
		return c.Workloads.Logs(ctx, space, name, opts, show)
	})
}

// Exec runs a command in an app, and returns its exit code.
func (a *Actor) Exec(ctx context.Context, env, name string, target Target, cmd Command) (code int, err error) {
	err = a.onApp(ctx, env, name, func(ctx context.Context, c *cluster, space kube.Namespace) error {
		if err := a.auditOnly(); err != nil {
			return err
		}
		code, err = c.Workloads.Exec(ctx, space, name, target, cmd)
		if errors.Is(err, workload.ErrCrashed) {
			return fmt.Errorf("%w; see its last words with `ssh dodo app logs %s %s --previous`, "+
				"or go back to what ran before with `ssh dodo app rollback %[2]s %[3]s`", err, env, name)
		}
		return err
	})
	return code, err
}

// Dial connects to a port of [SERVICE.]APP.ENV or of a private network, and to nothing else.
func (a *Actor) Dial(ctx context.Context, host string, port uint16) (conn net.Conn, err error) {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if conn, err = a.dialPrivate(ctx, host, port); !errors.Is(err, errNotInside) {
		return conn, err
	}
	labels := strings.Split(host, ".")
	if len(labels) == 2 {
		labels = append([]string{""}, labels...)
	}
	if len(labels) != 3 {
		return nil, errors.New("dodo forwards only to apps; name one as APP.ENV or NAME.p.DOMAIN, as in ssh -N -L 5432:postgresql.home:5432 dodo")
	}
	err = a.onApp(ctx, labels[2], labels[1], func(work context.Context, c *cluster, space kube.Namespace) error {
		conn, err = dialApp(work, c, space, labels[1], labels[0], strconv.Itoa(int(port)))
		return err
	})
	return conn, err
}

// operate starts a job of one step on an app that has run. It waits its turn behind changes.
func (a *Actor) operate(envName, name, verb string, opts Options, step func(appRef) *task.Task) (job Job, err error) {
	env, record, err := a.app(envName, name, store.Write)
	if err != nil {
		return job, err
	}
	if record.Held && !a.isClaimed(siteOf(env), name) {
		return job, heldError(envName, record)
	}
	if record.Applied.Hash == "" || record.Desired.Hash == "" {
		return job, notRunning(siteOf(env), name)
	}
	ref := appRef{siteRef: siteOf(env).ref(), App: name}
	err = a.update(func(tx *store.Tx) error {
		if err := a.checkBacklog(); err != nil {
			return err
		}
		job = a.submit(tx, env, operation(verb, env, ref, step(ref)), opts.Timeout)
		return checkChangeable(a.latest(tx, env), refTo(env))
	})
	return job, err
}

func operation(verb string, env store.Env, ref appRef, step *task.Task) *task.Task {
	return task.Sequence(fmt.Sprintf("%s %s in %s", verb, ref.App, env.Name), step).
		Claiming(task.Claim{Key: envClaim(env), Shared: true}, task.Claim{Key: ref.claim().Key})
}

// RestartApp replaces an app's pods.
func (a *Actor) RestartApp(env, name string, opts Options) (Job, error) {
	if _, record, err := a.app(env, name, store.Write); err == nil && record.InForce().Stopped && record.Desired.Stopped {
		return Job{}, fmt.Errorf("%s is stopped; start it with: ssh dodo app start %s %[1]s", name, env)
	}
	return a.operate(env, name, "Restart", opts, func(ref appRef) *task.Task {
		return restartStep.Step("Replace its pods and wait until they are ready", ref)
	})
}

func (s *Service) restart(ctx context.Context, run *task.Run, ref appRef) error {
	at, record, err := s.current(ref)
	if err != nil {
		return err
	}
	return s.onCluster(ctx, run, at, func(ctx context.Context, c *cluster) error {
		ctx, cancel := withinReason(ctx, run)
		defer cancel()
		hide := s.secretsOf(ctx, at, record)
		if err := c.Workloads.Restart(ctx, at.space(), ref.App, "job "+run.JobID, record.Release, hide.progress(run)); err != nil {
			return hide.error(err)
		}
		run.Note("")
		return nil
	})
}
