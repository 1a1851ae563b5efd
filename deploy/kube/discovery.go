package kube

import (
	"context"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// discoveryLife is how long charts may miss a kind that someone else has installed.
const discoveryLife = 5 * time.Minute

// Discovery remembers what a cluster serves, which Helm would ask for every release.
type Discovery struct {
	client  *discovery.DiscoveryClient
	fetches singleflight.Group
	latest  atomic.Pointer[API]
}

// API is what a cluster served at one time.
type API struct {
	Version string
	// Names are as in a chart's .Capabilities.APIVersions.
	Names []string

	fetched time.Time
	mapper  meta.RESTMapper
	// kinds are spelled as the server does. The mapper also takes them in lower case, and their lists.
	kinds map[schema.GroupVersionKind]bool
	// mappings are the mapper's answers by kind, as it goes through every group for each.
	mappings sync.Map
}

func newDiscovery(config *rest.Config, transport http.RoundTripper) (*Discovery, error) {
	bounded := &http.Client{Transport: transport, Timeout: 30 * time.Second}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, bounded)
	if err != nil {
		return nil, err
	}
	return &Discovery{client: client}, nil
}

// API returns what the cluster serves, as of a few minutes ago at most.
func (d *Discovery) API(ctx context.Context) (*API, error) {
	if api := d.latest.Load(); api != nil && time.Since(api.fetched) < discoveryLife {
		return api, nil
	}
	return d.Refresh(ctx)
}

// Refresh asks the cluster again. Callers at the same time share one answer.
func (d *Discovery) Refresh(ctx context.Context) (*API, error) {
	select {
	case result := <-d.fetches.DoChan("", func() (any, error) { return nil, d.fetch() }):
		return d.latest.Load(), result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (d *Discovery) fetch() error {
	version, err := d.client.ServerVersion()
	if err != nil {
		return err
	}
	// This passes over a broken aggregated API, which must not stop every install.
	groups, err := restmapper.GetAPIGroupResources(d.client)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	d.latest.Store(newAPI(version.GitVersion, groups))
	return nil
}

func newAPI(version string, groups []*restmapper.APIGroupResources) *API {
	api := &API{
		Version: version,
		fetched: time.Now(),
		mapper:  restmapper.NewDiscoveryRESTMapper(groups),
		kinds:   map[schema.GroupVersionKind]bool{},
	}
	for _, group := range groups {
		for _, v := range group.Group.Versions {
			if resources, ok := group.VersionedResources[v.Version]; ok {
				api.add(schema.GroupVersion{Group: group.Group.Name, Version: v.Version}, resources)
			}
		}
	}
	return api
}

func (a *API) add(gv schema.GroupVersion, resources []metav1.APIResource) {
	a.Names = append(a.Names, gv.String())
	for _, r := range resources {
		if strings.Contains(r.Name, "/") {
			continue // a subresource
		}
		a.kinds[gv.WithKind(r.Kind)] = true
		a.Names = append(a.Names, path.Join(gv.String(), r.Kind))
	}
}

// Resource finds the preferred version of a resource.
func (a *API) Resource(resource schema.GroupResource) (schema.GroupVersionResource, error) {
	return a.mapper.ResourceFor(resource.WithVersion(""))
}

func (a *API) mapping(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if !a.kinds[kind] {
		return nil, unknownKindError(kind)
	}
	if known, ok := a.mappings.Load(kind); ok {
		return known.(*meta.RESTMapping), nil
	}
	mapping, err := a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil {
		a.mappings.Store(kind, mapping)
	}
	return mapping, err
}

// Mapping finds the resource of a kind, asking again if the kind may be new.
func (d *Discovery) Mapping(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if api := d.latest.Load(); api != nil && api.kinds[kind] {
		return api.mapping(kind)
	}
	api, err := d.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	return api.mapping(kind)
}
