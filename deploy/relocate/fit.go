package relocate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/api/resource"

	"dodo/deploy/kube"
	"dodo/deploy/volume"
	"dodo/store/util/text"
)

// Misfits returns all that speaks against moving a namespace from this cluster to another, each with its way out.
func (c *Client) Misfits(ctx context.Context, ns kube.Namespace, to *Client) ([]string, error) {
	claims, err := c.claims(ctx, ns)
	if err != nil {
		return nil, err
	}
	ofClaims, claimsErr := c.claimMisfits(ctx, claims, to)
	ofQuota, quotaErr := c.quotaMisfits(ctx, ns, int64(len(holdingsOf(claims))))
	ofRoom, roomErr := c.roomMisfits(ctx, ns, to)
	return slices.Concat(ofClaims, ofQuota, ofRoom), errors.Join(claimsErr, quotaErr, roomErr)
}

func (c *Client) claimMisfits(
	ctx context.Context, claims []corev1.PersistentVolumeClaim, to *Client,
) (list []string, err error) {
	here, err := c.conn.StorageClasses(ctx)
	if err != nil {
		return nil, err
	}
	there, err := to.conn.StorageClasses(ctx)
	if err != nil {
		return nil, err
	}
	hasDefault := slices.Contains(slices.Collect(maps.Values(there)), true)
	for _, claim := range claims {
		class := *cmp.Or(claim.Spec.StorageClassName, new(""))
		_, isKnown := there[class]
		switch {
		case claim.Labels[kube.AppLabel] == "":
			list = append(list, fmt.Sprintf("the volume %s belongs to no app, so dodo cannot tell who writes to it; "+
				"copy it yourself and delete it", claim.Name))
		case claim.Spec.VolumeMode != nil && *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock:
			list = append(list, fmt.Sprintf("the volume %s is a raw device, and only files are copied; "+
				"remove its app with --purge", claim.Name))
		case here[class] && !hasDefault:
			list = append(list, fmt.Sprintf("%s has no default storage class, which the volumes need; "+
				"install one there, such as longhorn", to.conn.Name()))
		case !here[class] && !isKnown:
			list = append(list, fmt.Sprintf("%s has no storage class %q, which the volume %s has; make one there",
				to.conn.Name(), class, claim.Name))
		}
	}
	return slices.Compact(list), nil
}

// quotaMisfits counts on the same quota at both ends. One that was lowered lets pods run that it would not let start.
func (c *Client) quotaMisfits(ctx context.Context, ns kube.Namespace, movers int64) (list []string, err error) {
	quotas, err := c.conn.Admin.Core.ResourceQuotas(ns.Name()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	ofMovers := corev1.ResourceList{
		corev1.ResourcePods:         *resource.NewQuantity(movers, resource.DecimalSI),
		corev1.ResourceLimitsMemory: *resource.NewQuantity(movers*volume.SyncMemory.Value(), resource.BinarySI),
		corev1.ResourceRequestsCPU:  *resource.NewMilliQuantity(movers, resource.DecimalSI),
	}
	flags := map[corev1.ResourceName]string{
		corev1.ResourcePods: "pods", corev1.ResourceLimitsMemory: "memory", corev1.ResourceRequestsCPU: "cpu",
		corev1.ResourceRequestsStorage: "storage",
	}
	for _, quota := range quotas.Items {
		for _, name := range slices.Sorted(maps.Keys(flags)) {
			need := quota.Status.Used[name]
			need.Add(ofMovers[name])
			if limit, isLimited := quota.Spec.Hard[name]; isLimited && need.Cmp(limit) > 0 {
				list = append(list, fmt.Sprintf("its quota of %s is %s, and its apps with the pods that copy them "+
					"need %s; a server admin can raise it with: ssh dodo env set %s --%[1]s %[3]s",
					flags[name], &limit, &need, ns.Env))
			}
		}
	}
	return list, nil
}

// roomMisfits asks what the scheduler will: whether the other cluster's nodes can give what the pods request.
func (c *Client) roomMisfits(ctx context.Context, ns kube.Namespace, to *Client) (list []string, err error) {
	need, err := c.requests(ctx, "metadata.namespace="+ns.Name())
	if err != nil {
		return nil, err
	}
	taken, err := to.requests(ctx, "spec.nodeName!=,metadata.namespace!="+ns.Name())
	if err != nil {
		return nil, err
	}
	nodes, err := to.conn.Admin.Core.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
		var free resource.Quantity
		for _, node := range nodes.Items {
			if kube.IsNodeReady(node) && !node.Spec.Unschedulable {
				free.Add(node.Status.Allocatable[name])
			}
		}
		if free.Sub(taken[name]); free.Sign() < 0 {
			free = resource.Quantity{}
		}
		if wanted := need[name]; wanted.Cmp(free) > 0 {
			list = append(list, fmt.Sprintf("its pods ask for %s of %s, and the nodes of %s have %s free; "+
				"stop some apps, or add a node", spell(name, wanted), name, to.conn.Name(), spell(name, free)))
		}
	}
	return list, nil
}

func spell(name corev1.ResourceName, amount resource.Quantity) string {
	if name == corev1.ResourceMemory {
		return text.Bytes(amount.Value())
	}
	return amount.String()
}

// requests sums up those of the pods that some fields select, and counts these.
func (c *Client) requests(ctx context.Context, fields string) (corev1.ResourceList, error) {
	unfinished := metav1.ListOptions{FieldSelector: fields + ",status.phase!=Succeeded,status.phase!=Failed"}
	pods, err := c.conn.Admin.Core.Pods(corev1.NamespaceAll).List(ctx, unfinished)
	if err != nil {
		return nil, err
	}
	sums := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(int64(len(pods.Items)), resource.DecimalSI)}
	for _, pod := range pods.Items {
		for _, container := range pod.Spec.Containers {
			for name, amount := range container.Resources.Requests {
				amount.Add(sums[name])
				sums[name] = amount
			}
		}
	}
	return sums, nil
}
