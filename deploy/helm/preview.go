package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/deploy/render"
)

// PreviewOptions say what there is to preview a release against.
type PreviewOptions struct {
	// Cluster may be nil, or unreachable.
	Cluster *kube.Conn
	// Lookup lets templates read the namespace, which must exist.
	Lookup  bool
	Upgrade bool
}

// Preview renders a release and changes nothing. A fault of the chart or its values is a *render.Error.
func Preview(ctx context.Context, renderer *render.Pool, r Release, opts PreviewOptions) (*manifest.Manifest, error) {
	req := r.request()
	req.Upgrade = opts.Upgrade
	if conn := opts.Cluster; conn != nil {
		_ = conn.BestEffort(ctx, func(ctx context.Context) (err error) {
			req.Cluster, err = forTemplates(ctx, conn, r.Namespace, opts.Lookup)
			return err
		})
	}
	rendered, err := renderer.Render(ctx, req)
	if err != nil {
		return nil, err
	}
	return manifestOf(r.Namespace, rendered, req.Cluster)
}

// forTemplates returns what a chart may learn of the cluster.
func forTemplates(ctx context.Context, conn *kube.Conn, ns kube.Namespace, lookup bool) (*render.Cluster, error) {
	api, err := conn.Discovery.API(ctx)
	if err != nil {
		return nil, err
	}
	cluster := &render.Cluster{Version: api.Version, APIVersions: api.Names}
	if lookup {
		cluster.Kubeconfig, cluster.As = conn.Kubeconfig(), ns.Installer()
	}
	return cluster, nil
}

func manifestOf(ns kube.Namespace, rendered *render.Result, cluster *render.Cluster) (*manifest.Manifest, error) {
	m := &manifest.Manifest{Namespace: ns, Notes: rendered.Compose.Notes, Services: rendered.Compose.Services}
	for i, o := range slices.Concat(rendered.Objects, rendered.CRDs) {
		list, err := decodeAll([]render.Object{o})
		if err != nil {
			return nil, &render.Error{Cause: err.Error()}
		}
		for _, obj := range list {
			// As with Helm, a definition that the cluster has already is passed over.
			if i < len(rendered.Objects) || cluster != nil && !isServed(obj, cluster) {
				m.Objects = append(m.Objects, manifest.Object{Unstructured: obj, Hook: o.Hook})
			}
		}
	}
	return m, nil
}

func isServed(crd *unstructured.Unstructured, cluster *render.Cluster) bool {
	group := object.StringAt(crd.Object, "spec", "group")
	kind := object.StringAt(crd.Object, "spec", "names", "kind")
	return slices.ContainsFunc(cluster.APIVersions, func(name string) bool {
		return strings.HasPrefix(name, group+"/") && strings.HasSuffix(name, "/"+kind)
	})
}

func decodeAll(rendered []render.Object) (list []*unstructured.Unstructured, err error) {
	for _, o := range rendered {
		list, err = object.AppendDecoded(list, o.JSON)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Template, err)
		}
	}
	return list, nil
}
