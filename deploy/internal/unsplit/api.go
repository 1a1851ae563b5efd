package unsplit

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// apiLife is how long charts may miss a kind that someone else has installed.
const apiLife = 5 * time.Minute

// api remembers what a cluster serves, which Helm would ask for every release.
type api struct {
	client  *discovery.DiscoveryClient
	fetches singleflight.Group
	latest  atomic.Pointer[served]
}

type served struct {
	at       time.Time
	version  string
	names    []string // as in a chart's .Capabilities.APIVersions
	mappings map[schema.GroupVersionKind]*meta.RESTMapping
}

func newAPI(config *rest.Config, transport http.RoundTripper) (*api, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: transport, Timeout: 30 * time.Second})
	return &api{client: client}, err
}

func (a *api) served(ctx context.Context) (*served, error) {
	if s := a.latest.Load(); s != nil && time.Since(s.at) < apiLife {
		return s, nil
	}
	return a.refresh(ctx)
}

func (a *api) refresh(ctx context.Context) (*served, error) {
	select {
	case result := <-a.fetches.DoChan("", func() (any, error) { return nil, a.fetch() }):
		return a.latest.Load(), result.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (a *api) fetch() error {
	version, err := a.client.ServerVersion()
	if err != nil {
		return err
	}
	// One broken aggregated API must not stop every install.
	_, lists, err := a.client.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	s := &served{at: time.Now(), version: version.GitVersion, mappings: map[schema.GroupVersionKind]*meta.RESTMapping{}}
	for _, list := range lists {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return err
		}
		s.names = append(s.names, list.GroupVersion)
		for _, r := range list.APIResources {
			if path.Dir(r.Name) != "." {
				continue // a subresource
			}
			m := &meta.RESTMapping{Resource: gv.WithResource(r.Name), GroupVersionKind: gv.WithKind(r.Kind), Scope: meta.RESTScopeRoot}
			if r.Namespaced {
				m.Scope = meta.RESTScopeNamespace
			}
			s.mappings[m.GroupVersionKind] = m
			s.names = append(s.names, path.Join(list.GroupVersion, r.Kind))
		}
	}
	a.latest.Store(s)
	return nil
}

type unknownKindError schema.GroupVersionKind

func (e unknownKindError) Error() string {
	return fmt.Sprintf("the cluster has no kind %s in %s", e.Kind, schema.GroupVersionKind(e).GroupVersion())
}

// mapping finds the resource of a kind, asking again if the kind may be new.
func (a *api) mapping(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if s := a.latest.Load(); s != nil && s.mappings[kind] != nil {
		return s.mappings[kind], nil
	}
	s, err := a.refresh(ctx)
	if err != nil {
		return nil, err
	}
	if s.mappings[kind] == nil {
		return nil, unknownKindError(kind)
	}
	return s.mappings[kind], nil
}
