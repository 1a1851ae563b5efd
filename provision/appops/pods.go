package appops

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"dodo/deploy/helm"
	"dodo/deploy/kube"
	"dodo/deploy/oneoff"
	"dodo/deploy/workload"
	"dodo/provision/appdata"
	"dodo/provision/authz"
	"dodo/provision/clusters"
	"dodo/provision/crashlogs"
	"dodo/provision/jobs"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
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
	actor = actor.ForApp(req.App)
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

// onPods does work on the pods of an app for which the actor has a role.
func (s *Service) onPods(
	ctx context.Context, actor *authz.Actor, req Request, need store.Role,
	work func(context.Context, *clusters.Cluster, target.Target) error,
) error {
	at, _, err := actor.App(req.Target, req.App, need)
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
	logs := func(ctx context.Context, c *clusters.Cluster, at target.Target) error {
		if err := s.checkProcess(ctx, at, req.App, opts.Process); err != nil {
			return err
		}
		err := c.Workloads.Logs(ctx, clusters.Namespace(at), req.App, opts, show)
		if errors.Is(err, workload.ErrNoPods) || errors.Is(err, workload.ErrNoPrevious) {
			return s.logsOfGonePods(at, req, opts, show, err)
		}
		return err
	}
	return s.onPods(ctx, actor.ForApp(req.App), req, store.Logs, logs)
}

// logsOfGonePods shows what dodo has kept of a crash if that is asked for, or says why there is no log.
func (s *Service) logsOfGonePods(at target.Target, req Request, opts LogOptions, show func(LogLine), why error) error {
	ref := target.RefToApp(at, req.App)
	crashes, err := crashlogs.Of(s.Store, ref, opts.Target)
	if err != nil {
		return err
	}
	if len(crashes) > 0 && opts.Previous {
		for _, crash := range crashes {
			req.Notef("%s of pod %s crashed at %s (%s); its pod has been replaced, and this is its last log",
				crash.Container, crash.Pod, text.Stamp(crash.Time), crash.Reason)
			crash.Show(opts, len(crashes) > 1, show)
		}
		return nil
	}
	if record, _, _ := store.Apps.Read(s.Store, ref.Key()); record.Asleep && !opts.Previous {
		return errs.Conflict.Errorf("%s is sleeping, so it has no pod", req.App).
			Hint("a request wakes it; --follow waits for that")
	}
	return why
}

// Exec runs a command in one of an app's containers, and returns its exit code.
func (s *Service) Exec(
	ctx context.Context, actor *authz.Actor, req Request, in Container, cmd Command,
) (code int, err error) {
	work := func(ctx context.Context, c *clusters.Cluster, at target.Target) error {
		if err := errors.Join(s.checkProcess(ctx, at, req.App, in.Process), actor.Record()); err != nil {
			return err
		}
		done, err := s.Sleep.Visit(ctx, target.RefToApp(at, req.App))
		if err != nil {
			return err
		}
		defer done()
		if in == (Container{}) {
			in.Process = s.mainService(at, req.App)
		}
		code, err = c.Workloads.Exec(ctx, clusters.Namespace(at), req.App, in, cmd)
		if errors.Is(err, workload.ErrCrashed) {
			return errs.Conflict.Errorf("%w", err).Hint(
				"see its last words with `%s %s --previous`, or go back to what ran before with `%s %[2]s`. "+
					"With --one-off, the command gets a pod of its own",
				at.Command("logs"), req.App, at.Command("rollback"))
		}
		return err
	}
	err = s.onPods(ctx, actor, req, store.Write, work)
	return code, err
}

// Dial connects to a port of one of an app's Services.
func (s *Service) Dial(
	ctx context.Context, actor *authz.Actor, req Request, service string, port uint16,
) (conn net.Conn, err error) {
	work := func(ctx context.Context, c *clusters.Cluster, at target.Target) error {
		conn, err = s.Sleep.Dial(ctx, target.RefToApp(at, req.App), func() (net.Conn, error) {
			return c.DialApp(ctx, at, req.App, service, strconv.Itoa(int(port)))
		})
		return err
	}
	err = s.onPods(ctx, actor, req, store.Write, work)
	return conn, err
}

