package tenancy

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/store"
)

// PrepareBuilds gives an environment the namespace of its builders. They need more than `baseline` allows, so the
// tenant has no rights there. Their network is as closed as the tenant's own, and they reach neither it nor one
// another.
func (c *Client) PrepareBuilds(ctx context.Context, env kube.Namespace, progress kube.Progress) error {
	ns := env.ForBuilds()
	if err := c.ClaimNamespace(ctx, ns, nil, progress); err != nil {
		return err
	}
	nodes, err := c.conn.NodeAddresses(ctx)
	if err != nil {
		return err
	}
	namespace := coreac.Namespace(ns.Name()).
		WithLabels(map[string]string{kube.IDLabel: ns.ID, podSecurityLabel: "privileged"})
	policy := networkPolicy(ns, c.surroundings(nodes))
	// The first rule of each way is for the pods of the namespace itself.
	policy.Spec.Ingress, policy.Spec.Egress = nil, policy.Spec.Egress[1:]
	// Kubernetes makes it a moment later, and refuses pods until then.
	account := coreac.ServiceAccount("default", ns.Name())
	_, err = apply.Own(c.conn, ns, "", namespace, policy, account).Apply(ctx, nil)
	return err
}

// Room is what an environment's apps leave of its quota, in bytes and pods.
type Room struct{ Memory, Storage, Pods int64 }

// Room asks the cluster what is left.
func (c *Client) Room(ctx context.Context, ns kube.Namespace, quota store.Quota) (Room, error) {
	live, err := c.conn.Admin.Core.ResourceQuotas(ns.Name()).Get(ctx, isolationName, metav1.GetOptions{})
	if err != nil {
		return Room{}, err
	}
	left := func(whole string, name corev1.ResourceName) int64 {
		used := live.Status.Used[name]
		return max(Bytes(whole)-used.Value(), 0)
	}
	return Room{
		Memory:  left(quota.Memory, corev1.ResourceLimitsMemory),
		Storage: left(quota.Storage, corev1.ResourceRequestsStorage),
		Pods:    left(quota.Pods, corev1.ResourcePods),
	}, nil
}
