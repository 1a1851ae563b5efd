package kube

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"dodo/deploy/object"
	"dodo/store"
)

// Progress is told what a wait is for, and whether that looks stuck. Lines
// after the first come from a pod's log.
type Progress func(note string, stuck bool)

// AwaitGone returns once an object no longer exists. It calls still, which may be nil, with each
// state of the object until then.
func (c *Conn) AwaitGone(ctx context.Context, o store.Object, still func(*unstructured.Unstructured)) error {
	if still == nil {
		still = func(*unstructured.Unstructured) {}
	}
	err := c.watchUntilGone(ctx, o, still)
	if IsGone(err) {
		return nil // its definition may go at the same time, and takes it along
	}
	return err
}

func (c *Conn) watchUntilGone(ctx context.Context, o store.Object, still func(*unstructured.Unstructured)) error {
	mapping, err := c.Discovery.Mapping(ctx, object.KindOf(o))
	if err != nil {
		return err
	}
	resource, byName := c.Admin.Resource(mapping, o.Namespace), "metadata.name="+o.Name
	isDeleted := func(event watch.Event) (bool, error) {
		if event.Type == watch.Error {
			return false, apierrors.FromObject(event.Object)
		}
		if obj, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Deleted {
			still(obj)
		}
		return event.Type == watch.Deleted, nil
	}
	// watchtools.UntilWithSync would hide a failing request behind its own retries, and Do must see it.
	for {
		list, err := resource.List(ctx, metav1.ListOptions{FieldSelector: byName})
		if err != nil || len(list.Items) == 0 {
			return err
		}
		still(&list.Items[0])
		since := metav1.ListOptions{FieldSelector: byName, ResourceVersion: list.GetResourceVersion()}
		changes, err := resource.Watch(ctx, since)
		if err != nil {
			return err
		}
		_, err = watchtools.UntilWithoutRetry(ctx, changes, isDeleted)
		if err != nil {
			continue // the list tells whether the watch broke for good
		}
		return nil
	}
}

// WhyNotGone says why a deleted object is still there.
func WhyNotGone(obj *unstructured.Unstructured) (note string, stuck bool) {
	for _, finalizer := range obj.GetFinalizers() {
		// Kubernetes lifts its own as soon as the object is no longer in use.
		if !strings.Contains(finalizer, "kubernetes.io/") && finalizer != metav1.FinalizerDeleteDependents {
			const advice = "start the controller that owns it, or remove the finalizer"
			return fmt.Sprintf("%s is held by the finalizer %s; %s", object.Identify(obj), finalizer, advice), true
		}
	}
	return fmt.Sprintf("%s is being deleted", object.Identify(obj)), false
}
