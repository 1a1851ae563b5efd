package volume

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"dodo/deploy/kube"
	"dodo/store"
)

// Meter is a pod that is not started yet, with the volumes that it has below Root.
type Meter struct {
	Pod     *corev1.Pod
	Volumes []store.VolumeUsage
}

// Meters returns pods that together mount all of an environment's volumes which can be mounted twice.
func (c *Client) Meters(ctx context.Context, ns kube.Namespace) (meters []Meter, err error) {
	live, err := c.locate(ctx, ns, "")
	if err != nil {
		return nil, err
	}
	anywhere := &corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	var groups []placement
	for _, name := range slices.Sorted(maps.Keys(live.claims)) {
		claim := live.claims[name]
		if claim.Status.Phase == corev1.ClaimBound && claim.DeletionTimestamp == nil && !IsExclusive(claim) {
			groups = append(groups, placement{claims: []string{name}})
		}
	}
	for _, group := range live.byNode(groups) {
		group.pods = []*corev1.PodSpec{anywhere}
		meter := Meter{Pod: moverPod("", "", group)}
		for _, name := range group.claims {
			app := live.claims[name].Labels[kube.AppLabel]
			size := live.sizeOf([]string{name})
			meter.Volumes = append(meter.Volumes, store.VolumeUsage{App: app, Name: name, Size: size})
		}
		meters = append(meters, meter)
	}
	return meters, nil
}
