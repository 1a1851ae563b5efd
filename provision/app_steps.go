package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// readyTimeout allows for a large image on a slow line. --timeout overrides it.
const readyTimeout = 10 * time.Minute

const (
	installStep task.Kind[appRef] = "app.install"
	publishStep task.Kind[appRef] = "app.publish"
)

func (s *Service) handleAppSteps() {
	installStep.Handle(s.engine, s.installRelease)
	publishStep.Handle(s.engine, s.publish)
	amendStep.Handle(s.engine, s.amend)
	repairAppStep.Handle(s.engine, s.repairApp)
	restartStep.Handle(s.engine, s.restart)
	backupStep.Handle(s.engine, s.backUp)
	restoreStep.Handle(s.engine, s.restoreVolumes)
	unpublishStep.Handle(s.engine, s.unpublish)
	uninstallStep.Handle(s.engine, s.uninstall)
	purgeStep.Handle(s.engine, s.purge)
	awaitNeedsStep.Handle(s.engine, s.awaitNeeds)
	forgetStep.Handle(s.engine, s.forget)
}

// appRef names an app in a stored task, and the revision to bring it to. No
// revision means that it is to be removed.
type appRef struct {
	siteRef
	App      string         `json:"app"`
	Revision store.Revision `json:"revision,omitzero"`
}

func (r appRef) key() string { return r.appKey(r.App) }

func (r appRef) claim() task.Claim { return task.Claim{Key: r.appClaim(r.App), Supersede: true} }

func installTree(target appRef, record store.App) *task.Task {
	verb, title := "Install ", "Apply the release and wait until it is ready"
	if record.Applied.Hash != "" {
		verb = "Update "
	}
	if target.Revision.Stopped {
		title = "Apply the release and wait until its pods are gone"
	}
	steps := []*task.Task{installStep.Step(title, target)}
	if addresses := slices.Concat(target.Revision.URLs, target.Revision.Published); len(addresses) > 0 {
		steps = append(steps, publishStep.Step("Publish "+strings.Join(addresses, ", "), target))
	} else if len(record.Routes)+len(record.Ports)+len(record.Desired.URLs)+len(record.Desired.Published) > 0 {
		steps = append(steps, publishStep.Step("Withdraw its addresses", target))
	}
	return task.Sequence(verb+target.App, steps...).Claiming(target.claim())
}

// target loads what a step is about. It keeps a retry from undoing a change that
// came after it was queued, and any step from following a purge that failed.
// A retry takes the secrets and the stopped state of today, so ref may change.
func (s *Service) target(run *task.Run, ref *appRef) (site, store.App, error) {
	at, record, err := s.current(*ref)
	if err != nil {
		return at, record, err
	}
	rebuilds := record.Lost.Hash != "" && record.Lost.Hash == ref.Revision.Hash
	if run.Retried && record.Desired.Hash != ref.Revision.Hash && !rebuilds {
		if ref.Revision.SpecHash == "" || ref.Revision.SpecHash != record.Desired.SpecHash {
			return at, record, fmt.Errorf("a newer change to %s has replaced this one; see how it is doing with: %s %[1]s", ref.App, at.command("status"))
		}
		ref.Revision = record.Desired
	}
	if record.Purging != "" && isEarlier(record.Purging, run.JobID) {
		return at, record, unsettledError(at, record)
	}
	return at, record, nil
}

// loadTarget is target, with the revision's file, chart and secrets.
func (s *Service) loadTarget(ctx context.Context, run *task.Run, ref appRef) (at site, record store.App, a *app, err error) {
	if at, record, err = s.target(run, &ref); err == nil {
		a, err = s.loadRevision(ctx, at, ref.App, ref.Revision)
	}
	return at, record, a, err
}

func (s *Service) current(ref appRef) (site, store.App, error) {
	at, err := s.loadSite(ref.siteRef)
	if err != nil {
		return at, store.App{}, err
	}
	at.early = at.isInfra() && ref.App == ingressApp
	record, _, err := store.Apps.Read(s.store, ref.key())
	return at, record, err
}

