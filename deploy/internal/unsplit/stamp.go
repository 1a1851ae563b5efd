package unsplit

import (
	"cmp"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// label is the value of envLabel. No environment can be named infra.
func (s Space) label() string { return cmp.Or(s.Env, "infra") }

// podTemplates says where each kind keeps the template of its pods.
var podTemplates = map[string][]string{
	"Pod":                   {},
	"Deployment":            {"spec", "template"},
	"StatefulSet":           {"spec", "template"},
	"DaemonSet":             {"spec", "template"},
	"ReplicaSet":            {"spec", "template"},
	"ReplicationController": {"spec", "template"},
	"Job":                   {"spec", "template"},
	"CronJob":               {"spec", "jobTemplate", "spec", "template"},
}

// stamp returns obj as it is sent: in its namespace, with dodo's labels on it
// and on what it makes, and with a hash of it all.
func (a applier) stamp(obj *unstructured.Unstructured, mapping *meta.RESTMapping) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	obj.SetNamespace(a.space.place(obj.GetNamespace(), mapping))
	delete(obj.Object, "status")
	unstructured.RemoveNestedField(obj.Object, "metadata", "creationTimestamp")

	labelled := []map[string]any{obj.Object}
	if path, ok := podTemplates[obj.GetKind()]; ok {
		labelled = append(labelled, mapAt(obj.Object, path...))
	}
	a.tweak(obj)
	if spec, ok := obj.Object["spec"].(map[string]any); ok && obj.GetKind() == "StatefulSet" {
		labelled = append(labelled, mapsIn(spec["volumeClaimTemplates"])...)
	}
	for _, m := range labelled {
		labels := mapAt(m, "metadata", "labels")
		if labels[envLabel] = a.space.label(); a.app != "" {
			labels[appLabel] = a.app
		}
	}
	// The API server turns stringData into data, which nobody would then own.
	if plain, ok := obj.Object["stringData"].(map[string]any); ok && obj.GetKind() == "Secret" {
		for key, value := range plain {
			if s, ok := value.(string); ok {
				mapAt(obj.Object, "data")[key] = base64.StdEncoding.EncodeToString([]byte(s))
				delete(plain, key)
			}
		}
		if len(plain) == 0 {
			delete(obj.Object, "stringData")
		}
	}
	hash := digest(toJSON(obj.Object))
	mapAt(obj.Object, "metadata", "annotations")[hashAnnotation] = hash
	return obj
}

func (a applier) tweak(obj *unstructured.Unstructured) {
	path, hasPods := podTemplates[obj.GetKind()]
	if !hasPods {
		return
	}
	template := mapAt(obj.Object, path...)
	if a.tweaks.Roll != "" && isRestartable(obj.GetKind()) {
		mapAt(template, "metadata", "annotations")[rollAnnotation] = a.tweaks.Roll
	}
	if a.tweaks.Steady && isRestartable(obj.GetKind()) && !hasRealCheck(mapAt(template, "spec")) {
		// Kubernetes then keeps the old pod until the new one has stayed up.
		spec := mapAt(obj.Object, "spec")
		own, _ := spec["minReadySeconds"].(int64)
		spec["minReadySeconds"] = max(own, int64(steadyAfter.Seconds()))
	}
	if a.tweaks.Issuer.Host != "" {
		leadToIssuer(template, a.tweaks.Issuer)
	}
	if pod := mapAt(template, "spec"); a.space != System {
		for _, container := range containersOf(pod) {
			fitMemoryLimit(container)
		}
	}
	if spec := mapAt(obj.Object, "spec"); spec["persistentVolumeClaimRetentionPolicy"] != nil {
		// Stopping, backing up or removing an app must not delete its volumes.
		spec["persistentVolumeClaimRetentionPolicy"] = map[string]any{"whenDeleted": "Retain", "whenScaled": "Retain"}
	}
	switch kind := obj.GetKind(); {
	case !a.tweaks.Stopped || kind == "Job" || kind == "Pod":
	case kind == "CronJob":
		mapAt(obj.Object, "spec")["suspend"] = true
	case kind == "DaemonSet":
		mapAt(template, "spec", "nodeSelector")["dodo/stopped"] = "true"
	default:
		mapAt(obj.Object, "spec")["replicas"] = int64(0)
	}
}

// hasRealCheck reports whether a pod's readiness says more than that a port is open.
func hasRealCheck(pod map[string]any) bool {
	for _, container := range mapsIn(pod["containers"]) {
		for _, kind := range []string{"startupProbe", "readinessProbe"} {
			if probe, ok := container[kind].(map[string]any); ok && len(probe) > 0 && probe["tcpSocket"] == nil {
				return true
			}
		}
	}
	return false
}

func containersOf(pod map[string]any) []map[string]any {
	return append(mapsIn(pod["containers"]), mapsIn(pod["initContainers"])...)
}

// fitMemoryLimit gives a container that asks for more than the default limit a
// limit of its own. With the default, its pod would be invalid.
func fitMemoryLimit(container map[string]any) {
	asked, _, _ := unstructured.NestedFieldNoCopy(container, "resources", "requests", "memory")
	limit, _, _ := unstructured.NestedFieldNoCopy(container, "resources", "limits", "memory")
	if amount, err := resource.ParseQuantity(fmt.Sprint(asked)); err == nil && limit == nil && amount.Cmp(defaultMemory) > 0 {
		amount.Add(defaultMemory)
		mapAt(container, "resources", "limits")["memory"] = amount.String()
	}
}

// markAsHelms adds what Helm adds to an object between its record and the cluster.
func markAsHelms(obj *unstructured.Unstructured, space Space, release string) *unstructured.Unstructured {
	mapAt(obj.Object, "metadata", "labels")["app.kubernetes.io/managed-by"] = "Helm"
	annotations := mapAt(obj.Object, "metadata", "annotations")
	annotations["meta.helm.sh/release-name"], annotations["meta.helm.sh/release-namespace"] = release, space.Namespace()
	return obj
}

// place returns the namespace of an object that names the given one.
func (s Space) place(namespace string, mapping *meta.RESTMapping) string {
	if mapping.Scope == meta.RESTScopeRoot {
		return ""
	}
	return cmp.Or(namespace, s.Namespace())
}

// mapAt returns the mapping at path, and makes it if there is none.
func mapAt(m map[string]any, path ...string) map[string]any {
	for _, key := range path {
		next, ok := m[key].(map[string]any)
		if !ok {
			next = map[string]any{}
			m[key] = next
		}
		m = next
	}
	return m
}

// mapsIn returns the mappings in a list.
func mapsIn(list any) (maps []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			maps = append(maps, m)
		}
	}
	return maps
}
