package oneoff

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/manifest"
)

// reference is the name of an object, where a pod has it.
type reference struct {
	kind string
	name *string
}

// copySettings has a pod use copies of the release's Secrets and ConfigMaps, and returns those. The pods that run must
// not see the new values yet.
func copySettings(req Request, pod *corev1.PodSpec) (copies []*unstructured.Unstructured) {
	copied := map[int]string{}
	for _, ref := range referencesOf(pod) {
		i := slices.IndexFunc(req.Release.Objects, func(obj manifest.Object) bool {
			return obj.GetKind() == ref.kind && obj.GetName() == *ref.name
		})
		if i < 0 {
			continue
		}
		if copied[i] == "" {
			copied[i] = fmt.Sprintf("%s.%d", req.name(), len(copies))
			obj := req.Release.Objects[i].DeepCopy()
			obj.SetName(copied[i])
			obj.SetLabels(nil)
			copies = append(copies, obj)
		}
		*ref.name = copied[i]
	}
	return copies
}

func referencesOf(pod *corev1.PodSpec) (all []reference) {
	for i := range pod.ImagePullSecrets {
		all = append(all, reference{"Secret", &pod.ImagePullSecrets[i].Name})
	}
	for _, v := range pod.Volumes {
		all = append(all, referencesOfVolume(v)...)
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				all = append(all, reference{"Secret", &from.SecretRef.Name})
			} else if from.ConfigMapRef != nil {
				all = append(all, reference{"ConfigMap", &from.ConfigMapRef.Name})
			}
		}
		for _, v := range container.Env {
			switch from := v.ValueFrom; {
			case from != nil && from.SecretKeyRef != nil:
				all = append(all, reference{"Secret", &from.SecretKeyRef.Name})
			case from != nil && from.ConfigMapKeyRef != nil:
				all = append(all, reference{"ConfigMap", &from.ConfigMapKeyRef.Name})
			}
		}
	}
	return all
}

func referencesOfVolume(v corev1.Volume) (all []reference) {
	switch {
	case v.Secret != nil:
		return []reference{{"Secret", &v.Secret.SecretName}}
	case v.ConfigMap != nil:
		return []reference{{"ConfigMap", &v.ConfigMap.Name}}
	case v.Projected == nil:
		return nil
	}
	for _, from := range v.Projected.Sources {
		if from.Secret != nil {
			all = append(all, reference{"Secret", &from.Secret.Name})
		} else if from.ConfigMap != nil {
			all = append(all, reference{"ConfigMap", &from.ConfigMap.Name})
		}
	}
	return all
}
