// Package manifest holds the objects of one release, whether a chart has just rendered them or Helm has
// recorded them. It never talks to a cluster.
package manifest

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/compose"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
)

// Manifest is what a release puts in a cluster, before dodo's patches.
type Manifest struct {
	Namespace kube.Namespace
	Objects   []Object
	// Notes say what dodo has done in another way than its source asks, and Services what it has made of those of a
	// compose file. Helm records neither.
	Notes    []string
	Services []compose.Service
	// Allowed is what its environment may have beyond the usual.
	Allowed store.Allowances
}

// Object is one object of a release.
type Object struct {
	*unstructured.Unstructured
	// Hook means that Helm makes it only for a moment of a change.
	Hook bool
	// Template is the path of the one that has made it, if it has just been rendered.
	Template string
}

// Subchart names the one that has made the object, as a path such as redis/common, or nothing.
func (o Object) Subchart() string {
	var names []string
	for rest, found := strings.CutPrefix(o.Template, "charts/"); found; rest, found = strings.CutPrefix(rest,
		"charts/") {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		names = append(names, name)
	}
	return strings.Join(names, "/")
}

// New returns a manifest with no hooks.
func New(ns kube.Namespace, list []*unstructured.Unstructured) *Manifest {
	m := &Manifest{Namespace: ns}
	for _, obj := range list {
		m.Objects = append(m.Objects, Object{Unstructured: obj})
	}
	return m
}

// All lists the objects, hooks included.
func (m *Manifest) All() (list []*unstructured.Unstructured) {
	for _, obj := range m.Objects {
		list = append(list, obj.Unstructured)
	}
	return list
}

// Names lists the objects, as Kind/name.
func (m *Manifest) Names() (names []string) {
	for _, obj := range m.Objects {
		names = append(names, object.Identify(obj.Unstructured).String())
	}
	return names
}

// Claims are the PersistentVolumeClaims that an app's chart makes, by itself or through its StatefulSets.
func (m *Manifest) Claims(app string) []*unstructured.Unstructured {
	var own, ofSets []*unstructured.Unstructured
	for _, obj := range m.Objects {
		switch {
		case obj.GetKind() == "PersistentVolumeClaim" && !obj.Hook:
			own = append(own, MarkForHelm(obj.DeepCopy(), m.Namespace, app))
		case obj.GetKind() == "StatefulSet":
			ofSets = append(ofSets, claimsOfSet(obj.Unstructured)...)
		}
	}
	return append(own, ofSets...)
}

// ForeignClaims are those that its pods mount, and that it does not make.
func (m *Manifest) ForeignClaims() (names []string) {
	for _, obj := range m.Objects {
		path, hasPods := object.PodTemplatePath(obj.GetKind())
		volumes, _, _ := unstructured.NestedFieldNoCopy(obj.Object, slices.Concat(path, []string{"spec", "volumes"})...)
		for _, volume := range object.MapsIn(volumes) {
			if name := object.StringAt(volume, "persistentVolumeClaim", "claimName"); hasPods && name != "" {
				names = append(names, name)
			}
		}
	}
	for _, claim := range m.Claims("") {
		names = slices.DeleteFunc(names, func(name string) bool { return name == claim.GetName() })
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// maxReplicas bounds the work that a tenant's number can cause.
const maxReplicas = 100

// Replicas returns how many of an object's pods have claims of their own: a StatefulSet's, or one for any other kind.
func Replicas(obj *unstructured.Unstructured) int64 {
	replicas, given, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	if !given || obj.GetKind() != "StatefulSet" {
		return 1
	}
	return min(replicas, maxReplicas)
}

func claimsOfSet(set *unstructured.Unstructured) (claims []*unstructured.Unstructured) {
	for ordinal := range Replicas(set) {
		for _, template := range object.ClaimTemplates(set) {
			claim := (&unstructured.Unstructured{Object: template}).DeepCopy()
			claim.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"))
			claim.SetName(fmt.Sprintf("%s-%s-%d", claim.GetName(), set.GetName(), ordinal))
			claims = append(claims, claim)
		}
	}
	return claims
}

// MarkForHelm adds what Helm adds to an object between its record and the cluster.
func MarkForHelm(obj *unstructured.Unstructured, ns kube.Namespace, release string) *unstructured.Unstructured {
	object.MapAt(obj.Object, "metadata", "labels")["app.kubernetes.io/managed-by"] = "Helm"
	annotations := object.MapAt(obj.Object, "metadata", "annotations")
	annotations["meta.helm.sh/release-name"] = release
	annotations["meta.helm.sh/release-namespace"] = ns.Name()
	return obj
}
