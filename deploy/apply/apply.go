// Package apply writes objects by server-side apply, with dodo's labels and patches. It prunes those that
// are no longer wanted, and finds and repairs their drift.
package apply

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/guard"
)

// applyWidth is how many objects of one stage are sent at once.
const applyWidth = 8

// Applier writes the objects of one owner, as one user.
type Applier struct {
	Namespace kube.Namespace
	// App is empty for what belongs to the whole namespace.
	App     string
	Patches store.Patches
	// Before is what was last applied. An object that is still so is not sent.
	Before []store.Object

	conn   *kube.Conn
	client *kube.Client
}

// AsAdmin writes dodo's own objects.
func AsAdmin(conn *kube.Conn, ns kube.Namespace, app string) Applier {
	return Applier{Namespace: ns, App: app, conn: conn, client: conn.Admin}
}

// AsInstaller writes an app's objects with no more rights than its chart has.
func AsInstaller(conn *kube.Conn, ns kube.Namespace, app string) (Applier, error) {
	client, err := conn.As(ns.Installer())
	if err != nil {
		return Applier{}, err
	}
	return Applier{Namespace: ns, App: app, conn: conn, client: client}, nil
}

// Client reaches the cluster as the applier's user.
func (a Applier) Client() *kube.Client { return a.client }

// Inventory is what dodo records of objects that it has applied.
func Inventory(list []kube.Applied) (objects []store.Object) {
	for _, a := range list {
		objects = append(objects, a.Object)
	}
	return objects
}

const stages = 5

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
	case "Middleware", "ServersTransport":
		// Traefik answers 404 for a route that names one of these before it exists.
		return 2
	case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService":
		return 4
	}
	return 3
}

// Apply applies objects stage by stage, and returns them in the order given.
func (a Applier) Apply(ctx context.Context, list []*unstructured.Unstructured) ([]kube.Applied, error) {
	done := make([]kube.Applied, len(list))
	for current := range stages {
		var group errgroup.Group
		group.SetLimit(applyWidth)
		for i, obj := range list {
			if stage(obj.GetKind()) != current {
				continue
			}
			group.Go(func() (err error) {
				defer guard.Catch(&err)
				done[i], err = a.applyOne(ctx, obj)
				return kube.ObjectError(object.Identify(obj), err)
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return done, nil
}

func (a Applier) applyOne(ctx context.Context, obj *unstructured.Unstructured) (kube.Applied, error) {
	obj, mapping, err := a.prepare(ctx, obj)
	if err != nil {
		return kube.Applied{}, err
	}
	state := a.conn.Watches.Peek(mapping.Resource).Get(obj.GetNamespace(), obj.GetName())
	if !a.isUnchanged(obj, state) {
		live, err := a.send(ctx, mapping, obj)
		if err != nil {
			return kube.Applied{}, err
		}
		state = kube.Summarize(live)
	}
	result := kube.Applied{Object: object.Identify(obj), Resource: mapping.Resource, State: state}
	result.Hash, result.Fields = state.Hash, state.Fields
	return result, nil
}

// prepare returns obj as it is sent, and where it goes.
func (a Applier) prepare(
	ctx context.Context, obj *unstructured.Unstructured,
) (*unstructured.Unstructured, *meta.RESTMapping, error) {
	mapping, err := a.conn.Discovery.Mapping(ctx, obj.GroupVersionKind())
	if err != nil {
		return nil, nil, err
	}
	return a.stamp(obj, mapping), mapping, nil
}

// isUnchanged reports whether the cluster has an object as it is wanted, and as dodo left it.
func (a Applier) isUnchanged(want *unstructured.Unstructured, state *kube.Summary) bool {
	i := object.Find(a.Before, object.Identify(want))
	return i >= 0 && state.Intact(a.Before[i]) && state.Hash == want.GetAnnotations()[kube.HashAnnotation]
}

func write(
	ctx context.Context, resource dynamic.ResourceInterface, obj *unstructured.Unstructured, dryRun ...string,
) (*unstructured.Unstructured, error) {
	options := metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true, DryRun: dryRun}
	return resource.Apply(ctx, obj.GetName(), obj, options)
}

// DryRun has the API server judge an object, and changes nothing.
func (a Applier) DryRun(ctx context.Context, obj *unstructured.Unstructured) error {
	want, mapping, err := a.prepare(ctx, obj)
	if err != nil {
		return kube.ObjectError(object.Identify(obj), err)
	}
	_, err = write(ctx, a.client.Resource(mapping, want.GetNamespace()), want, metav1.DryRunAll)
	return kube.ObjectError(object.Identify(want), err)
}

// Prune deletes the old objects that are not to be kept, last first.
func (a Applier) Prune(ctx context.Context, old, keep []store.Object) error {
	for _, o := range slices.Backward(old) {
		if object.Find(keep, o) < 0 {
			if err := a.Delete(ctx, o); err != nil {
				return err
			}
		}
	}
	return nil
}

// Delete does not wait, and passes over an object that is gone.
func (a Applier) Delete(ctx context.Context, o store.Object) error {
	mapping, err := a.conn.Discovery.Mapping(ctx, object.KindOf(o))
	if err != nil {
		return unlessGone(o, err)
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return unlessGone(o, a.client.Resource(mapping, o.Namespace).Delete(ctx, o.Name, options))
}

func unlessGone(o store.Object, err error) error {
	if kube.IsGone(err) {
		return nil
	}
	return kube.ObjectError(o, err)
}
