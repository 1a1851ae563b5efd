package unsplit

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"

	"dodo/store"
)

// helmKube is Helm's way to the cluster for one operation. Unlike Helm's own,
// it applies on the server, labels every object, waits on watches, stops when
// its context ends, and never deletes a volume.
type helmKube struct {
	applier
	ctx    context.Context
	waiter *waiter
	// sent are the objects of the last Create or Update, and release those of
	// the last one that Helm then waited for.
	sent, release []applied
	// kept are objects that this operation must not delete.
	kept []store.Object
	// err is the first failure as it was, since Helm flattens errors to text.
	err error
}

var (
	_ kube.Interface    = (*helmKube)(nil)
	_ kube.InterfaceExt = (*helmKube)(nil)
)

func (k *helmKube) note(err error) error {
	if k.err == nil {
		k.err = err
	}
	return err
}

func (k *helmKube) IsReachable() error { return nil }

func (k *helmKube) Build(manifest io.Reader, _ bool) (list kube.ResourceList, err error) {
	parsed, err := k.parse(manifest)
	if err != nil {
		return nil, k.note(err)
	}
	for _, obj := range parsed {
		mapping, err := k.api.mapping(k.ctx, obj.GroupVersionKind())
		if err != nil {
			return nil, k.note(objectError(identify(obj), err))
		}
		obj.SetNamespace(k.space.place(obj.GetNamespace(), mapping))
		client, err := k.restClient(mapping.GroupVersionKind.GroupVersion())
		if err != nil {
			return nil, err
		}
		list = append(list, &resource.Info{Client: client, Mapping: mapping, Namespace: obj.GetNamespace(), Name: obj.GetName(), Object: obj})
	}
	return list, nil
}

// restClient is what Helm uses to see whether an object belongs to someone else.
func (k *helmKube) restClient(gv schema.GroupVersion) (*rest.RESTClient, error) {
	config := rest.CopyConfig(k.config)
	config.ContentConfig = resource.UnstructuredPlusDefaultContentConfig()
	config.GroupVersion, config.APIPath = &gv, "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(config, &http.Client{Transport: boundTransport{k.ctx, k.as.transport}})
}

// boundTransport gives a context to requests that a library makes without one.
type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (b boundTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return b.next.RoundTrip(req.WithContext(b.ctx))
}

func contents(list kube.ResourceList) (objects []*unstructured.Unstructured) {
	for _, info := range list {
		if obj, ok := info.Object.(*unstructured.Unstructured); ok {
			objects = append(objects, obj)
		}
	}
	return objects
}

// disposable lists the objects that may be deleted when a release drops them.
func disposable(objects []*unstructured.Unstructured) (list []store.Object) {
	for _, obj := range objects {
		if obj.GetKind() != "PersistentVolumeClaim" && obj.GetAnnotations()[kube.ResourcePolicyAnno] != kube.KeepPolicy {
			list = append(list, identify(obj))
		}
	}
	return list
}

// prune spares the kept objects too.
func (k *helmKube) prune(ctx context.Context, old, keep []store.Object) error {
	return k.applier.prune(ctx, old, slices.Concat(keep, k.kept))
}

func (k *helmKube) Create(list kube.ResourceList) (*kube.Result, error) {
	return k.Update(nil, list, false)
}

// Update leaves pruning until the release is ready, so a failed one loses nothing.
func (k *helmKube) Update(_, target kube.ResourceList, _ bool) (result *kube.Result, err error) {
	k.sent, err = k.applyAll(k.ctx, contents(target))
	return &kube.Result{}, k.note(err)
}

func (k *helmKube) Delete(list kube.ResourceList) (*kube.Result, []error) {
	doomed := disposable(contents(list))
	slices.Reverse(doomed) // prune goes backward, and Helm has sorted them
	if err := k.prune(k.ctx, doomed, nil); err != nil {
		return nil, []error{k.note(err)}
	}
	return &kube.Result{Deleted: list}, nil
}

func (k *helmKube) WaitForDelete(list kube.ResourceList, _ time.Duration) error {
	for _, o := range disposable(contents(list)) {
		if find(k.kept, o) >= 0 {
			continue
		}
		if err := k.awaitGone(k.ctx, o, func(obj *unstructured.Unstructured) { k.waiter.progress(lingering(obj)) }); err != nil {
			return k.note(err)
		}
	}
	return nil
}

func (k *helmKube) Wait(list kube.ResourceList, _ time.Duration) error {
	if k.release = nil; len(list) > 0 {
		k.release = k.sent
	}
	if k.waiter == nil {
		return nil
	}
	return k.note(k.waiter.until(k.ctx, k.release, func(s *seen) bool {
		// With no pod, a claim may never be bound.
		return s.ready || k.tweaks.Stopped && s.kind == "PersistentVolumeClaim"
	}))
}

func (k *helmKube) WaitWithJobs(list kube.ResourceList, timeout time.Duration) error {
	return k.Wait(list, timeout)
}

// WatchUntilReady waits for the hook that was just created.
func (k *helmKube) WatchUntilReady(kube.ResourceList, time.Duration) error {
	return k.note(k.waiter.until(k.ctx, k.sent, isFinished))
}

func (k *helmKube) WaitAndGetCompletedPodPhase(string, time.Duration) (corev1.PodPhase, error) {
	return corev1.PodUnknown, errors.ErrUnsupported // Helm no longer calls this
}
