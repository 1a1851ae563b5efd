package helm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sigs.k8s.io/yaml"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/deploy/render"
	"dodo/deploy/tenancy"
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
	return manifestOf(r, req, rendered)
}

// Switches lists, by template, the values that turn something in it on or off, each as the assignment that flips it.
func Switches(ctx context.Context, renderer *render.Pool, r Release) (map[string][]render.Switch, error) {
	req := r.request()
	req.ListSwitches = true
	rendered, err := renderer.Render(ctx, req)
	if err != nil {
		return nil, err
	}
	return rendered.Switches, nil
}

// forTemplates returns what a chart may learn of the cluster.
func forTemplates(ctx context.Context, conn *kube.Conn, ns kube.Namespace, lookup bool) (*render.Cluster, error) {
	api, err := conn.Discovery.API(ctx)
	if err != nil {
		return nil, err
	}
	cluster := &render.Cluster{Version: api.Version, APIVersions: api.Names}
	if lookup {
		cluster.Kubeconfig, cluster.As = conn.DialedKubeconfig(), ns.Installer()
	}
	return cluster, nil
}

// manifestOf returns a release's objects as its environment is to have them, and writes those back into rendered.
func manifestOf(r Release, req render.Request, rendered *render.Result) (*manifest.Manifest, error) {
	cluster := req.Cluster
	m := &manifest.Manifest{
		Namespace: r.Namespace, Allowed: r.Allowed, Notes: rendered.Compose.Notes, Services: rendered.Compose.Services,
	}
	for i, o := range slices.Concat(rendered.Objects, rendered.CRDs) {
		list, err := decodeAll([]render.Object{o})
		if err != nil {
			return nil, &render.Error{Cause: err.Error()}
		}
		for _, obj := range list {
			// As with Helm, a definition that the cluster has already is passed over.
			if i < len(rendered.Objects) || cluster != nil && !isServed(obj, cluster) {
				m.Objects = append(m.Objects, manifest.Object{Unstructured: obj, Hook: o.Hook, Template: o.Template})
			}
		}
	}
	for _, template := range tenancy.Adapt(m, r.Domains, req.Values) {
		var documents []string
		for _, obj := range m.Objects {
			if obj.Template != template {
				continue
			}
			document, err := yaml.Marshal(obj.Object)
			if err != nil {
				return nil, err
			}
			documents = append(documents, string(document))
		}
		rendered.Files[template] = strings.Join(documents, "---\n")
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
