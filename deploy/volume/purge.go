package volume

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
)

// purgedKinds are those that an uninstall may leave behind.
var purgedKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "PersistentVolumeClaim"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Version: "v1", Kind: "Pod"},
	{Group: "batch", Version: "v1", Kind: "Job"},
}

// Purge deletes what an uninstalled app has left: its volumes, the Secrets that
// its chart made, and what its chart asked Helm to keep or its hooks made.
func (c *Client) Purge(ctx context.Context, ns kube.Namespace, app string, progress kube.Progress) error {
	var left []store.Object
	for _, kind := range purgedKinds {
		mapping, err := c.conn.Discovery.Mapping(ctx, kind)
		if err != nil {
			return err
		}
		list, err := c.conn.Admin.Resource(mapping, ns.Name()).List(ctx, kube.OfApp(app))
		if err != nil {
			return err
		}
		for i := range list.Items {
			left = append(left, object.Identify(&list.Items[i]))
		}
	}
	if err := apply.AsAdmin(c.conn, ns, app).Prune(ctx, left, nil); err != nil {
		return err
	}
	report := func(obj *unstructured.Unstructured) { progress(kube.WhyNotGone(obj)) }
	for _, o := range left {
		if err := c.conn.AwaitGone(ctx, o, report); err != nil {
			return err
		}
	}
	return nil
}
