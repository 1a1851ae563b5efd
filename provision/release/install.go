package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dodo/apps/builtin/certs"
	"dodo/deploy/kube"
	"dodo/provision/appdata"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

const installStep task.Kind[target.AppRef] = "app.install"

// InstallTasks bring an app, whose record is this, to the revision in ref.
func InstallTasks(ref target.AppRef, record store.App) *task.Task {
	verb, title := "Install ", "Apply the release and wait until it is ready"
	if record.Applied.Hash != "" {
		verb = "Update "
	}
	if ref.Revision.Stopped {
		title = "Apply the release and wait until its pods are gone"
	}
	steps := append(preparingSteps(ref, record), installStep.Step(title, ref))
	addresses := slices.Concat(ref.Revision.URLs, ref.Revision.Published)
	if len(addresses) > maxAwaited {
		addresses = []string{fmt.Sprint(len(addresses), " addresses")}
	}
	if len(addresses) > 0 {
		steps = append(steps, publishStep.Step("Publish "+strings.Join(addresses, ", "), ref))
	} else if len(record.Routes)+len(record.Ports)+len(record.Desired.URLs)+len(record.Desired.Published) > 0 {
		steps = append(steps, publishStep.Step("Withdraw its addresses", ref))
	}
	if len(record.Applied.Links)+len(record.Desired.Links)+len(ref.Revision.Links) > 0 {
		steps = append(steps, revokeStep.Step("Shut out the database users that it no longer needs", ref))
	}
	return task.Sequence(verb+ref.App, steps...).Claiming(ref.Claim())
}

// preparingSteps come before a revision's pods, and leave those that run as they are.
func preparingSteps(ref target.AppRef, record store.App) (steps []*task.Task) {
	if ref.Revision.Compose {
		steps = append(steps, servicesTask(ref))
	}
	if ref.Revision.Stopped {
		return steps
	}
	if len(ref.Revision.Links) > 0 {
		steps = append(steps, grantStep.Step("Give it its databases", ref))
	}
	if command := ref.Revision.ReleaseCommand; command != "" && !slices.Contains(record.Prepared, command) {
		steps = append(steps, commandStep.Step("Run the release command", ref))
	}
	return steps
}

// InstallAndPublish is all of those steps in one, for a step that has chosen its revision itself.
func (s *Steps) InstallAndPublish(ctx context.Context, run *task.Run, ref target.AppRef) error {
	chosen := *run
	chosen.Retried = false
	for _, step := range []func(context.Context, *task.Run, target.AppRef) error{
		s.prepareServices, s.grant, s.runReleaseCommand, s.Install, s.publish, s.revoke,
	} {
		if err := step(ctx, &chosen, ref); err != nil {
			return err
		}
	}
	return nil
}

// Install is the step that applies a revision with Helm and waits for it. If that fails, the app is rolled back.
func (s *Steps) Install(ctx context.Context, run *task.Run, ref target.AppRef) error {
	app, err := s.Wanted(run, ref)
	if err != nil {
		return err
	}
	if run.Retried && app.Record.StoppedUnderChange() {
		return StoppedError(app.Target, ref.App)
	}
	spec, err := s.Load(ctx, app)
	if err != nil {
		return err
	}
	// A pod of the release before may still have its say.
	if app.Record.Applied.Roll != app.Ref.Revision.Roll {
		spec.Hide = append(spec.Hide, s.Loader.Redactor(ctx, app.Target, app.Record)...)
	}
	lastNote, begun := "the release was still being applied", false
	progress := func(note string, stuck bool) {
		lastNote = spec.Hide.Text(note)
		run.Await(lastNote, stuck)
	}
	err = s.InCluster(ctx, run, app, func(ctx context.Context, c *clusters.Cluster) error {
		if !app.Record.DataAllows(store.DataRun) {
			return appdata.MissingError(app.Target, app.Record)
		}
		ctx, cancel := WithReadyTimeout(ctx, run)
		defer cancel()
		begun = true
		if err := s.apply(ctx, c, app, spec, progress); err != nil {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				err = fmt.Errorf("%w: %s", context.Cause(ctx), lastNote)
			}
			return spec.Hide.Error(err)
		}
		run.Note("")
		return nil
	})
	if err == nil || !begun || task.Interrupted(ctx) || task.RunsAgain(err) {
		return err
	}
	if ctx.Err() != nil {
		err = errors.New(lastNote)
	}
	return task.Explain(errors.Join(err, s.rollBack(context.WithoutCancel(ctx), app)))
}

