package tenancy

import (
	"context"
	"dodo/deploy/apply"
	"dodo/deploy/internal/unsplit"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/store"
)

// Policy say what an environment may have.
type Policy = unsplit.Walls

// ErrForeignNamespace means that a space's namespace exists, and is not its own.
var ErrForeignNamespace = unsplit.ErrForeignNamespace

// QuotaOf fills in the defaults, and checks the rest.
func QuotaOf(q store.Quota) (store.Quota, error) {
	return unsplit.QuotaOf(q)
}

// Bytes reads an amount that QuotaOf has checked.
func Bytes(amount string) int64 {
	return unsplit.Bytes(amount)
}

// CheckObjects checks what a tenant's chart holds, as far as that needs no cluster.
func CheckObjects(m *manifest.Manifest) error {
	return m.Vet()
}

// CheckAdmission holds a tenant's chart against the rules of admission.yaml and the
// installer's rights, with no cluster to ask. The two must be changed together.
func CheckAdmission(m *manifest.Manifest, app string, w Policy) error {
	return m.Admit(app, w)
}

// CheckAccessRules refuses a tenant's chart that counts on another ingress
// controller to keep visitors out. Traefik would serve its site to everybody.
func CheckAccessRules(m *manifest.Manifest) error {
	return m.CheckAccessRules()
}

// CheckQuota refuses a tenant's release that could not run even as the only app
// of its environment. It may keep what the running one, which may be nil, has.
func CheckQuota(m *manifest.Manifest, given store.Quota, running *manifest.Manifest) error {
	return m.CheckQuota(given, running)
}

type Client struct {
	Unsplit *unsplit.Cluster
}

// Isolation are the objects that make a space and keep it apart from the others.
func (c *Client) Isolation(ctx context.Context, space kube.Namespace, w Policy) (apply.Set, error) {
	return c.Unsplit.Walls(ctx, space, w)
}

// CheckNamespace returns ErrForeignNamespace if the space's namespace is taken.
func (c *Client) CheckNamespace(ctx context.Context, space kube.Namespace) error {
	return c.Unsplit.CheckNamespace(ctx, space)
}

// ClaimNamespace sees that a space has its namespace, which must come before
// its Walls are applied: an apply would adopt someone else's.
func (c *Client) ClaimNamespace(ctx context.Context, space kube.Namespace, walls []store.Object, progress kube.Progress) error {
	return c.Unsplit.ClaimNamespace(ctx, space, walls, progress)
}

// DeleteNamespace removes a space with all in it, and waits until it is gone.
// It leaves alone a namespace that is not the space's own.
func (c *Client) DeleteNamespace(ctx context.Context, space kube.Namespace, progress kube.Progress) error {
	return c.Unsplit.DeleteNamespace(ctx, space, progress)
}

// Prepare gives a cluster what all environments share.
func (c *Client) Prepare(ctx context.Context) error {
	return c.Unsplit.Prepare(ctx)
}

// CheckAdmissionPolicy returns a TransientError until the API server enforces what Prepare applied.
func (c *Client) CheckAdmissionPolicy(ctx context.Context) error {
	return c.Unsplit.CheckPolicy(ctx)
}

// DryRun has the API server judge the objects that its admission policy or
// the installer's rights may refuse, and changes nothing. The space must exist.
func (c *Client) DryRun(ctx context.Context, p *manifest.Manifest, app string) error {
	return c.Unsplit.Rehearse(ctx, p, app)
}
