package helm

import (
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
	"dodo/deploy/workload"
	"dodo/store"
)

// Install makes or upgrades a release, waits until it is ready, and returns
// its objects. before is what the last Install returned.
func (c *Client) Install(
	ctx context.Context, r Release, before []store.Object, progress kube.Progress,
) ([]store.Object, error) {
	recording, cancel := kube.WithGrace(ctx)
	defer cancel()
	op, err := c.begin(ctx, recording, r.Namespace, r.Name, progress)
	if err != nil {
		return nil, err
	}
	op.kube.applier.Before, op.kube.applier.Patches, op.kube.withheld = before, r.Patches, r.Withheld
	waiter := op.kube.waiter
	waiter.FailFast, waiter.StartTimeout, waiter.IsCode = r.FailFast, r.StartTimeout, r.IsCode

	req := r.request()
	if last := op.records.last(); last != nil {
		req.Revision, req.Upgrade = last.Version+1, op.records.deployed() != nil
	}
	req.Cluster, err = forTemplates(ctx, c.conn, r.Namespace, true)
	if err != nil {
		return nil, err
	}
	rendered, err := c.renderer.Render(ctx, req)
	if err != nil {
		return nil, err
	}
	m, err := manifestOf(r, req, rendered)
	if err != nil {
		return nil, err
	}
	// The check before the commit may have had no cluster to ask.
	if err := errors.Join(tenancy.CheckObjects(m), c.tenancy.DryRun(ctx, m, r.Name)); err != nil {
		return nil, err
	}
	if err := op.applyCRDs(ctx, rendered); err != nil {
		return nil, err
	}
	standIn, err := op.records.useRendered(rendered, r.Values)
	if err != nil {
		return nil, err
	}
	if req.Upgrade {
		return op.change(func() error { return op.upgrade(standIn) })
	}
	return op.change(func() error { return op.install(standIn) })
}

func (op *operation) install(standIn *chart.Chart) error {
	in := action.NewInstall(op.config)
	in.ReleaseName, in.Namespace, in.Wait, in.Replace = op.name, op.ns.Name(), true, true
	op.config.Releases.MaxHistory = maxHistory
	_, err := in.Run(standIn, map[string]any{})
	return err
}

func (op *operation) upgrade(standIn *chart.Chart) error {
	up := action.NewUpgrade(op.config)
	up.Namespace, up.Wait, up.ResetValues, up.MaxHistory = op.ns.Name(), true, true, maxHistory
	// Hooks may need the app to answer.
	up.DisableHooks = op.kube.applier.Patches.Stopped
	_, err := up.Run(op.name, standIn, map[string]any{})
	return err
}

// applyCRDs comes first, so that a chart can have objects of its own kinds, and
// also upgrades them. Helm would do neither. A tenant's chart can only use those that the cluster has.
func (op *operation) applyCRDs(ctx context.Context, rendered *render.Result) error {
	if op.ns != kube.System {
		return nil
	}
	list, err := decodeAll(rendered.CRDs)
	if err != nil {
		return err
	}
	isHook := func(o render.Object) bool { return o.Hook }
	templated, err := decodeAll(slices.DeleteFunc(slices.Clone(rendered.Objects), isHook))
	if err != nil {
		return err
	}
	for _, obj := range templated {
		if obj.GetKind() == "CustomResourceDefinition" && op.mayOwn(ctx, obj) {
			list = append(list, manifest.MarkForHelm(obj, op.ns, op.name))
		}
	}
	if len(list) == 0 {
		return nil
	}
	done, err := op.kube.applier.Apply(ctx, list)
	if err != nil {
		return err
	}
	if err := op.kube.waiter.Until(ctx, done, workload.IsReady); err != nil {
		return err
	}
	_, err = op.kube.conn.Discovery.Refresh(ctx)
	return err
}

// mayOwn leaves it to Helm to refuse a definition that is someone else's.
func (op *operation) mayOwn(ctx context.Context, crd *unstructured.Unstructured) bool {
	mapping, err := op.kube.conn.Discovery.Mapping(ctx, crd.GroupVersionKind())
	if err != nil {
		return false
	}
	live, err := op.kube.applier.Client().Resource(mapping, "").Get(ctx, crd.GetName(), metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	labels := live.GetLabels()
	return labels[kube.EnvLabel] == op.ns.Label() && labels[kube.AppLabel] == op.name
}
