package helm

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cliresource "k8s.io/cli-runtime/pkg/resource"

	"dodo/deploy/apply"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/workload"
	"dodo/store"
)

// kubeClient is Helm's way to the cluster for one operation. Unlike Helm's own,
// it applies on the server, labels every object, waits on watches, stops when
// its context ends, and never deletes a volume.
type kubeClient struct {
	ctx     context.Context
	conn    *kube.Conn
	applier apply.Applier
	ingress *ingress.Client
	// waiter and progress are nil for an operation that waits for nothing.
	waiter   *workload.Waiter
	progress kube.Progress
	// sent are the objects of the last Create or Update, and release those of
	// the last one that Helm then waited for.
	sent, release []kube.Applied
	// kept are objects that this operation must not delete.
	kept []store.Object
	// withheld are kinds that it must not apply.
	withheld []string
	// firstError is the first failure as it was, since Helm flattens errors to text.
	firstError error
}

var (
	_ helmkube.Interface    = (*kubeClient)(nil)
	_ helmkube.InterfaceExt = (*kubeClient)(nil)
)

func (k *kubeClient) note(err error) error {
	if k.firstError == nil {
		k.firstError = err
	}
	return err
}

func (k *kubeClient) IsReachable() error { return nil }

// parse returns the objects that a release's manifest puts in the cluster.
func (k *kubeClient) parse(documents io.Reader) ([]*unstructured.Unstructured, error) {
	list, err := object.Parse(documents)
	if err != nil {
		return nil, err
	}
	adapter := ingress.Adapter{
		Class:              k.ingress.Controller().Class,
		Namespace:          k.applier.Namespace,
		App:                k.applier.App,
		ServiceAnnotations: k.applier.Patches.ServiceAnnotations,
	}
	return adapter.Adapt(list), nil
}

// place sets an object's namespace, and returns its resource.
func (k *kubeClient) place(obj *unstructured.Unstructured) (*meta.RESTMapping, error) {
	mapping, err := k.conn.Discovery.Mapping(k.ctx, obj.GroupVersionKind())
	if err != nil {
		return nil, kube.ObjectError(object.Identify(obj), err)
	}
	obj.SetNamespace(k.applier.Namespace.Place(obj.GetNamespace(), mapping))
	return mapping, nil
}

func (k *kubeClient) Build(documents io.Reader, _ bool) (list helmkube.ResourceList, err error) {
	parsed, err := k.parse(documents)
	if err != nil {
		return nil, k.note(err)
	}
	for _, obj := range parsed {
		mapping, err := k.place(obj)
		if err != nil {
			return nil, k.note(err)
		}
		// With this, Helm sees whether the object belongs to someone else.
		client, err := k.applier.Client().BoundREST(k.ctx, mapping.GroupVersionKind.GroupVersion())
		if err != nil {
			return nil, err
		}
		list = append(list, &cliresource.Info{
			Client: client, Mapping: mapping, Namespace: obj.GetNamespace(), Name: obj.GetName(), Object: obj,
		})
	}
	return list, nil
}

func contents(list helmkube.ResourceList) (objects []*unstructured.Unstructured) {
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
		keep := obj.GetAnnotations()[helmkube.ResourcePolicyAnno] == helmkube.KeepPolicy
		if obj.GetKind() != "PersistentVolumeClaim" && !keep {
			list = append(list, object.Identify(obj))
		}
	}
	return list
}

// prune spares the kept objects too.
func (k *kubeClient) prune(old, keep []store.Object) error {
	return k.applier.Prune(k.ctx, old, slices.Concat(keep, k.kept))
}

func (k *kubeClient) Create(list helmkube.ResourceList) (*helmkube.Result, error) {
	return k.Update(nil, list, false)
}

// Update leaves pruning until the release is ready, so a failed one loses nothing.
func (k *kubeClient) Update(_, target helmkube.ResourceList, _ bool) (result *helmkube.Result, err error) {
	k.sent, err = k.applier.Apply(k.ctx, apply.Without(contents(target), k.withheld))
	return &helmkube.Result{}, k.note(err)
}

func (k *kubeClient) Delete(list helmkube.ResourceList) (*helmkube.Result, []error) {
	doomed := disposable(contents(list))
	slices.Reverse(doomed) // prune goes backward, and Helm has sorted them
	if err := k.prune(doomed, nil); err != nil {
		return nil, []error{k.note(err)}
	}
	return &helmkube.Result{Deleted: list}, nil
}

func (k *kubeClient) WaitForDelete(list helmkube.ResourceList, _ time.Duration) error {
	report := func(obj *unstructured.Unstructured) { k.progress(kube.WhyNotGone(obj)) }
	for _, o := range disposable(contents(list)) {
		if object.Find(k.kept, o) >= 0 {
			continue
		}
		if err := k.conn.AwaitGone(k.ctx, o, report); err != nil {
			return k.note(err)
		}
	}
	return nil
}

func (k *kubeClient) Wait(list helmkube.ResourceList, _ time.Duration) error {
	k.release = nil
	if len(list) > 0 {
		k.release = k.sent
	}
	if k.waiter == nil {
		return nil
	}
	return k.note(k.waiter.Until(k.ctx, k.release, func(s *kube.Summary) bool {
		// With no pod, a claim may never be bound.
		return s.Ready || k.applier.Patches.Stopped && s.Kind == "PersistentVolumeClaim"
	}))
}

func (k *kubeClient) WaitWithJobs(list helmkube.ResourceList, timeout time.Duration) error {
	return k.Wait(list, timeout)
}

// WatchUntilReady waits for the hook that was just created.
func (k *kubeClient) WatchUntilReady(helmkube.ResourceList, time.Duration) error {
	return k.note(k.waiter.Until(k.ctx, k.sent, workload.IsFinished))
}

func (k *kubeClient) WaitAndGetCompletedPodPhase(string, time.Duration) (corev1.PodPhase, error) {
	return corev1.PodUnknown, errors.ErrUnsupported // Helm no longer calls this
}
