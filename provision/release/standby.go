package release

import (
	"context"

	"dodo/deploy/kube"
	"dodo/provision/appspec"
	"dodo/provision/clusters"
	"dodo/store"
)

// PatchesIn returns those that the revision which an app runs would have in another cluster. It refuses an app that
// needs sign-in, if that cluster does not reach dodo.
func (s *Steps) PatchesIn(ctx context.Context, c *clusters.Cluster, app Subject) (store.Patches, error) {
	patches := app.Record.Patches()
	spec := &appspec.App{Name: app.Record.Name, Revision: app.Record.Applied}
	app.Record.Applied.Access = store.Access{} // it has had none there
	issuer, err := s.issuerFor(ctx, c, app, spec)
	patches.Issuer, patches.Confinement, patches.Steady = issuer, c.Confinement(app.Target), false
	return patches, err
}

// InstallStandby gives another cluster the revision that an app runs, and its images. Nothing of it runs there, or is
// routed, and no record changes.
func (s *Steps) InstallStandby(ctx context.Context, c *clusters.Cluster, app Subject, progress kube.Progress) error {
	spec, err := s.Loader.Load(ctx, app.Target, app.Record.Name, app.Record.Applied)
	if err != nil {
		return err
	}
	hidden := func(note string, stuck bool) { progress(spec.Hide.Text(note), stuck) }
	if err := s.offerImage(ctx, c, spec, hidden); err != nil {
		return err
	}
	release := spec.Release(app.Record.Ports)
	if release.Patches, err = s.PatchesIn(ctx, c, app); err != nil {
		return err
	}
	release.Patches.Stopped, release.Withheld = true, []string{"Ingress", "Job"}
	if _, err := c.Helm.Install(ctx, release, nil, hidden); err != nil || spec.Stopped {
		return spec.Hide.Error(err)
	}
	deployed, err := c.Helm.Deployed(ctx, app.Namespace(), spec.Name)
	if err != nil {
		return err
	}
	return spec.Hide.Error(c.Moves.PullImages(ctx, deployed, spec.Name, hidden))
}
