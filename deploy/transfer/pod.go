package transfer

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
	"dodo/deploy/volume"
	"dodo/deploy/workload"
	"dodo/store/util/text"
)

const filesContainer = "files"

// appUser is a container that mounts the volume, and whom it runs as.
type appUser struct {
	pod       *corev1.PodSpec
	container corev1.Container
	// id is UID:GID. It is empty if only the container's image can tell.
	id     string
	groups []string
	// inFolder means that it mounts only a part of the volume.
	inFolder bool
}

// defaultUser is for a volume that no pod mounts. It is the first user of a usual machine, and of most images.
const defaultUser = "1000:1000"

// findUser returns the one who can work with all of a volume's files.
func (c *Client) findUser(ctx context.Context, v Volume) (appUser, error) {
	user, err := c.firstUser(ctx, v)
	if isParted(volume.PodsOf(v.Release, v.Claim), v.Claim) {
		user.id = "0:0"
	}
	return user, err
}

// isParted reports whether services that may be different users have folders of their own in a volume.
func isParted(pods []*corev1.PodSpec, claim string) bool {
	users, hasFolders := map[string]bool{}, false
	for _, pod := range pods {
		if user, found := userIn(pod, claim); found {
			users[cmp.Or(user.id, user.container.Image)], hasFolders = true, hasFolders || user.inFolder
		}
	}
	return hasFolders && len(users) > 1
}

// firstUser looks first at the pods that mount a volume now, which may be other apps', and then at its release.
func (c *Client) firstUser(ctx context.Context, v Volume) (appUser, error) {
	ns := v.Release.Namespace
	live, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	if err != nil {
		return appUser{}, err
	}
	for _, pod := range live.Items {
		user, found := userIn(&pod.Spec, v.Claim)
		// dodo's own pods have a dot in their app's name.
		if !found || pod.DeletionTimestamp != nil || strings.Contains(pod.Labels[kube.AppLabel], ".") {
			continue
		}
		if user.id == "" {
			user.id = c.askUser(ctx, ns, pod.Name, user.container.Name)
		}
		return user, nil
	}
	for _, pod := range volume.PodsOf(v.Release, v.Claim) {
		if user, found := userIn(pod, v.Claim); found {
			return user, nil
		}
	}
	return appUser{pod: new(corev1.PodSpec), id: defaultUser}, nil
}

// userIn finds the first of its own containers that mounts a claim.
func userIn(pod *corev1.PodSpec, claim string) (user appUser, found bool) {
	i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
	if i < 0 {
		return user, false
	}
	for _, c := range slices.Backward(slices.Concat(pod.Containers, pod.InitContainers)) {
		at := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == pod.Volumes[i].Name })
		if at >= 0 && !strings.HasPrefix(c.Name, kube.OwnPrefix) {
			user, found = appUser{pod: pod, container: c, inFolder: c.VolumeMounts[at].SubPath != ""}, true
		}
	}
	if !found {
		return user, false
	}
	own, shared := cmp.Or(user.container.SecurityContext, new(corev1.SecurityContext)), cmp.Or(pod.SecurityContext,
		new(corev1.PodSecurityContext))
	if uid := cmp.Or(own.RunAsUser, shared.RunAsUser); uid != nil {
		user.id = fmt.Sprint(*uid, ":", *cmp.Or(own.RunAsGroup, shared.RunAsGroup, shared.FSGroup, uid))
	}
	for _, group := range shared.SupplementalGroups {
		user.groups = append(user.groups, fmt.Sprint(group))
	}
	if shared.FSGroup != nil {
		user.groups = append(user.groups, fmt.Sprint(*shared.FSGroup))
	}
	return user, true
}

var printedID = regexp.MustCompile(`^uid=(\d{1,10})\S* gid=(\d{1,10})`)

// askUser is quicker than starting the image. It returns nothing for one that has no id program.
func (c *Client) askUser(ctx context.Context, ns kube.Namespace, pod, container string) string {
	var printed text.Head
	_ = c.conn.BestEffort(ctx, func(ctx context.Context) error { // the image is asked instead
		_, _ = c.workloads.ExecIn(ctx, ns, pod, container, workload.Command{Args: []string{"id"}, Stdout: &printed})
		return nil
	})
	if m := printedID.FindSubmatch(printed); m != nil {
		return string(m[1]) + ":" + string(m[2])
	}
	return ""
}

func podFor(v Volume, user appUser) *corev1.Pod {
	resources := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1m"),
			corev1.ResourceMemory: resource.MustParse("8Mi")},
		Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
	}
	scratch := corev1.VolumeMount{Name: "scratch", MountPath: "/.dodo"}
	// It starts as root, to become whichever user turns out to be the app's.
	security := &corev1.SecurityContext{
		RunAsUser: new(int64(0)), AllowPrivilegeEscalation: new(false),
		Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"NET_RAW", "MKNOD"}},
	}
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		// A volume may be mounted on one node only.
		NodeName: user.pod.NodeName, NodeSelector: user.pod.NodeSelector, Tolerations: user.pod.Tolerations,
		Volumes: []corev1.Volume{
			{Name: scratch.Name, VolumeSource: corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}},
			{Name: "volume", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.Claim},
			}},
		},
		Containers: []corev1.Container{{
			Name: filesContainer, Image: v.Image, Command: []string{"sleep", "86400"}, SecurityContext: security,
			VolumeMounts: []corev1.VolumeMount{scratch, {Name: "volume", MountPath: Root}}, Resources: resources,
		}},
	}}
	if affinity := user.pod.Affinity; affinity != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	if user.id == "" {
		pod.Spec.ImagePullSecrets = user.pod.ImagePullSecrets
		pod.Spec.InitContainers = []corev1.Container{
			{Name: "copy", Image: kube.StaticHelperImage, Command: []string{"cp", "/bin/busybox", "/.dodo/busybox"}},
			{Name: "user", Image: user.container.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{
				"/.dodo/busybox", "sh", "-c", `echo "$$(/.dodo/busybox id -u):$$(/.dodo/busybox id -g)" >/.dodo/user`,
			}},
		}
		for i := range pod.Spec.InitContainers {
			pod.Spec.InitContainers[i].VolumeMounts = []corev1.VolumeMount{scratch}
			pod.Spec.InitContainers[i].Resources = resources
		}
	}
	return pod
}
