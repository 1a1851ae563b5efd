package volume

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/remotecommand"

	"dodo/deploy/kube"
	"dodo/deploy/volume/rsync"
)

// syncLife is that of a mover for rsync. A first copy over a home's uplink may take days.
const syncLife = 30 * 24 * time.Hour

// SyncMemory is its limit, which holds rsync's list of some two million files.
var SyncMemory = resource.MustParse("256Mi")

// runRsync makes a mover's pod one for rsync, on the node of another app's mover if near names one.
func runRsync(pod *corev1.Pod, image, near string) {
	container := &pod.Spec.Containers[0]
	container.Image, container.Command = image, []string{"sleep", fmt.Sprint(int64(syncLife.Seconds()))}
	container.Resources.Limits[corev1.ResourceMemory] = SyncMemory
	pod.Spec.ActiveDeadlineSeconds = new(int64(syncLife.Seconds()))
	if near == "" {
		return
	}
	other := &metav1.LabelSelector{MatchLabels: map[string]string{kube.AppLabel: moverLabel(near)}}
	beside := corev1.PodAffinityTerm{LabelSelector: other, TopologyKey: corev1.LabelHostname}
	pod.Spec.Affinity.PodAffinity = &corev1.PodAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 100, PodAffinityTerm: beside},
		},
	}
}

// Shell runs scripts in a claim's volume.
func (m *Mover) Shell(claim string) rsync.Shell {
	return func(ctx context.Context, script string, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
		args = append([]string{"sh", "-c", "cd " + Root + claim + " || exit\n" + script, "sh"}, args...)
		streams := remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr}
		return m.conn.Exec(ctx, m.ns, m.pods[claim], moverContainer, args, streams)
	}
}

// IsMover reports whether a pod with an app's label is a mover's.
func IsMover(appLabel string) bool { return strings.HasSuffix(appLabel, moverLabel("")) }
