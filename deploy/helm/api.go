package helm

import (
	"context"
	"dodo/deploy/apply"
	"dodo/deploy/internal/unsplit"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/render"
	"dodo/store"
)

// ChartSecret is a Secret with content that its chart made, such as a random
// password that it keeps by lookup. It exists nowhere else, so it belongs to the app's data.
type ChartSecret = unsplit.ChartSecret

// ErrNotDeployed means that Helm has no record of the release that dodo installed.
var ErrNotDeployed = unsplit.ErrNotDeployed

type Client struct {
	Unsplit *unsplit.Cluster
}

// Install makes or upgrades a release, waits until it is ready, and returns
// its objects. before is what the last Install returned.
func (c *Client) Install(ctx context.Context, r Release, before []store.Object, progress kube.Progress) ([]store.Object, error) {
	return c.Unsplit.Install(ctx, r.unsplit(), before, progress)
}

// Rollback takes a release whose last change failed back to its last good
// revision, and returns that one's objects; or nil if there is no such thing.
// It runs no hooks and does not wait.
func (c *Client) Rollback(ctx context.Context, space kube.Namespace, name string, tweaks store.Tweaks) ([]store.Object, error) {
	return c.Unsplit.Undo(ctx, space, name, tweaks)
}

// Uninstall removes a release, all but its volumes and the Secrets that its chart made.
func (c *Client) Uninstall(ctx context.Context, space kube.Namespace, name string, progress kube.Progress) error {
	return c.Unsplit.Uninstall(ctx, space, name, progress)
}

// Notes returns what the deployed chart has to tell its user.
func (c *Client) Notes(ctx context.Context, space kube.Namespace, name string) (string, error) {
	return c.Unsplit.Notes(ctx, space, name)
}

// Deployed returns the objects of the release that is deployed now. One that is
// in the middle of a change counts as none; Serving is for those who can use it all the same.
func (c *Client) Deployed(ctx context.Context, space kube.Namespace, name string) (*manifest.Manifest, error) {
	return c.Unsplit.Deployed(ctx, space, name)
}

// Serving returns the last good release of an app, also while an update of it
// is pending, without its Secrets and ConfigMaps. Callers share the result.
func (c *Client) Serving(ctx context.Context, space kube.Namespace, name string) (*manifest.Manifest, error) {
	return c.Unsplit.Serving(ctx, space, name)
}

// Installed returns the objects of a release as Helm has recorded them, or
// ErrNotDeployed if that record is not of what dodo last installed.
func (c *Client) Installed(ctx context.Context, space kube.Namespace, name string, tweaks store.Tweaks, recorded []store.Object) (apply.Set, error) {
	return c.Unsplit.Installed(ctx, space, name, tweaks, recorded)
}

// Running returns the objects of a release's latest revision, good or not. The
// set is empty if there is no release.
func (c *Client) Running(ctx context.Context, space kube.Namespace, name string, tweaks store.Tweaks) (apply.Set, error) {
	return c.Unsplit.Running(ctx, space, name, tweaks)
}

// ChartSecrets returns those of an app that has a release.
func (c *Client) ChartSecrets(ctx context.Context, space kube.Namespace, app string) ([]ChartSecret, error) {
	return c.Unsplit.ChartSecrets(ctx, space, app)
}

// RenameSecrets takes the Secrets of a release named from, and names each as r's chart
// does for r. A Secret that the chart does not make any more is left out.
func (c *Client) RenameSecrets(ctx context.Context, r Release, from string, secrets []ChartSecret) ([]ChartSecret, error) {
	return c.Unsplit.RenameSecrets(ctx, r.unsplit(), from, secrets)
}

// SecretsToRestore returns those that the app lacks, or has with other content. It changes nothing.
func (c *Client) SecretsToRestore(ctx context.Context, space kube.Namespace, app string, secrets []ChartSecret) ([]ChartSecret, error) {
	return c.Unsplit.SecretsToRestore(ctx, space, app, secrets)
}

// RestoreSecrets puts Secrets where the app's chart looks them up. The app may not be installed yet.
func (c *Client) RestoreSecrets(ctx context.Context, space kube.Namespace, app string, secrets []ChartSecret) error {
	return c.Unsplit.RestoreSecrets(ctx, space, app, secrets)
}

// Release is a chart with its values, to be run under a name.
type Release struct {
	Namespace kube.Namespace
	Name      string
	Chart     []byte
	Values    map[string]any
	Patches   store.Tweaks
	FailFast  bool
}

func (r Release) unsplit() unsplit.Release {
	return unsplit.Release{Space: r.Namespace, Name: r.Name, Chart: r.Chart, Values: r.Values, Tweaks: r.Patches, FailFast: r.FailFast}
}

// PreviewOptions say what there is to preview a release against. Cluster may be nil.
type PreviewOptions struct {
	Cluster         *kube.Conn
	Lookup, Upgrade bool
}

// Preview renders a release and changes nothing.
func Preview(ctx context.Context, renderer *render.Pool, r Release, opts PreviewOptions) (*manifest.Manifest, error) {
	with := unsplit.PreviewOptions{Lookup: opts.Lookup, Upgrade: opts.Upgrade}
	if opts.Cluster != nil {
		with.Cluster = opts.Cluster.Unsplit
	}
	return unsplit.NewPreview(ctx, renderer, r.unsplit(), with)
}
