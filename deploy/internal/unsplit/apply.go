package unsplit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"dodo/store"
	"dodo/store/util/guard"
)

// applyWidth is how many objects of one stage are sent at once.
const applyWidth = 8

// applier writes the objects of one owner by server-side apply, as one user.
type applier struct {
	*Cluster
	as     *client
	space  Space
	app    string
	tweaks store.Tweaks
	// before is what was last applied. An object that is still so is not sent.
	before []store.Object
}

// asInstaller writes an app's objects with no more rights than its chart has.
func (c *Cluster) asInstaller(space Space, app string) (applier, error) {
	as, err := c.clientAs(space.installer())
	return applier{Cluster: c, as: as, space: space, app: app}, err
}

// applied is an object and its state right after the apply.
type applied struct {
	store.Object
	resource schema.GroupVersionResource
	state    *seen
}

func inventory(list []applied) (objects []store.Object) {
	for _, a := range list {
		objects = append(objects, a.Object)
	}
	return objects
}

func identify(obj *unstructured.Unstructured) store.Object {
	return store.Object{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func kindOf(o store.Object) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
}

// find returns the index of the same object in list, whatever its version, or -1.
func find(list []store.Object, o store.Object) int {
	return slices.IndexFunc(list, func(other store.Object) bool {
		return other.Name == o.Name && other.Namespace == o.Namespace && kindOf(other).GroupKind() == kindOf(o).GroupKind()
	})
}

// objects converts apply configurations, which hold only the fields that are set.
func objects(configs ...any) (list []*unstructured.Unstructured) {
	for _, config := range configs {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(config)
		if err != nil {
			panic(fmt.Sprintf("convert %T: %v", config, err))
		}
		list = append(list, &unstructured.Unstructured{Object: content})
	}
	return list
}

// stage orders kinds by what they need: definitions, then what pods use, then the rest.
func stage(kind string) int {
	switch kind {
	case "Namespace", "CustomResourceDefinition":
		return 0
	case "Role", "ClusterRole", "ResourceQuota", "LimitRange", "NetworkPolicy", "PriorityClass", "StorageClass",
		"ServiceAccount", "ConfigMap", "Secret", "PersistentVolume", "PersistentVolumeClaim", "Service":
		return 1
	case "RoleBinding", "ClusterRoleBinding":
		return 2
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService":
		return 4
	}
	return 3
}

func (a applier) applyAll(ctx context.Context, list []*unstructured.Unstructured) ([]applied, error) {
	done := make([]applied, len(list))
	for current := range 5 {
		var group errgroup.Group
		group.SetLimit(applyWidth)
		for i, obj := range list {
			if stage(obj.GetKind()) == current {
				group.Go(func() (err error) {
					defer guard.Catch(&err)
					done[i], err = a.apply(ctx, obj)
					return objectError(identify(obj), err)
				})
			}
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return done, nil
}

func (a applier) apply(ctx context.Context, obj *unstructured.Unstructured) (applied, error) {
	mapping, err := a.api.mapping(ctx, obj.GroupVersionKind())
	if err != nil {
		return applied{}, err
	}
	obj = a.stamp(obj, mapping)
	result := applied{Object: identify(obj), resource: mapping.Resource}
	cached := view{a.watches.informer(mapping.Resource).GetIndexer()}.get(obj.GetNamespace(), obj.GetName())
	if i := find(a.before, result.Object); i >= 0 && cached.intact(a.before[i]) && cached.hash == obj.GetAnnotations()[hashAnnotation] {
		result.state = cached
	} else {
		live, err := a.send(ctx, mapping, obj)
		if err != nil {
			return applied{}, err
		}
		result.state = summarize(live)
	}
	result.Hash, result.Fields = result.state.hash, result.state.fields
	return result, nil
}

// intact reports whether the object is there, and as dodo left it.
func (s *seen) intact(recorded store.Object) bool {
	return s != nil && s.DeletionTimestamp == nil && s.hash == recorded.Hash && s.fields == recorded.Fields
}

func (c *client) resource(mapping *meta.RESTMapping, namespace string) dynamic.ResourceInterface {
	return c.dynamic.Resource(mapping.Resource).Namespace(namespace)
}

func (a applier) prune(ctx context.Context, old, keep []store.Object) error {
	for _, o := range slices.Backward(old) {
		if find(keep, o) < 0 {
			if err := a.delete(ctx, o); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a applier) delete(ctx context.Context, o store.Object) error {
	mapping, err := a.api.mapping(ctx, kindOf(o))
	if err == nil {
		err = a.as.resource(mapping, o.Namespace).Delete(ctx, o.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	}
	if isGone(err) {
		return nil
	}
	return objectError(o, err)
}

// isGone reports whether err says that an object, or its whole kind, does not exist.
func isGone(err error) bool {
	return apierrors.IsNotFound(err) || errors.As(err, new(unknownKindError))
}

// awaitGone returns once an object no longer exists. It calls still with each
// state of the object until then.
func (c *Cluster) awaitGone(ctx context.Context, o store.Object, still func(*unstructured.Unstructured)) (err error) {
	defer func() {
		// Its definition may go at the same time, and takes it along.
		if isGone(err) {
			err = nil
		}
	}()
	mapping, err := c.api.mapping(ctx, kindOf(o))
	if err != nil {
		return err
	}
	resource, only := c.admin.resource(mapping, o.Namespace), metav1.ListOptions{FieldSelector: "metadata.name=" + o.Name}
	for {
		list, err := resource.List(ctx, only)
		if err != nil || len(list.Items) == 0 {
			return err
		}
		still(&list.Items[0])
		since := only
		since.ResourceVersion = list.GetResourceVersion()
		changes, err := resource.Watch(ctx, since)
		if err != nil {
			return err
		}
		event := <-changes.ResultChan()
		if changes.Stop(); event.Type == watch.Deleted {
			return nil
		}
	}
}

func toJSON(v any) []byte {
	data, _ := json.Marshal(v) // only ever given what came from JSON
	return data
}
