package kube

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/object"
)

var storageClassResource = storagev1.SchemeGroupVersion.WithResource("storageclasses")

// unplacedClass returns the storage class of a claim that is not bound, and that no pod has been scheduled with.
func unplacedClass(claim *unstructured.Unstructured) string {
	isPlaced := claim.GetAnnotations()["volume.kubernetes.io/selected-node"] != ""
	if isPlaced || object.StringAt(claim.Object, "status", "phase") != "Pending" {
		return ""
	}
	return object.StringAt(claim.Object, "spec", "storageClassName")
}

// AwaitsFirstPod reports whether an object is a claim that gets its volume only when a pod mounts it.
// It is as ready as it can be: if no pod ever does, it stays so.
func (w *Watches) AwaitsFirstPod(ctx context.Context, s *Summary) (bool, error) {
	if s == nil || s.unplacedClass == "" || s.DeletionTimestamp != nil {
		return false, nil
	}
	classes, err := w.View(ctx, storageClassResource)
	if err != nil {
		return false, err
	}
	class := classes.Get("", s.unplacedClass)
	return class != nil && class.bindsLate, nil
}
