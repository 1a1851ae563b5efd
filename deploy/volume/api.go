package volume

import (
	"context"
	"dodo/deploy/internal/unsplit"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
)

// Volume is one of an app's claims.
type Volume = unsplit.Volume

// Mover is one pod for each of some volumes, through which they are copied.
type Mover = unsplit.Mover

// CheckShrink refuses a release that asks for less room than the running one, which may be nil.
func CheckShrink(m *manifest.Manifest, running *manifest.Manifest) error {
	return m.CheckShrink(running)
}

type Client struct {
	Unsplit *unsplit.Cluster
}

// List lists the claims of a deployed app that have a volume.
func (c *Client) List(ctx context.Context, space kube.Namespace, app string) (volumes []Volume, err error) {
	return c.Unsplit.Volumes(ctx, space, app)
}

// HasAny reports whether an app has any claim.
func (c *Client) HasAny(ctx context.Context, space kube.Namespace, app string) (bool, error) {
	return c.Unsplit.HasVolumes(ctx, space, app)
}

// Claim makes sure that an app, which may not be installed yet, has a
// claim for each volume of a backup of the app named from. It returns their names.
func (c *Client) Claim(ctx context.Context, p *manifest.Manifest, app, from string, volumes []Volume) (names []string, err error) {
	return c.Unsplit.ClaimVolumes(ctx, p, app, from, volumes)
}

// Purge deletes what an uninstalled app has left: its volumes, the Secrets that
// its chart made, and what its chart asked Helm to keep or its hooks made.
func (c *Client) Purge(ctx context.Context, space kube.Namespace, app string, progress kube.Progress) error {
	return c.Unsplit.Purge(ctx, space, app, progress)
}

// StartMover mounts the claims. The caller must call StopMover, even after an error.
func (c *Client) StartMover(ctx context.Context, space kube.Namespace, app string, claims []string, progress kube.Progress) (*Mover, error) {
	return c.Unsplit.StartMover(ctx, space, app, claims, progress)
}

// StopMover removes the pods of StartMover, also those that a crash left.
func (c *Client) StopMover(ctx context.Context, space kube.Namespace, app string) error {
	return c.Unsplit.StopMover(ctx, space, app)
}

// DryRun returns why the cluster would refuse the changes to an app's
// claims and StatefulSets. It changes nothing, and passes what it cannot find out.
func (c *Client) DryRun(ctx context.Context, p *manifest.Manifest, app string) error {
	return c.Unsplit.CheckClaims(ctx, p, app)
}
