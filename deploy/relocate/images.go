package relocate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/api/resource"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/text"
)

// pullLabel is apart from every app's, as no app's name has a dot.
func pullLabel(app string) string { return app + ".pull" }

// PullImages has a node fetch the images of a release, so that no download lengthens the pause, and a missing one shows
// before it. None of their programs runs.
func (c *Client) PullImages(ctx context.Context, m *manifest.Manifest, app string, progress kube.Progress) error {
	for _, obj := range m.All() {
		path, _ := object.PodTemplatePath(obj.GetKind())
		if !object.IsRestartable(obj.GetKind()) {
			continue
		}
		user, err := object.As[corev1.PodSpec](object.MapAt(object.MapAt(obj.DeepCopy().Object, path...), "spec"))
		if err != nil {
			return err
		}
		pod := pullingPod(m.Namespace.OwnName(app, "pull "+obj.GetName()), user)
		if err := c.runToEnd(ctx, apply.AsAdmin(c.conn, m.Namespace, pullLabel(app)), pod, progress); err != nil {
			return err
		}
	}
	return nil
}

func pullingPod(name string, user *corev1.PodSpec) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken: new(false), ServiceAccountName: user.ServiceAccountName,
			ImagePullSecrets: user.ImagePullSecrets, NodeSelector: user.NodeSelector, Tolerations: user.Tolerations,
		},
	}
	if user.Affinity != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: user.Affinity.NodeAffinity}
	}
	little := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("16Mi")}
	for i, container := range slices.Concat(user.InitContainers, user.Containers) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{
			Name: fmt.Sprint("image-", i), Image: container.Image, ImagePullPolicy: container.ImagePullPolicy,
			Command: []string{"/dodo/no-such-program"}, Resources: corev1.ResourceRequirements{Limits: little},
		})
	}
	return pod
}

func (c *Client) runToEnd(ctx context.Context, applier apply.Applier, pod *corev1.Pod, progress kube.Progress) error {
	// One from an earlier try may have other images.
	id := store.Object{APIVersion: "v1", Kind: "Pod", Namespace: applier.Namespace.Name(), Name: pod.Name}
	if err := applier.Delete(ctx, id); err != nil {
		return err
	}
	applied, err := applier.Apply(ctx, object.FromConfigs(pod))
	if err != nil {
		return err
	}
	err = c.conn.AwaitPods(ctx, applier.Namespace, applier.App, func(pods []*kube.Summary) (bool, error) {
		i := slices.IndexFunc(pods, func(s *kube.Summary) bool { return s.UID == applied[0].State.UID })
		if i < 0 {
			return false, nil
		}
		isStuck := strings.Contains(pods[i].Pod.State, "Image") || pods[i].Pod.State == corev1.PodReasonUnschedulable
		if isStuck {
			progress(text.Line(pods[i].Pod.Problem), true)
		} else {
			progress("fetching its images", false)
		}
		return pods[i].Finished, nil
	})
	return errors.Join(err, applier.Delete(ctx, id))
}
