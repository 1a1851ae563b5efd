// Package release has the steps that bring an app in a cluster to a revision: install it with Helm, publish its
// addresses, roll it back if that fails, restart it, and remove it.
package release

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"dodo/deploy/kube"
	"dodo/deploy/render"
	"dodo/provision/appdata"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/background"
	"dodo/provision/clusters"
	"dodo/provision/images"
	"dodo/provision/isolation"
	"dodo/provision/links"
	"dodo/provision/redact"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

// readyTimeout allows for a large image on a slow line. --timeout overrides it.
const readyTimeout = 10 * time.Minute

// Steps run the package's steps.
type Steps struct {
	Store     *store.Store
	Engine    *task.Engine
	Clusters  *clusters.Registry
	Loader    *appspec.Loader
	Renderer  *render.Pool
	Images    *images.Service
	Links     *links.Service
	Isolation *isolation.Service
	Ports     PortRange
	// Rights is told when an app's access may have changed.
	Rights authz.Rechecker
	// Hosts gets an app's host names ready for their routes.
	Hosts HostPreparer
	// PrepareServices is given by a package above this one.
	PrepareServices ServicePreparer

	// infraApplied is sent when an infrastructure app may have become ready.
	infraApplied background.Broadcast
}

// HostPreparer proves what it can of some host names, and gives their cluster what they need.
type HostPreparer interface {
	Prepare(ctx context.Context, run *task.Run, env store.Env, names []string) error
}

// Register says how the package's steps run.
func (s *Steps) Register() {
	installStep.Handle(s.Engine, s.Install)
	servicesStep.Handle(s.Engine, s.prepareServices)
	publishStep.Handle(s.Engine, s.publish)
	amendStep.Handle(s.Engine, s.amend)
	restartStep.Handle(s.Engine, s.restart)
	unpublishStep.Handle(s.Engine, s.unpublish)
	uninstallStep.Handle(s.Engine, s.uninstall)
	purgeStep.Handle(s.Engine, s.purge)
	forgetStep.Handle(s.Engine, s.forget)
	grantStep.Handle(s.Engine, s.grant)
	revokeStep.Handle(s.Engine, s.revoke)
	renewStep.Handle(s.Engine, s.renew)
	dropStep.Handle(s.Engine, s.drop)
	commandStep.Handle(s.Engine, s.runReleaseCommand)
	cronStep.Handle(s.Engine, s.runCron)
	awaitNeedsStep.Handle(s.Engine, s.awaitNeeds)
	s.Engine.OnEnd(s.jobEnded)
}

// Subject is the app that a step works on, as it is when the step runs.
type Subject struct {
	Ref    target.AppRef
	Target target.Target
	Record store.App
}

// Namespace is where the app runs.
func (app Subject) Namespace() kube.Namespace { return clusters.Namespace(app.Target) }

// Current returns the subject of a step that works on whatever revision runs.
func (s *Steps) Current(ref target.AppRef) (Subject, error) {
	at, err := ref.Load(s.Store)
	if err != nil {
		return Subject{}, err
	}
	record, _, err := store.Apps.Read(s.Store, ref.Key())
	return Subject{Ref: ref, Target: at, Record: record}, err
}

// Wanted returns the subject of a step that brings a revision. It keeps a retry from undoing a change that came after
// it was queued, and any step from following a purge that failed. A retry takes today's secrets and stopped state.
func (s *Steps) Wanted(run *task.Run, ref target.AppRef) (Subject, error) {
	app, err := s.Current(ref)
	if err != nil {
		return app, err
	}
	desired, lost := app.Record.Desired, app.Record.Lost
	rebuilds := lost.Hash != "" && lost.Hash == ref.Revision.Hash
	if run.Retried && desired.Hash != ref.Revision.Hash && !rebuilds {
		if ref.Revision.SpecHash == "" || ref.Revision.SpecHash != desired.SpecHash {
			return app, errs.Conflict.Errorf("a newer change to %s has replaced this one", ref.App).
				Hint("see how it is doing with: %s %s", app.Target.Command("status"), ref.App)
		}
		app.Ref.Revision = desired
	}
	return app, appdata.CheckNoFailedPurge(app.Target, app.Record, run.JobID)
}

// Load returns the file, chart and secrets of the revision that a subject is to have.
func (s *Steps) Load(ctx context.Context, app Subject) (*appspec.App, error) {
	return s.Loader.Load(ctx, app.Target, app.Ref.App, app.Ref.Revision)
}

// InCluster does a step's work in the app's cluster.
func (s *Steps) InCluster(ctx context.Context, run *task.Run, app Subject, work clusters.Work) error {
	if app.Ref.IsIngress() {
		return s.Clusters.RunBootstrapStep(ctx, run, app.Target.Cluster(), work)
	}
	return s.Clusters.RunStep(ctx, run, app.Target.Cluster(), work)
}

// WithReadyTimeout bounds a wait for pods, unless the job has a timeout of its own.
func WithReadyTimeout(ctx context.Context, run *task.Run) (context.Context, context.CancelFunc) {
	if run.Bounded {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, readyTimeout, fmt.Errorf("not ready within %s", readyTimeout))
}

// Progress shows what a step waits for, without the secrets.
func Progress(run *task.Run, hide redact.Redactor) kube.Progress {
	return func(note string, stuck bool) { run.Await(hide.Text(note), stuck) }
}

func (s *Steps) jobEnded(tx *store.Tx, job task.Job) {
	if job.State != task.Done || job.Retries > 0 {
		recordResults(tx, job)
	}
	if job.Scope == target.InfraRepository {
		tx.AfterCommit(s.infraApplied.Send)
	}
}

// recordResults notes which apps a job has left short of their desired revision, and which it has brought there.
func recordResults(tx *store.Tx, job task.Job) {
	for group := range job.All() {
		failure := ""
		if group.State != task.Done {
			failure = cmp.Or(group.Error, job.Error)
		}
		for _, step := range group.Tasks {
			if ref, ok := appChangedBy(step); ok {
				store.Apps.Edit(tx, ref.Key(), func(record *store.App) { record.JobEnded(job.ID, failure) })
			}
		}
	}
}

// ChangedApps lists those that a job installs, updates or removes.
func ChangedApps(job task.Job) (refs []target.AppRef) {
	for step := range job.All() {
		if ref, ok := appChangedBy(step); ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

func appChangedBy(step *task.Task) (target.AppRef, bool) {
	if ref, ok := installStep.Args(step); ok {
		return ref, true
	}
	if ref, ok := uninstallStep.Args(step); ok {
		return ref, true
	}
	amendment, ok := amendStep.Args(step)
	return amendment.AppRef, ok
}
