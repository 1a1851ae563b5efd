package volume

import (
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
)

const (
	moverContainer = "mover"
	// Root has a folder for each claim, in a mover's pod.
	Root = "/volumes/"
)

// moverPod runs as root, to read and restore any owner's files.
func moverPod(name, app string, p placement) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever,
			AutomountServiceAccountToken:  new(false),
			TerminationGracePeriodSeconds: new(int64(0)),
			ActiveDeadlineSeconds:         new(int64((24 * time.Hour).Seconds())),
			NodeName:                      p.node,
			NodeSelector:                  map[string]string{},
			Affinity:                      &corev1.Affinity{},
		},
	}
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("1m"),
			corev1.ResourceMemory: resource.MustParse("8Mi"),
		},
		Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("128Mi")},
	}
	container := corev1.Container{
		Name: moverContainer, Image: kube.HelperImage, Command: []string{"sleep", "86400"}, Resources: resources,
	}
	for i, claim := range p.claims {
		name := fmt.Sprint("volume-", i)
		source := corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: Root + claim})
	}
	pod.Spec.Containers = []corev1.Container{container}
	for _, user := range p.pods {
		follow(&pod.Spec, user, app)
	}
	return pod
}

// follow gives a mover the rules by which one of the app's pods chooses its node.
func follow(mover, user *corev1.PodSpec, app string) {
	maps.Copy(mover.NodeSelector, user.NodeSelector)
	mover.Tolerations = append(mover.Tolerations, user.Tolerations...)
	if user.Affinity == nil {
		return
	}
	if user.Affinity.NodeAffinity != nil {
		mover.Affinity.NodeAffinity = user.Affinity.NodeAffinity
	}
	// Replicas that keep apart need their volumes apart.
	if user.Affinity.PodAntiAffinity != nil {
		others := &metav1.LabelSelector{MatchLabels: map[string]string{kube.AppLabel: moverLabel(app)}}
		apart := corev1.PodAffinityTerm{LabelSelector: others, TopologyKey: corev1.LabelHostname}
		mover.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 100, PodAffinityTerm: apart},
			},
		}
	}
}