// apply hands the release to Helm, and records it as the one that runs.
func (s *Steps) apply(
	ctx context.Context, c *clusters.Cluster, app Subject, spec *appspec.App, progress kube.Progress,
) error {
	record := app.Record
	public, err := s.reservePorts(ctx, c, app, spec)
	if err != nil {
		return err
	}
	spec.Revision.Issuer, err = s.issuerFor(ctx, c, app, spec)
	if err != nil {
		return err
	}
	if err := s.offerImage(ctx, c, spec, progress); err != nil {
		return err
	}
	if err := s.closeRoutes(ctx, c, app, public); err != nil {
		return err
	}
	replaces := record.Applied.Hash != ""
	spec.Revision.Steady = replaces && !record.Applied.AwaitsCode() && !app.Ref.IsInfra()
	spec.Revision.ServiceAnnotations = true
	spec.Revision.Confinement = c.Confinement(app.Target)
	release := spec.Release(public)
	release.FailFast = replaces && !record.Applied.Stopped
	objects, err := c.Helm.Install(ctx, release, record.Release, progress)
	if err != nil {
		return err
	}
	applied := app.Ref.Revision
	applied.Patches = spec.Revision.Patches
	err = s.Store.Update(func(tx *store.Tx) error {
		store.Apps.Edit(tx, app.Ref.Key(), func(record *store.App) { record.Released(applied, objects) })
		s.Rights.RecheckAfter(tx)
		if app.Ref.IsInfra() {
			tx.AfterCommit(s.infraApplied.Send)
		}
		return nil
	})
	if err != nil || !spec.Stopped {
		return err
	}
	return c.Workloads.AwaitStopped(ctx, app.Namespace(), spec.Name, progress)
}

func (s *Steps) offerImage(ctx context.Context, c *clusters.Cluster, spec *appspec.App, progress kube.Progress) error {
	if spec.Image == nil && !spec.Revision.BuildsServices || spec.Stopped {
		return nil
	}
	return s.Clusters.OfferImages(ctx, c, progress)
}

// issuerFor returns what an app's pods need to reach its OpenID provider, if it has a client. It refuses an app that
// begins to need sign-in in a cluster that does not reach dodo.
func (s *Steps) issuerFor(
	ctx context.Context, c *clusters.Cluster, app Subject, spec *appspec.App,
) (issuer store.Issuer, err error) {
	callback, err := s.Clusters.CallbackFor(ctx, c, spec.Name, app.Record.Applied.Access, spec.Revision.Access)
	if err != nil {
		return issuer, err
	}
	env, isEnv := app.Target.(target.Env)
	if !isEnv || len(spec.Revision.Access.Callbacks) == 0 || !callback.Service.IsValid() {
		return issuer, nil
	}
	err = s.Store.View(func(tx *store.Tx) error {
		ca, _ := certs.CA(tx, env.Record.Domain)
		issuer = store.Issuer{Host: env.Record.Portal(), Address: callback.Service, CA: string(ca)}
		return nil
	})
	return issuer, err
}

// rollBack takes an app whose update failed back to its last good release, and returns a remark on how that went.
func (s *Steps) rollBack(ctx context.Context, app Subject) (remark error) {
	good, name := app.Record.Applied, app.Ref.App
	c := s.Clusters.Get(app.Target.Cluster())
	if good.Hash == "" || c == nil {
		return nil
	}
	err := c.Kube.Do(ctx, func(ctx context.Context) error {
		objects, err := c.Helm.Rollback(ctx, app.Namespace(), name, app.Record.Patches())
		if err != nil || objects == nil {
			return err
		}
		remark = fmt.Errorf("%s was rolled back to its last good release, from commit %s",
			name, repo.Short(good.Commit))
		if good.Stopped {
			remark = fmt.Errorf("%w, and stays stopped", remark)
		}
		return target.EditApp(s.Store, app.Ref, func(record *store.App) { record.Release = objects })
	})
	if err != nil {
		return fmt.Errorf("%s could not be rolled back to its last good release: %v", name, err)
	}
	return remark
}
