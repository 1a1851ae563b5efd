package oneoff

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// ErrNoWorkload means that a release has no pod to copy.
var ErrNoWorkload error = errs.Conflict.Errorf("it has no Deployment or StatefulSet to make a pod from")

// mainWorkload returns that of a process, or else the one with the shortest name, which is a chart's main one.
func mainWorkload(req Request) (*appsv1.StatefulSet, error) {
	var chosen *unstructured.Unstructured
	for _, obj := range req.Release.Objects {
		process := object.StringAt(obj.Object, "spec", "template", "metadata", "labels", kube.ProcessLabel)
		isWorkload := obj.GetKind() == "Deployment" || obj.GetKind() == "StatefulSet"
		if !isWorkload || obj.Hook || req.Process != "" && req.Process != cmp.Or(process, "web") {
			continue
		}
		if chosen == nil || len(obj.GetName()) < len(chosen.GetName()) {
			chosen = obj.Unstructured
		}
	}
	if chosen == nil {
		return nil, ErrNoWorkload
	}
	// All that is read of it stands at the same place in a Deployment.
	return object.As[appsv1.StatefulSet](chosen.Object)
}

// podFor is copyPod with another command, and without what makes it a server.
func podFor(req Request, command []string) (*corev1.Pod, error) {
	pod, err := copyPod(req)
	if err != nil {
		return nil, err
	}
	main := &pod.Spec.Containers[0]
	main.Command, main.Args, main.Ports, main.Lifecycle = nil, nil, nil, nil
	main.StartupProbe, main.ReadinessProbe, main.LivenessProbe = nil, nil, nil
	for _, word := range command {
		main.Command = append(main.Command, strings.ReplaceAll(word, "$", "$$")) // Kubernetes would expand $(NAME)
	}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(2))
	return pod, nil
}

// copyPod copies a workload's pod, with its main container alone, and without the labels that bring it traffic.
func copyPod(req Request) (*corev1.Pod, error) {
	workload, err := mainWorkload(req)
	if err != nil {
		return nil, err
	}
	template := workload.Spec.Template
	if len(template.Spec.Containers) == 0 {
		return nil, ErrNoWorkload
	}
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: req.name()},
		Spec:       template.Spec,
	}
	for key, value := range template.Labels {
		if key == kube.VolumesLabel || strings.HasPrefix(key, kube.SharesLabel) {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
		}
	}
	main := takeMain(&pod.Spec, template.Labels[kube.ProcessLabel])
	pod.Spec.Containers, pod.Spec.RestartPolicy = []corev1.Container{main}, corev1.RestartPolicyNever
	pod.Spec.ActiveDeadlineSeconds = new(int64(maxLife.Seconds()))
	for _, claim := range workload.Spec.VolumeClaimTemplates {
		first := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + workload.Name + "-0"}
		pod.Spec.Volumes = append(pod.Spec.Volumes,
			corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: first}})
	}
	return pod, nil
}

// takeMain returns a pod's main container. That of a compose service does not wait for others, as they may be stopped.
func takeMain(pod *corev1.PodSpec, process string) corev1.Container {
	main := pod.Containers[0]
	// A service that runs to an end does so before its pod's containers.
	if last := len(pod.InitContainers) - 1; last >= 0 && pod.InitContainers[last].Name == text.Label(process) {
		main, pod.InitContainers = pod.InitContainers[last], pod.InitContainers[:last]
	}
	for i, c := range pod.InitContainers {
		pod.InitContainers[i].Env = slices.DeleteFunc(c.Env,
			func(v corev1.EnvVar) bool { return v.Name == kube.AwaitVariable })
	}
	return main
}
