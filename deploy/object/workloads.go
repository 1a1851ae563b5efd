package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var podTemplatePaths = map[string][]string{
	"Pod":                   {},
	"Deployment":            {"spec", "template"},
	"StatefulSet":           {"spec", "template"},
	"DaemonSet":             {"spec", "template"},
	"ReplicaSet":            {"spec", "template"},
	"ReplicationController": {"spec", "template"},
	"Job":                   {"spec", "template"},
	"CronJob":               {"spec", "jobTemplate", "spec", "template"},
}

// PodTemplatePath says where a kind keeps the template of its pods. A Pod is its own template.
func PodTemplatePath(kind string) (path []string, hasPods bool) {
	path, hasPods = podTemplatePaths[kind]
	return path, hasPods
}

// IsRestartable reports whether a kind replaces its pods when their template changes.
func IsRestartable(kind string) bool {
	return kind == "Deployment" || kind == "StatefulSet" || kind == "DaemonSet"
}

// Containers returns those of a pod's spec, init containers last.
func Containers(pod map[string]any) []map[string]any {
	return append(MapsIn(pod["containers"]), MapsIn(pod["initContainers"])...)
}

// HasRealCheck reports whether a pod's readiness says more than that a port is open.
func HasRealCheck(pod map[string]any) bool {
	for _, container := range MapsIn(pod["containers"]) {
		for _, kind := range []string{"startupProbe", "readinessProbe"} {
			if probe, ok := container[kind].(map[string]any); ok && len(probe) > 0 && probe["tcpSocket"] == nil {
				return true
			}
		}
	}
	return false
}

// HoldsClaims reports whether an object is a PersistentVolumeClaim, or has templates of them.
func HoldsClaims(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == "PersistentVolumeClaim" || obj.GetKind() == "StatefulSet"
}

// ClaimTemplates returns a StatefulSet's volumeClaimTemplates.
func ClaimTemplates(obj *unstructured.Unstructured) []map[string]any {
	templates, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "volumeClaimTemplates")
	return MapsIn(templates)
}

// ClaimSize returns the bytes that a claim, or a template of one, asks for.
func ClaimSize(claim map[string]any) float64 {
	return AmountAt(claim, "spec", "resources", "requests", "storage")
}
