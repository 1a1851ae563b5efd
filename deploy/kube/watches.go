package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	batchv1 "k8s.io/api/batch/v1"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"dodo/deploy/object"
	"dodo/store"
)

const byOwner = "owner"

// AllEnvs stands for all environments, whose isolation changes with the nodes.
const AllEnvs = "*"

// PodResource names pods to Watches.View.
var PodResource = corev1.SchemeGroupVersion.WithResource("pods")

// JobResource names jobs.
var JobResource = batchv1.SchemeGroupVersion.WithResource("jobs")

// Watches are one watch a kind for the whole cluster, on what carries dodo's
// label, and on all nodes and storage classes. Each starts when it is first needed.
type Watches struct {
	life      context.Context
	link      *link
	dynamic   dynamic.Interface
	discovery *Discovery

	mu          sync.Mutex
	informers   map[schema.GroupVersionResource]cache.SharedIndexInformer
	listeners   map[string]map[chan struct{}]bool // by ownerKey
	notifyDrift func(env string)
	notifyCrash func(*Summary)
}

func newWatches(life context.Context, l *link, client dynamic.Interface, d *Discovery) *Watches {
	return &Watches{
		life: life, link: l, dynamic: client, discovery: d,
		informers: map[schema.GroupVersionResource]cache.SharedIndexInformer{},
		listeners: map[string]map[chan struct{}]bool{},
	}
}

// ownerKey names an app's objects or, with no app, all those of an environment.
func ownerKey(env, app string) string { return env + "/" + app }

func ownerKeys(item any) []string {
	s, ok := item.(*Summary)
	if !ok {
		return nil
	}
	return []string{ownerKey(s.Env, s.App), ownerKey(s.Env, "")}
}

// View is the current state of one kind.
type View struct{ cache.Indexer }

// Get returns nil if there is no such object.
func (v View) Get(namespace, name string) *Summary {
	item, _, _ := v.GetByKey(cache.NewObjectName(namespace, name).String()) // a cache has no errors
	s, _ := item.(*Summary)
	return s
}

// OwnedBy returns an app's objects or, with no app, all those of the namespace.
func (v View) OwnedBy(ns Namespace, app string) (list []*Summary) {
	items, _ := v.ByIndex(byOwner, ownerKey(ns.Label(), app)) // the index exists
	for _, item := range items {
		if s, ok := item.(*Summary); ok && s.Namespace == ns.Name() {
			list = append(list, s)
		}
	}
	return list
}

// View returns a kind's state once its watch has caught up.
func (w *Watches) View(ctx context.Context, resource schema.GroupVersionResource) (View, error) {
	informer := w.informer(resource)
	select {
	case <-informer.HasSyncedChecker().Done():
		return View{informer.GetIndexer()}, nil
	case <-ctx.Done():
		return View{}, context.Cause(ctx)
	}
}

// Peek is View without the wait, so an object may be missing from it.
func (w *Watches) Peek(resource schema.GroupVersionResource) View {
	return View{w.informer(resource).GetIndexer()}
}

// Lookup returns what the watches know of an object, or nil if it is missing.
func (w *Watches) Lookup(ctx context.Context, o store.Object) (*Summary, error) {
	mapping, err := w.discovery.Mapping(ctx, object.KindOf(o))
	if err != nil {
		return nil, err
	}
	view, err := w.View(ctx, mapping.Resource)
	if err != nil {
		return nil, err
	}
	return view.Get(o.Namespace, o.Name), nil
}

func (w *Watches) informer(resource schema.GroupVersionResource) cache.SharedIndexInformer {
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
			return Summarize(obj), nil
		}
		return item, nil
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { w.broadcast(nil, item) },
		UpdateFunc: w.broadcast,
		DeleteFunc: func(item any) {
			if gone, ok := item.(cache.DeletedFinalStateUnknown); ok {
				item = gone.Obj
			}
			w.broadcast(item, nil)
		},
	})
	w.informers[resource] = informer
	go informer.RunWithContext(w.life)
	return informer
}

