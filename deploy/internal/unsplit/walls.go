package unsplit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	rbacac "k8s.io/client-go/applyconfigurations/rbac/v1"

	"dodo/store"
)

const wallsName = ownPrefix + "walls"

var (
	// defaultQuota holds the whole catalogue at once.
	defaultQuota = store.Quota{CPU: "4", Memory: "16Gi", Storage: "200Gi", Pods: "50", Disk: "512Mi"}
	// defaultMemory is the limit of a container that states none. There is none
	// on CPU, where requests already share it out fairly.
	defaultMemory = resource.MustParse("1Gi")
	// defaultCPU is the request of a container that states none.
	defaultCPU = resource.MustParse("5m")
)

// QuotaOf fills in the defaults, and checks the rest.
func QuotaOf(q store.Quota) (store.Quota, error) {
	q = store.Quota{
		CPU: cmp.Or(q.CPU, defaultQuota.CPU), Memory: cmp.Or(q.Memory, defaultQuota.Memory),
		Storage: cmp.Or(q.Storage, defaultQuota.Storage), Pods: cmp.Or(q.Pods, defaultQuota.Pods),
		Disk: cmp.Or(q.Disk, defaultQuota.Disk),
	}
	for _, field := range [][3]string{
		{"cpu", q.CPU, "2 or 500m"}, {"memory", q.Memory, "8Gi"}, {"storage", q.Storage, "100Gi"},
		{"pods", q.Pods, "30"}, {"disk", q.Disk, "1Gi"},
	} {
		amount, err := resource.ParseQuantity(field[1])
		// Of these, only CPU comes in thousandths; 512m of memory is a slip for 512Mi.
		if err != nil || amount.Sign() < 0 || field[0] != "cpu" && amount.MilliValue()%1000 != 0 {
			return q, fmt.Errorf("%q is not an amount of %s; write it like %s", field[1], field[0], field[2])
		}
	}
	return q, nil
}

// Bytes reads an amount that QuotaOf has checked.
func Bytes(amount string) int64 {
	quantity := resource.MustParse(amount)
	return quantity.Value()
}

// Walls say what an environment may have.
type Walls struct {
	Domains []string
	Portal  string
	// ForeignHosts lie within Domains, and belong to other environments.
	ForeignHosts []string
	Quota        store.Quota
}

// Walls are the objects that make a space and keep it apart from the others.
func (c *Cluster) Walls(ctx context.Context, space Space, w Walls) (Set, error) {
	quota, err := QuotaOf(w.Quota)
	if err != nil {
		return Set{}, err
	}
	nodes, err := c.nodeAddresses(ctx)
	if err != nil {
		return Set{}, err
	}
	ns, ingress := space.Namespace(), c.ingress()
	return c.own(space, "", append(c.door().portal(ingress, space, w.Portal),
		// The admission policy reads these.
		coreac.Namespace(ns).WithLabels(map[string]string{idLabel: space.ID, podSecurity: "baseline"}).WithAnnotations(map[string]string{
			"dodo/domains": strings.Join(w.Domains, ","), "dodo/foreign-hosts": strings.Join(w.ForeignHosts, ","), "dodo/ingress-class": ingress.Class,
		}),
		rbacac.RoleBinding(installerRole, ns).
			WithRoleRef(rbacac.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("ClusterRole").WithName(installerRole)).
			WithSubjects(rbacac.Subject().WithAPIGroup("rbac.authorization.k8s.io").WithKind("User").WithName(space.installer())),
		coreac.ResourceQuota(wallsName, ns).WithSpec(coreac.ResourceQuotaSpec().WithHard(corev1.ResourceList{
			corev1.ResourceRequestsCPU: resource.MustParse(quota.CPU), corev1.ResourceLimitsMemory: resource.MustParse(quota.Memory),
			corev1.ResourceRequestsStorage: resource.MustParse(quota.Storage), corev1.ResourcePods: resource.MustParse(quota.Pods),
		})),
		coreac.LimitRange(wallsName, ns).WithSpec(coreac.LimitRangeSpec().WithLimits(coreac.LimitRangeItem().WithType(corev1.LimitTypeContainer).
			WithDefault(corev1.ResourceList{corev1.ResourceMemory: defaultMemory}).
			WithDefaultRequest(corev1.ResourceList{corev1.ResourceCPU: defaultCPU, corev1.ResourceMemory: resource.MustParse("16Mi")}))),
		networkWalls(space, ingress, c.door().Addr, nodes),
	)...), nil
}
