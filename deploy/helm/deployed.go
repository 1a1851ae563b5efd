package helm

import (
	"context"
	"strings"

	"helm.sh/helm/v3/pkg/release"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store"
)

// Deployed returns the objects of the release that is deployed now. One that is
// in the middle of a change counts as none; Serving is for those who can use it all the same.
func (c *Client) Deployed(ctx context.Context, ns kube.Namespace, name string) (*manifest.Manifest, error) {
	m, changing, err := c.lastGood(ctx, ns, name)
	if err != nil {
		return nil, err
	}
	if m == nil || changing {
		return nil, ErrNotDeployed
	}
	return m, nil
}

// lastGood reads Helm's records. It returns nil if no revision is deployed.
func (c *Client) lastGood(
	ctx context.Context, ns kube.Namespace, name string,
) (m *manifest.Manifest, changing bool, err error) {
	op, err := c.open(ctx, ns, name)
	if err != nil {
		return nil, false, err
	}
	rel := op.records.deployed()
	if rel == nil {
		return nil, false, nil
	}
	list, err := object.Parse(strings.NewReader(rel.Manifest))
	if err != nil {
		return nil, false, err
	}
	return manifest.New(ns, list), op.records.last().Info.Status.IsPending(), nil
}

// Notes returns what the deployed chart has to tell its user.
func (c *Client) Notes(ctx context.Context, ns kube.Namespace, name string) (string, error) {
	op, err := c.open(ctx, ns, name)
	if err != nil {
		return "", err
	}
	rel := op.records.deployed()
	if rel == nil {
		return "", nil
	}
	return rel.Info.Notes, nil
}

// Installed returns the objects of a release as Helm has recorded them, or
// ErrNotDeployed if that record is not of what dodo last installed.
func (c *Client) Installed(
	ctx context.Context, ns kube.Namespace, name string, patches store.Patches, recorded []store.Object,
) (apply.Set, error) {
	op, err := c.open(ctx, ns, name)
	if err != nil {
		return apply.Set{}, err
	}
	rel := op.records.deployed()
	set, err := op.setOf(rel, patches)
	if err != nil {
		return set, err
	}
	if rel == nil {
		return set, ErrNotDeployed
	}
	current, err := set.Current(ctx, recorded)
	if err != nil {
		return set, err
	}
	if !current {
		return set, ErrNotDeployed
	}
	return set, nil
}

// Running returns the objects of a release's latest revision, good or not. The
// set is empty if there is no release.
func (c *Client) Running(
	ctx context.Context, ns kube.Namespace, name string, patches store.Patches,
) (apply.Set, error) {
	op, err := c.open(ctx, ns, name)
	if err != nil {
		return apply.Set{}, err
	}
	return op.setOf(op.records.last(), patches)
}

// setOf returns the objects of a revision, which may be nil.
func (op *operation) setOf(rel *release.Release, patches store.Patches) (apply.Set, error) {
	op.kube.applier.Patches = patches
	if rel == nil {
		return apply.NewSet(op.kube.applier, nil), nil
	}
	objects, err := op.kube.parse(strings.NewReader(rel.Manifest))
	for _, obj := range objects {
		manifest.MarkForHelm(obj, op.ns, op.name)
	}
	return apply.NewSet(op.kube.applier, objects), err
}