// secretsOf returns what hides the secrets of an app as it runs now.
func (s *Service) secretsOf(ctx context.Context, at site, record store.App) redactor {
	if len(record.Applied.Secrets) == 0 {
		return nil
	}
	return s.redactorOf(ctx, at, record.Name, record.Applied)
}

// podSecretsOf is for pods, which may be of the revision that runs or of one that is being tried.
func (s *Service) podSecretsOf(ctx context.Context, at site, record store.App) redactor {
	if len(record.Applied.Secrets)+len(record.Desired.Secrets) == 0 {
		return nil
	}
	return append(s.redactorOf(ctx, at, record.Name, record.Applied), s.redactorOf(ctx, at, record.Name, record.Desired)...)
}

func (s *Service) redactorOf(ctx context.Context, at site, name string, revision store.Revision) redactor {
	if a, err := s.loadRevision(ctx, at, name, revision); err == nil {
		return a.hide
	}
	return nil
}

func (s *Service) editApp(ref appRef, edit func(*store.App)) error {
	return s.store.Update(func(tx *store.Tx) error {
		if store.Apps.Edit(tx, ref.key(), edit); ref.Env == "" {
			tx.AfterCommit(s.infraApplied.fire)
		}
		return nil
	})
}

// withinReason bounds a wait for pods, unless the job has a timeout of its own.
func withinReason(ctx context.Context, run *task.Run) (context.Context, context.CancelFunc) {
	if run.Bounded {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, readyTimeout, fmt.Errorf("not ready within %s", readyTimeout))
}

// applyAndPublish is both steps in one, for a step that has chosen its revision itself.
func (s *Service) applyAndPublish(ctx context.Context, run *task.Run, ref appRef) error {
	chosen := *run
	chosen.Retried = false
	if err := s.installRelease(ctx, &chosen, ref); err != nil {
		return err
	}
	return s.publish(ctx, &chosen, ref)
}

func (s *Service) installRelease(ctx context.Context, run *task.Run, ref appRef) error {
	at, record, err := s.target(run, &ref)
	if err != nil {
		return err
	}
	if run.Retried && record.StoppedUnderChange() {
		return stoppedError(at, ref.App)
	}
	a, err := s.loadRevision(ctx, at, ref.App, ref.Revision)
	if err != nil {
		return err
	}
	// A pod of the release before may still have its say.
	if record.Applied.Roll != ref.Revision.Roll {
		a.hide = append(a.hide, s.secretsOf(ctx, at, record)...)
	}
	lastNote, touched := "the release was still being applied", false
	err = s.onCluster(ctx, run, at, func(ctx context.Context, c *cluster) error {
		ctx, cancel := withinReason(ctx, run)
		defer cancel()
		if record.Held {
			return heldError(ref.Env, record)
		}
		touched = true
		err := s.applyRelease(ctx, c, ref, a, record, func(note string, stuck bool) {
			lastNote = a.hide.text(note)
			run.Await(lastNote, stuck)
		})
		if err == nil {
			run.Note("")
		} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %s", context.Cause(ctx), lastNote)
		}
		return a.hide.error(err)
	})
	if err == nil || !touched || task.Interrupted(ctx) || task.RunsAgain(err) {
		return err
	}
	if ctx.Err() != nil {
		err = errors.New(lastNote)
	}
	return task.Explain(errors.Join(err, s.undo(context.WithoutCancel(ctx), at, ref, record)))
}

