package volume

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/manifest"
	"dodo/deploy/object"
)

// A claim may get its volume on the node of the first pod that mounts it, which in a restore is the mover.
// So the movers mount the claims as the app's own pods do, and go where those may go.

// placement is claims that must share a node, and the pods that mount them.
type placement struct {
	claims []string
	pods   []*corev1.PodSpec
	// node is set if a pod has them there now.
	node string
}

// place groups claims by the pods of a release. One that no pod mounts stands alone. So do those of a group whose
// volumes all exist, as they must be read even if the app can no longer run where they are.
func place(m *manifest.Manifest, claims, unbound []string) (placed []placement) {
	var groups []placement
	for _, claim := range claims {
		groups = append(groups, placement{claims: []string{claim}})
	}
	for _, obj := range m.All() {
		for _, user := range usersIn(obj) {
			groups = merge(groups, user)
		}
	}
	for _, group := range groups {
		if slices.ContainsFunc(group.claims, func(claim string) bool { return slices.Contains(unbound, claim) }) {
			placed = append(placed, group)
			continue
		}
		tolerant := &corev1.PodSpec{}
		for _, pod := range group.pods {
			tolerant.Tolerations = append(tolerant.Tolerations, pod.Tolerations...)
		}
		for _, claim := range group.claims {
			placed = append(placed, placement{claims: []string{claim}, pods: []*corev1.PodSpec{tolerant}})
		}
	}
	return placed
}

// usersIn returns each kind of pod that an object makes, with its claims. Each replica of a StatefulSet has its own.
func usersIn(obj *unstructured.Unstructured) (users []placement) {
	path, hasPods := object.PodTemplatePath(obj.GetKind())
	if !hasPods {
		return nil
	}
	pod, err := object.As[corev1.PodSpec](object.MapAt(object.MapAt(obj.DeepCopy().Object, path...), "spec"))
	if err != nil {
		return nil // the API server will refuse it
	}
	var shared []string
	for _, v := range pod.Volumes {
		if v.PersistentVolumeClaim != nil {
			shared = append(shared, v.PersistentVolumeClaim.ClaimName)
		}
	}
	for ordinal := range manifest.Replicas(obj) {
		claims, own := slices.Clone(shared), pod.DeepCopy()
		for _, template := range object.ClaimTemplates(obj) {
			name := object.StringAt(template, "metadata", "name")
			source := &corev1.PersistentVolumeClaimVolumeSource{
				ClaimName: fmt.Sprintf("%s-%s-%d", name, obj.GetName(), ordinal),
			}
			claims = append(claims, source.ClaimName)
			own.Volumes = append(own.Volumes, corev1.Volume{
				Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source},
			})
		}
		users = append(users, placement{claims: claims, pods: []*corev1.PodSpec{own}})
	}
	return users
}

// PodsOf returns the kinds of pod of a release that have a claim.
func PodsOf(m *manifest.Manifest, claim string) (pods []*corev1.PodSpec) {
	for _, obj := range m.All() {
		for _, user := range usersIn(obj) {
			if slices.Contains(user.claims, claim) {
				pods = append(pods, user.pods...)
			}
		}
	}
	return pods
}

// merge makes one group of all that hold a claim of the user.
func merge(groups []placement, user placement) (merged []placement) {
	isUsed := func(claim string) bool { return slices.Contains(user.claims, claim) }
	joined := placement{pods: user.pods}
	for _, group := range groups {
		if slices.ContainsFunc(group.claims, isUsed) {
			joined.claims = append(joined.claims, group.claims...)
			joined.pods = slices.Concat(group.pods, joined.pods)
		} else {
			merged = append(merged, group)
		}
	}
	if len(joined.claims) == 0 {
		return groups
	}
	return append(merged, joined)
}
