package unsplit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/render"
)

// Preview is what a release would put in a cluster.
type Preview struct {
	space   Space
	objects []previewed
}

type previewed struct {
	*unstructured.Unstructured
	hook bool
}

// PreviewOptions say what there is to preview a release against.
type PreviewOptions struct {
	// Cluster may be nil, or unreachable.
	Cluster *Cluster
	// Lookup lets templates read the space, which must exist.
	Lookup  bool
	Upgrade bool
}

// NewPreview renders a release and changes nothing. A fault of the chart or
// its values is a *render.Error.
func NewPreview(ctx context.Context, renderer *render.Pool, r Release, opts PreviewOptions) (*Preview, error) {
	req := r.request()
	req.Upgrade = opts.Upgrade
	if c := opts.Cluster; c != nil {
		_ = c.Glance(ctx, func(ctx context.Context) (err error) {
			req.Cluster, err = c.forTemplates(ctx, r.Space, opts.Lookup)
			return err
		})
	}
	rendered, err := renderer.Render(ctx, req)
	if err != nil {
		return nil, err
	}
	return previewFrom(r.Space, rendered, req.Cluster)
}

func previewFrom(space Space, rendered *render.Result, cluster *render.Cluster) (*Preview, error) {
	p := &Preview{space: space}
	for i, o := range slices.Concat(rendered.Objects, rendered.CRDs) {
		list, err := decodeAll([]render.Object{o})
		if err != nil {
			return nil, &render.Error{Cause: err.Error()}
		}
		for _, obj := range list {
			// As with Helm, a definition that the cluster has already is passed over.
			if i < len(rendered.Objects) || cluster != nil && !isServed(obj, cluster) {
				p.objects = append(p.objects, previewed{obj, o.Hook})
			}
		}
	}
	return p, nil
}

func isServed(crd *unstructured.Unstructured, cluster *render.Cluster) bool {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	return slices.ContainsFunc(cluster.APIVersions, func(name string) bool {
		return strings.HasPrefix(name, group+"/") && strings.HasSuffix(name, "/"+kind)
	})
}

func previewOf(space Space, list []*unstructured.Unstructured) *Preview {
	p := &Preview{space: space}
	for _, obj := range list {
		p.objects = append(p.objects, previewed{Unstructured: obj})
	}
	return p
}

func (p *Preview) all() (list []*unstructured.Unstructured) {
	for _, obj := range p.objects {
		list = append(list, obj.Unstructured)
	}
	return list
}

// Names lists the objects, as Kind/name.
func (p *Preview) Names() (names []string) {
	for _, obj := range p.objects {
		names = append(names, identify(obj.Unstructured).String())
	}
	return names
}

// Deployed returns the objects of the release that is deployed now. One that is
// in the middle of a change counts as none; Serving is for those who can use it all the same.
func (c *Cluster) Deployed(ctx context.Context, space Space, name string) (*Preview, error) {
	preview, changing, err := c.lastGood(ctx, space, name)
	if err != nil {
		return nil, err
	}
	if preview == nil || changing {
		return nil, ErrNotDeployed
	}
	return preview, nil
}

// lastGood reads Helm's records. It returns nil if no revision is deployed.
func (c *Cluster) lastGood(ctx context.Context, space Space, name string) (p *Preview, changing bool, err error) {
	op, err := c.begin(ctx, ctx, space, name, nil)
	if err != nil {
		return nil, false, err
	}
	rel := op.records.deployed()
	if rel == nil {
		return nil, false, nil
	}
	list, err := parseManifest(strings.NewReader(rel.Manifest))
	return previewOf(space, list), op.records.last().Info.Status.IsPending(), err
}

// ErrNotDeployed means that Helm has no record of the release that dodo installed.
var ErrNotDeployed = errors.New("the app has no deployed release")
