package unsplit

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"dodo/store"
)

const byOwner = "owner"

// watches is one watch a kind for the whole cluster, on what carries dodo's
// label. Each starts when it is first needed.
type watches struct {
	life    context.Context
	link    *link
	dynamic dynamic.Interface

	mu        sync.Mutex
	informers map[schema.GroupVersionResource]cache.SharedIndexInformer
	listeners map[string]map[chan struct{}]bool // by ownerKey
	touched   func(env string)
}

func newWatches(life context.Context, l *link, d dynamic.Interface) *watches {
	return &watches{
		life: life, link: l, dynamic: d,
		informers: map[schema.GroupVersionResource]cache.SharedIndexInformer{},
		listeners: map[string]map[chan struct{}]bool{},
	}
}

// ownerKey names an app's objects or, with no app, all those of an environment.
func ownerKey(env, app string) string { return env + "/" + app }

// view is the current state of one kind.
type view struct{ cache.Indexer }

// get returns nil if there is no such object.
func (v view) get(namespace, name string) *seen {
	item, _, _ := v.GetByKey(cache.NewObjectName(namespace, name).String()) // a cache has no errors
	s, _ := item.(*seen)
	return s
}

func (v view) ownedBy(space Space, app string) (list []*seen) {
	items, _ := v.ByIndex(byOwner, ownerKey(space.label(), app)) // the index exists
	for _, item := range items {
		if s, ok := item.(*seen); ok && s.Namespace == space.Namespace() {
			list = append(list, s)
		}
	}
	return list
}

// view returns a kind's state once its watch has caught up.
func (w *watches) view(ctx context.Context, resource schema.GroupVersionResource) (view, error) {
	informer := w.informer(resource)
	select {
	case <-informer.HasSyncedChecker().Done():
		return view{informer.GetIndexer()}, nil
	case <-ctx.Done():
		return view{}, context.Cause(ctx)
	}
}

func (w *watches) informer(resource schema.GroupVersionResource) cache.SharedIndexInformer {
	w.mu.Lock()
	defer w.mu.Unlock()
	if informer, ok := w.informers[resource]; ok {
		return informer
	}
	informer := cache.NewSharedIndexInformer(w.source(resource), &unstructured.Unstructured{}, 0, cache.Indexers{
		byOwner: func(item any) ([]string, error) { return ownerKeys(item), nil },
	})
	// These two fail only on an informer that has been started.
	_ = informer.SetTransform(func(item any) (any, error) {
		if obj, ok := item.(*unstructured.Unstructured); ok {
			return summarize(obj), nil
		}
		return item, nil
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { w.changed(nil, item) },
		UpdateFunc: w.changed,
		DeleteFunc: func(item any) {
			if gone, ok := item.(cache.DeletedFinalStateUnknown); ok {
				item = gone.Obj
			}
			w.changed(item, nil)
		},
	})
	w.informers[resource] = informer
	go informer.RunWithContext(w.life)
	return informer
}

// source holds requests back while the cluster is down. Otherwise client-go's
// backoff would grow, and leave dodo blind for long after the cluster is back.
func (w *watches) source(resource schema.GroupVersionResource) cache.ListerWatcher {
	selector := envLabel
	if resource == nodeResource {
		selector = ""
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			if err := w.link.awaitUp(ctx); err != nil {
				return nil, err
			}
			opts.LabelSelector = selector
			return w.dynamic.Resource(resource).List(ctx, opts)
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			if err := w.link.awaitUp(ctx); err != nil {
				return nil, err
			}
			opts.LabelSelector = selector
			return w.dynamic.Resource(resource).Watch(ctx, opts)
		},
	}
}

func ownerKeys(item any) []string {
	s, ok := item.(*seen)
	if !ok {
		return nil
	}
	return []string{ownerKey(s.env, s.app), ownerKey(s.env, "")}
}

func (w *watches) changed(before, after any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	was, _ := before.(*seen)
	is, _ := after.(*seen)
	switch {
	case w.touched == nil:
	case cmp.Or(was, is).kind == "Node":
		if was == nil || is == nil || !slices.Equal(was.addresses, is.addresses) {
			w.touched(Everywhere)
		}
	case was != nil && was.pod == nil && !is.intact(store.Object{Hash: was.hash, Fields: was.fields}):
		w.touched(was.env)
	}
	for _, key := range append(ownerKeys(before), ownerKeys(after)...) {
		for listener := range w.listeners[key] {
			select {
			case listener <- struct{}{}:
			default:
			}
		}
	}
}

// Changes signals when an object of an app changes or, with no app, any object
// of the space. Changes merge while the listener is busy.
func (c *Cluster) Changes(space Space, app string) (changes <-chan struct{}, stop func()) {
	w, key, listener := c.watches, ownerKey(space.label(), app), make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listeners[key] == nil {
		w.listeners[key] = map[chan struct{}]bool{}
	}
	w.listeners[key][listener] = true
	return listener, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.listeners[key], listener); len(w.listeners[key]) == 0 {
			delete(w.listeners, key)
		}
	}
}