// mainService returns that of a compose file, and nothing for any other app.
func (s *Service) mainService(at target.Target, app string) string {
	record, _, _ := store.Apps.Read(s.Store, at.Ref().AppKey(app)) // the caller has read it
	if revision := record.InForce(); revision.Compose && len(revision.Processes) > 0 {
		return revision.Processes[0].Name
	}
	return ""
}

// checkProcess refuses a name that is none of an app's processes or cron jobs, if one is given.
func (s *Service) checkProcess(ctx context.Context, at target.Target, app, process string) error {
	record, _, err := store.Apps.Read(s.Store, at.Ref().AppKey(app))
	if err != nil || process == "" {
		return err
	}
	a, err := s.Loader.OpenRevision(ctx, at, app, record.InForce())
	if err != nil {
		return err
	}
	if project := a.Chart.Compose; project != nil {
		names := project.ServiceNames()
		isNamed := func(p store.Process) bool { return p.Name == process }
		if slices.Contains(names, process) || slices.ContainsFunc(record.Desired.Processes, isNamed) {
			return nil
		}
		return errs.NotFound.Errorf("%s has no service %q%s",
			app, text.Shorten(process, 40), text.Suggest(process, names)).
			Hint("it has %s", strings.Join(names, ", "))
	}
	if !a.RunsImage() {
		return errs.Invalid.Errorf("%s comes from a chart, and has no processes", app).
			Hint("choose with --pod or --container")
	}
	names := slices.Sorted(maps.Keys(a.ImageValues().Cron))
	for _, p := range slices.Concat(record.Desired.Processes, a.Processes()) {
		names = append(names, p.Name)
	}
	if slices.Contains(names, process) {
		return nil
	}
	return errs.NotFound.Errorf("%s has no process %q%s", app, text.Shorten(process, 40), text.Suggest(process, names)).
		Hint("it has %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ", "))
}

// ExecOneOff runs a command in a new pod of an app's release, and returns its exit code.
func (s *Service) ExecOneOff(
	ctx context.Context, actor *authz.Actor, req Request, process string, cmd Command,
) (code int, err error) {
	work := func(ctx context.Context, c *clusters.Cluster, at target.Target) error {
		if err := errors.Join(s.checkProcess(ctx, at, req.App, process), actor.Record()); err != nil {
			return err
		}
		ctx, err := s.Clusters.UntilMoved(ctx, actor, at)
		if err != nil {
			return err
		}
		app, err := s.Releases.Current(target.RefToApp(at, req.App))
		if err != nil {
			return err
		}
		hide, said := s.Loader.PodRedactor(ctx, at, app.Record), ""
		progress := func(note string, stuck bool) {
			if stuck && note != said {
				said = note
				req.Notef("%s", hide.Text(note))
			}
		}
		pod, err := s.oneOffOf(ctx, c, app, progress)
		if err != nil {
			return hide.Error(err)
		}
		pod.Process, pod.Mark = cmp.Or(process, s.mainService(at, req.App)), rand.Text()
		if code, err = c.OneOffs.Exec(ctx, pod, s.Clusters.ServerID, cmd, progress); err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return hide.Error(err)
	}
	err = s.onPods(ctx, actor, req, store.Write, work)
	return code, err
}

// oneOffOf describes a pod of the release that runs or, if none has ever become ready, of the one that git wants.
func (s *Service) oneOffOf(
	ctx context.Context, c *clusters.Cluster, app release.Subject, progress kube.Progress,
) (oneoff.Request, error) {
	record := app.Record
	switch {
	case !record.DataAllows(store.DataRun):
		return oneoff.Request{}, appdata.MissingError(app.Target, record)
	case record.Desired.Hash == "" || record.Desired.AwaitsCode():
		return oneoff.Request{}, workload.ErrNoPods
	case record.Applied.Hash != "" && !record.Applied.AwaitsCode():
		serving, err := c.Helm.Serving(ctx, app.Namespace(), record.Name)
		patches := store.Patches{Issuer: record.Applied.Issuer, Confinement: c.Confinement(app.Target)}
		return oneoff.Request{App: record.Name, Release: serving, Patches: patches}, err
	}
	app.Ref.Revision = record.Desired
	spec, err := s.Releases.Load(ctx, app)
	if err != nil {
		return oneoff.Request{}, err
	}
	return s.Releases.Unreleased(ctx, c, app, spec, progress)
}