// source holds requests back while the cluster is down. Otherwise client-go's
// backoff would grow, and leave dodo blind for long after the cluster is back.
func (w *Watches) source(resource schema.GroupVersionResource) cache.ListerWatcher {
	selector := EnvLabel
	if resource == nodeResource || resource == storageClassResource {
		selector = ""
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			if err := w.link.awaitUp(ctx); err != nil {
				return nil, err
			}
			return listSummaries(ctx, w.dynamic.Resource(resource), selector)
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

// broadcast tells of one change. Either side is nil if the object is not there.
func (w *Watches) broadcast(before, after any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	was, _ := before.(*Summary)
	is, _ := after.(*Summary)
	if env, drifted := driftedEnv(was, is); drifted && w.notifyDrift != nil {
		w.notifyDrift(env)
	}
	if w.notifyCrash != nil && hasCrashed(was, is) {
		w.notifyCrash(is)
	}
	keys := append(ownerKeys(before), ownerKeys(after)...)
	if was != nil && is != nil && is.Kind == "Node" && was.Ready != is.Ready {
		keys = slices.Collect(maps.Keys(w.listeners)) // any pod may be on it
	}
	for _, key := range keys {
		for listener := range w.listeners[key] {
			select {
			case listener <- struct{}{}:
			default:
			}
		}
	}
}

// hasCrashed also holds at the restart after a crash, when the log of that is sure to be the previous one.
func hasCrashed(was, is *Summary) bool {
	if is == nil || is.Pod == nil || is.Pod.LastFailure == nil || is.DeletionTimestamp != nil {
		return false
	}
	return was == nil || was.Pod.LastFailure == nil || was.Pod.Restarts != is.Pod.Restarts ||
		!was.Pod.LastFailure.Time.Equal(is.Pod.LastFailure.Time)
}

// OnCrash sets what is called with a pod whose container has crashed. It must not block.
func (w *Watches) OnCrash(notify func(*Summary)) {
	w.mu.Lock()
	w.notifyCrash = notify
	w.mu.Unlock()
	for _, item := range w.Peek(PodResource).List() {
		if pod, _ := item.(*Summary); hasCrashed(nil, pod) {
			notify(pod)
		}
	}
}

// driftedEnv returns the environment that a change may have put out of order.
func driftedEnv(was, is *Summary) (env string, drifted bool) {
	if either := cmp.Or(was, is); either != nil && either.Kind == "Node" {
		return AllEnvs, was == nil || is == nil || !slices.Equal(was.addresses, is.addresses) ||
			was.settings != is.settings || is.Ready && !was.Ready
	}
	if was == nil || was.Pod != nil || was.Env == "" {
		return "", false
	}
	return was.Env, !is.Intact(store.Object{Hash: was.Hash, Fields: was.Fields})
}

// Subscribe signals when an object of an app changes or, with no app, any object
// of the namespace. Changes merge while the listener is busy.
func (w *Watches) Subscribe(ns Namespace, app string) (changes <-chan struct{}, stop func()) {
	key, listener := ownerKey(ns.Label(), app), make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.listeners[key] == nil {
		w.listeners[key] = map[chan struct{}]bool{}
	}
	w.listeners[key][listener] = true
	return listener, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.listeners[key], listener)
		if len(w.listeners[key]) == 0 {
			delete(w.listeners, key)
		}
	}
}

// OnPossibleDrift sets what is called when an object of a namespace may have drifted. It
// is given the environment's name, "infra" or AllEnvs, and must not block.
func (w *Watches) OnPossibleDrift(notify func(env string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notifyDrift = notify
}

// MayHaveDrifted reports, from the watches alone, whether any of the objects may have drifted.
func (w *Watches) MayHaveDrifted(ctx context.Context, recorded []store.Object) (bool, error) {
	for _, o := range recorded {
		// These run to an end, and are then cleaned up.
		if o.Kind == "Job" || o.Kind == "Pod" {
			continue
		}
		state, err := w.Lookup(ctx, o)
		if err != nil {
			return true, err
		}
		if !state.Intact(o) {
			return true, nil
		}
	}
	return false, nil
}