func (s *Service) applyRelease(ctx context.Context, c *cluster, ref appRef, a *app, record store.App, progress kube.Progress) error {
	if len(a.ports) > 0 {
		taken, err := c.Ingress.TakenPorts(ctx, a.site.space(), a.name)
		if err != nil {
			return err
		}
		if record.Ports, err = s.allocatePorts(ref, a, taken); err != nil {
			return err
		}
	}
	door, err := s.doorFor(ctx, c, a, record)
	if err == nil {
		a.revision.Issuer, err = s.issuerFor(a, door)
	}
	if err != nil {
		return err
	}
	if err := s.closeRoutes(ctx, c, ref, a.site, record); err != nil {
		return err
	}
	replaces := record.Applied.Hash != ""
	a.revision.Steady, a.revision.ServiceAnnotations = replaces && !a.site.isInfra(), true
	ref.Revision.Patches = a.revision.Patches
	release := a.release(record.Ports)
	release.FailFast = replaces && !record.Applied.Stopped
	objects, err := c.Helm.Install(ctx, release, record.Release, progress)
	if err != nil {
		return err
	}
	err = s.editApp(ref, func(record *store.App) {
		if record.Applied.SpecHash != ref.Revision.SpecHash {
			record.Previous = record.Applied
		}
		record.Applied, record.Release, record.Refilled, record.Lost = ref.Revision, objects, false, store.Revision{}
	})
	if s.recheckRights(); err != nil || !a.Stopped {
		return err
	}
	return c.Workloads.AwaitStopped(ctx, a.site.space(), a.name, progress)
}

// undo takes an app whose update failed back to its last good release, and
// returns a remark on how that went.
func (s *Service) undo(ctx context.Context, at site, ref appRef, record store.App) error {
	if record.Applied.Hash == "" {
		return nil
	}
	c, remark := s.cluster(at.cluster), error(nil)
	if c == nil {
		return nil
	}
	err := c.Kube.Do(ctx, func(ctx context.Context) error {
		objects, err := c.Helm.Rollback(ctx, at.space(), ref.App, record.Applied.Patches)
		if err != nil || objects == nil {
			return err
		}
		remark = fmt.Errorf("%s was rolled back to its last good release, from commit %s", ref.App, repo.Short(record.Applied.Commit))
		if record.Applied.Stopped {
			remark = fmt.Errorf("%w, and stays stopped", remark)
		}
		return s.editApp(ref, func(record *store.App) { record.Release = objects })
	})
	if err != nil {
		return fmt.Errorf("%s could not be rolled back to its last good release: %v", ref.App, err)
	}
	return remark
}

func (s *Service) publish(ctx context.Context, run *task.Run, ref appRef) error {
	at, record, a, err := s.loadTarget(ctx, run, ref)
	if err != nil {
		return err
	}
	return s.onCluster(ctx, run, at, func(ctx context.Context, c *cluster) error {
		var objects []store.Object
		routes, err := deployedRoutes(ctx, c, a, record)
		if err == nil {
			objects, err = c.Ingress.Publish(ctx, at.space(), ref.App, routes, record.Routes)
		}
		// The release knows its ports, so it is applied again with another. A crash may have cut that short.
		if errors.Is(err, ingress.ErrPortHeld) || errors.Is(err, helm.ErrNotDeployed) {
			return cmp.Or(s.installRelease(ctx, run, ref), task.Retry(err))
		}
		held := targets(a.heldPorts())
		if err != nil || slices.Equal(objects, record.Routes) && len(record.Ports) <= len(held) {
			return err
		}
		err = s.store.Update(func(tx *store.Tx) error {
			freePorts(tx, ref.key(), held)
			store.Apps.Edit(tx, ref.key(), func(record *store.App) { record.Routes = objects })
			return nil
		})
		if pods, _ := c.Workloads.Pods(ctx, at.space(), ref.App); len(pods) > 0 && err == nil {
			run.Await("", false)
			for _, site := range routes.Websites {
				if !site.Guarded && record.Previous.Access.Auth != "" {
					c.Ingress.AwaitUnguarded(ctx, site)
				}
				c.Ingress.AwaitWebsite(ctx, ref.App, site)
			}
			for i := 0; a.IsPrivate() && !record.Previous.Access.Private && i < len(record.Previous.URLs); i++ {
				c.Ingress.AwaitWithdrawn(ctx, record.Previous.URLs[i])
			}
		}
		return err
	})
}

func deployedRoutes(ctx context.Context, c *cluster, a *app, record store.App) (ingress.Routes, error) {
	deployed, err := c.Helm.Deployed(ctx, a.site.space(), a.name)
	if err != nil {
		return ingress.Routes{}, err
	}
	return a.routes(deployed, record.Ports)
}
