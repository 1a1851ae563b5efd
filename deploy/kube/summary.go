package kube

import (
	"fmt"
	"regexp"
	"unique"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/object"
	"dodo/store"
)

// Summary is the little that dodo keeps in memory of a watched object.
type Summary struct {
	// These are all of its ObjectMeta that is used, as there can be a hundred thousand.
	Name, Namespace, ResourceVersion string
	UID                              types.UID
	Generation                       int64
	DeletionTimestamp                *metav1.Time

	Kind, Env, App string
	// Hash is that of what dodo applied. Fields is that of which fields dodo
	// owns and which were set by hand, so any edit that matters changes it.
	Hash, Fields string

	// Ready means that a workload runs as specified. Progress says what is missing.
	Ready    bool
	Progress string
	// Observed means that a StatefulSet's controller has seen its latest change.
	Observed bool
	// Finished and Failure are for what runs to an end: jobs and pods.
	Finished bool
	Failure  string
	// Problem is why a controller cannot make its pods.
	Problem string
	Pod     *Pod
	// ServiceType is a Service's.
	ServiceType string

	*node
	// unplacedClass is a claim's, and bindsLate a storage class's.
	unplacedClass string
	bindsLate     bool
}

// node is what only a node's summary has.
type node struct {
	addresses      []string
	arch, settings string
}

// Applied is an object, and its state right after dodo wrote it.
type Applied struct {
	store.Object
	Resource schema.GroupVersionResource
	State    *Summary
}

// IsAwaited reports whether an install waits for a kind, as with helm --wait.
func IsAwaited(kind string) bool {
	switch kind {
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Pod", "PersistentVolumeClaim",
		"CustomResourceDefinition":
		return true
	}
	return false
}

// Summarize reads an object as the API server has returned it.
func Summarize(obj *unstructured.Unstructured) *Summary {
	labels := obj.GetLabels()
	s := &Summary{
		Name: shared(obj.GetName()), Namespace: shared(obj.GetNamespace()), UID: obj.GetUID(),
		Generation: obj.GetGeneration(), ResourceVersion: obj.GetResourceVersion(),
		DeletionTimestamp: obj.GetDeletionTimestamp(),
		Kind:              shared(obj.GetKind()), Env: shared(labels[EnvLabel]), App: shared(labels[AppLabel]),
		Hash: obj.GetAnnotations()[HashAnnotation], Ready: true,
	}
	for _, entry := range obj.GetManagedFields() {
		if entry.FieldsV1 != nil && (IsOwnEntry(entry) || IsManualEntry(entry)) {
			s.Fields = shared(object.Digest([]byte(s.Fields), entry.FieldsV1.GetRawBytes()))
		}
	}
	if IsAwaited(s.Kind) {
		s.readStatus(obj)
	}
	switch s.Kind {
	case "StatefulSet":
		s.readStatefulSet(obj)
	case "Node":
		s.readNode(obj)
	case "Service":
		s.ServiceType = object.StringAt(obj.Object, "spec", "type")
	case "PersistentVolumeClaim":
		s.unplacedClass = unplacedClass(obj)
	case "StorageClass":
		s.bindsLate = object.StringAt(obj.Object, "volumeBindingMode") == "WaitForFirstConsumer"
	case "Pod":
		s.Pod = summarizePod(obj)
		s.Finished, s.Failure = s.Pod.Finished, s.Pod.failure
	}
	if s.Kind == "Job" || IsAwaited(s.Kind) {
		s.readConditions(obj)
	}
	return s
}

// shared keeps one copy of a text that many objects have.
func shared(text string) string { return unique.Make(text).Value() }

func (s *Summary) readStatus(obj *unstructured.Unstructured) {
	result, err := status.Compute(obj)
	if err != nil {
		s.Ready = false
		return
	}
	s.Ready, s.Progress = result.Status == status.CurrentStatus, result.Message
}

func (s *Summary) readStatefulSet(obj *unstructured.Unstructured) {
	generation, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	s.Observed = generation >= s.Generation
	// kstatus calls one with the OnDelete strategy current whatever its pods do, and ignores minReadySeconds.
	want, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	have, _, _ := unstructured.NestedInt64(obj.Object, "status", "availableReplicas")
	if s.Ready && have < want {
		s.Ready, s.Progress = false, fmt.Sprintf("Ready: %d/%d", have, want)
	}
}

func (s *Summary) readConditions(obj *unstructured.Unstructured) {
	parsed, err := status.GetObjectWithConditions(obj.Object)
	if err != nil {
		return
	}
	for _, c := range parsed.Status.Conditions {
		switch {
		case c.Status != "True":
		case c.Type == "ReplicaFailure":
			s.Problem = c.Message
		case c.Type == "Complete":
			s.Finished = true
		case c.Type == "Failed":
			s.Finished, s.Failure = true, c.Message
		}
	}
}

func (s *Summary) String() string { return fmt.Sprintf("%s/%s", s.Kind, s.Name) }

// Intact reports whether the object is there, and as dodo left it.
func (s *Summary) Intact(recorded store.Object) bool {
	return s != nil && s.DeletionTimestamp == nil && s.Hash == recorded.Hash && s.Fields == recorded.Fields
}

// manualManagers are the tools with which people edit a cluster. Any other
// manager is taken for a controller, because a fight with one never ends.
var manualManagers = regexp.MustCompile(`(?i)^(kubectl|helm$|k9s|oc$|(free|open)?lens|headlamp|rancher|dashboard|` +
	`mozilla|node-fetch|curl|openapi-generator|python|go-http-client|unknown$)`)

// IsOwnEntry reports whether dodo has applied the fields of an entry.
func IsOwnEntry(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// IsManualEntry reports whether a person has set the fields of an entry.
// It leaves out kubectl rollout restart, as undoing that restarts again.
func IsManualEntry(entry metav1.ManagedFieldsEntry) bool {
	return manualManagers.MatchString(entry.Manager) && entry.Manager != "kubectl-rollout" &&
		entry.Subresource != "status"
}
