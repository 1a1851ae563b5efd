package unsplit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// seen is the little that dodo keeps in memory of a watched object.
type seen struct {
	metav1.ObjectMeta
	kind, env, app string
	// hash is that of what dodo applied. fields is that of which fields dodo
	// owns and which were set by hand, so any edit that matters changes it.
	hash, fields string

	// ready means that a workload runs as specified. progress says what is missing.
	ready    bool
	progress string
	// observed means that a StatefulSet's controller has seen its latest change.
	observed bool
	// finished and failure are for what runs to an end: jobs and pods.
	finished bool
	failure  string
	// problem is why a controller cannot make its pods.
	problem string
	pod     *Pod
	// addresses are a node's.
	addresses []string
}

// awaited are the kinds that an install waits for, as with helm --wait.
var awaited = map[string]bool{
	"Deployment": true, "StatefulSet": true, "DaemonSet": true, "ReplicaSet": true,
	"Pod": true, "PersistentVolumeClaim": true, "CustomResourceDefinition": true,
}

func summarize(obj *unstructured.Unstructured) *seen {
	labels := obj.GetLabels()
	s := &seen{
		ObjectMeta: metav1.ObjectMeta{
			Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(), Generation: obj.GetGeneration(),
			ResourceVersion: obj.GetResourceVersion(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
		kind: obj.GetKind(), env: labels[envLabel], app: labels[appLabel],
		hash: obj.GetAnnotations()[hashAnnotation], ready: true,
	}
	for _, entry := range obj.GetManagedFields() {
		if entry.FieldsV1 != nil && (isOwn(entry) || isByHand(entry)) {
			s.fields = digest([]byte(s.fields), entry.FieldsV1.GetRawBytes())
		}
	}
	if awaited[s.kind] {
		result, err := status.Compute(obj)
		if s.ready = err == nil && result.Status == status.CurrentStatus; err == nil {
			s.progress = result.Message
		}
	}
	if s.kind == "StatefulSet" {
		generation, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
		s.observed = generation >= s.Generation
	}
	if s.kind == "StatefulSet" && s.ready {
		// kstatus calls one with the OnDelete strategy current whatever its pods do, and ignores minReadySeconds.
		want, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
		have, _, _ := unstructured.NestedInt64(obj.Object, "status", "availableReplicas")
		if s.ready = have >= want; !s.ready {
			s.progress = fmt.Sprintf("Ready: %d/%d", have, want)
		}
	}
	if s.kind == "Node" {
		s.addresses = addressesOf(obj)
	}
	if s.kind == "Pod" {
		s.pod = summarizePod(obj)
		s.finished, s.failure = s.pod.finished, s.pod.failure
	}
	if s.kind == "Job" || awaited[s.kind] {
		s.readConditions(obj)
	}
	return s
}

func (s *seen) readConditions(obj *unstructured.Unstructured) {
	object, err := status.GetObjectWithConditions(obj.Object)
	if err != nil {
		return
	}
	for _, c := range object.Status.Conditions {
		switch {
		case c.Status != "True":
		case c.Type == "ReplicaFailure":
			s.problem = c.Message
		case c.Type == "Complete":
			s.finished = true
		case c.Type == "Failed":
			s.finished, s.failure = true, c.Message
		}
	}
}

func (s *seen) String() string { return fmt.Sprintf("%s/%s", s.kind, s.Name) }

func digest(parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		h.Write(part)
	}
	return hex.EncodeToString(h.Sum(nil)[:10])
}
