package tenancy

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
)

// DryRun has the API server judge the objects that its admission policy or
// the installer's rights may refuse, and changes nothing. The namespace must exist.
func (c *Client) DryRun(ctx context.Context, m *manifest.Manifest, app string) error {
	return c.dryRun(ctx, m, app, needsDryRun)
}

// DryRunAll is DryRun for every object. It is for a new app, as a change to one may take more than an apply.
func (c *Client) DryRunAll(ctx context.Context, m *manifest.Manifest, app string) error {
	return c.dryRun(ctx, m, app, func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() != "Pod" // it would miss its service account
	})
}

func (c *Client) dryRun(
	ctx context.Context, m *manifest.Manifest, app string, wanted func(*unstructured.Unstructured) bool,
) error {
	if m.Namespace == kube.System {
		return nil
	}
	installer, err := apply.AsInstaller(c.conn, m.Namespace, app)
	if err != nil {
		return err
	}
	adapter := ingress.Adapter{Class: c.ingress.Controller().Class, Namespace: m.Namespace, App: app}
	var refusals []error
	for _, obj := range adapter.Adapt(m.All()) {
		if !wanted(obj) {
			continue
		}
		// Only refusals count: a binding is not found while the chart's own Role is not there.
		err := installer.DryRun(ctx, obj)
		if kube.IsRefused(err) || kube.IsUnknownKind(err) {
			refusals = append(refusals, err)
		}
	}
	return errors.Join(refusals...)
}

func needsDryRun(obj *unstructured.Unstructured) bool {
	spec, _ := obj.Object["spec"].(map[string]any)
	switch obj.GetKind() {
	case "Ingress", "Role", "RoleBinding":
		return true
	case "Service":
		otherType := spec["type"] != nil && spec["type"] != "ClusterIP"
		return otherType || spec["externalIPs"] != nil || len(obj.GetAnnotations()) > 0
	}
	// Only the cluster knows whether an operator's kind is there, and is namespaced.
	return spec["volumeName"] != nil || CheckGroup(obj.GroupVersionKind().Group) == nil
}
