package apply

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/workload"
)

const rollAnnotation = "dodo/secrets"

// DefaultMemoryLimit is the limit of a tenant's container that states none. There is none
// on CPU, where requests already share it out fairly.
var DefaultMemoryLimit = resource.MustParse("1Gi")

// hurriedSeconds still shows a program that ends as soon as it has started.
const hurriedSeconds = 2

// patch changes an object that has pods, of which template is the part that describes them.
func (a Applier) patch(obj *unstructured.Unstructured, template map[string]any) {
	kind, spec, pod := obj.GetKind(), object.MapAt(obj.Object, "spec"), object.MapAt(template, "spec")
	if a.Patches.Roll != "" && object.IsRestartable(kind) {
		object.MapAt(template, "metadata", "annotations")[rollAnnotation] = a.Patches.Roll
	}
	if a.Patches.Steady && object.IsRestartable(kind) && !object.HasRealCheck(pod) {
		// Kubernetes then keeps the old pod until the new one has stayed up.
		own, _ := spec["minReadySeconds"].(int64)
		spec["minReadySeconds"] = max(own, int64(workload.SteadyAfter.Seconds()))
	}
	if own, _ := spec["minReadySeconds"].(int64); a.Patches.Hurried && own > hurriedSeconds {
		spec["minReadySeconds"] = int64(hurriedSeconds)
	}
	if a.Patches.Issuer.Host != "" {
		leadToIssuer(template, a.Patches.Issuer)
	}
	if a.Namespace != kube.System {
		for _, container := range object.Containers(pod) {
			FitMemoryLimit(container)
		}
	}
	if a.Patches.Confinement.NoRawSockets {
		dropRawSockets(pod)
	}
	if a.Patches.Confinement.AwaitPolicy {
		awaitPolicy(pod)
	}
	if spec["persistentVolumeClaimRetentionPolicy"] != nil {
		// Stopping, backing up or removing an app must not delete its volumes.
		spec["persistentVolumeClaimRetentionPolicy"] = map[string]any{"whenDeleted": "Retain", "whenScaled": "Retain"}
	}
	switch {
	case !a.Patches.Stopped && !a.Patches.Asleep || kind == "Job" || kind == "Pod":
	case kind == "CronJob" && !a.Patches.Stopped:
	case kind == "CronJob":
		spec["suspend"] = true
	case kind == "DaemonSet":
		object.MapAt(pod, "nodeSelector")["dodo/stopped"] = "true"
	default:
		spec["replicas"] = int64(0)
	}
}

// FitMemoryLimit gives a container that asks for more than the default limit a
// limit of its own. With the default, its pod would be invalid.
func FitMemoryLimit(container map[string]any) (changed bool) {
	asked, _, _ := unstructured.NestedFieldNoCopy(container, "resources", "requests", "memory")
	limit, _, _ := unstructured.NestedFieldNoCopy(container, "resources", "limits", "memory")
	amount, err := resource.ParseQuantity(fmt.Sprint(asked))
	if err != nil || limit != nil || amount.Cmp(DefaultMemoryLimit) <= 0 {
		return false
	}
	amount.Add(DefaultMemoryLimit)
	object.MapAt(container, "resources", "limits")["memory"] = amount.String()
	return true
}
