package tenancy

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/store"
	"dodo/store/util/errs"
)

var (
	// defaultQuota holds the whole catalogue at once.
	defaultQuota = store.Quota{
		CPU: "4", Memory: "16Gi", Storage: "200Gi", Pods: "50", Disk: "512Mi",
		Images: "10Gi", BuildMemory: "4Gi", BuildDisk: "20Gi", BuildTime: "30m",
	}
	// These are the requests of a container that states none.
	defaultCPURequest    = resource.MustParse("5m")
	defaultMemoryRequest = resource.MustParse("16Mi")
)

// maxBuildTime leaves a job the rest of its day.
const maxBuildTime = 12 * time.Hour

// QuotaOf fills in the defaults, and checks the rest.
func QuotaOf(q store.Quota) (store.Quota, error) {
	q = q.Or(defaultQuota)
	if limit, err := time.ParseDuration(q.BuildTime); err != nil || limit < time.Second || limit > maxBuildTime {
		return q, errs.Invalid.Errorf("%q is not a time for a build", q.BuildTime).
			Hint("write it like 45m, up to %.0fh", maxBuildTime.Hours())
	}
	for _, field := range []struct{ name, amount, example string }{
		{"cpu", q.CPU, "2 or 500m"}, {"memory", q.Memory, "8Gi"}, {"storage", q.Storage, "100Gi"},
		{"pods", q.Pods, "30"}, {"disk", q.Disk, "1Gi"}, {"images", q.Images, "20Gi"},
		{"memory", q.BuildMemory, "4Gi"}, {"disk", q.BuildDisk, "20Gi"},
	} {
		amount, err := resource.ParseQuantity(field.amount)
		// Of these, only CPU comes in thousandths; 512m of memory is a slip for 512Mi.
		if err != nil || amount.Sign() < 0 || field.name != "cpu" && amount.MilliValue()%1000 != 0 {
			return q, errs.Invalid.Errorf("%q is not an amount of %s", field.amount, field.name).
				Hint("write it like %s", field.example)
		}
	}
	return q, nil
}

// Bytes reads an amount that QuotaOf has checked.
func Bytes(amount string) int64 {
	quantity := resource.MustParse(amount)
	return quantity.Value()
}

func resourceQuota(ns kube.Namespace, quota store.Quota) *coreac.ResourceQuotaApplyConfiguration {
	hard := corev1.ResourceList{
		corev1.ResourceRequestsCPU:     resource.MustParse(quota.CPU),
		corev1.ResourceLimitsMemory:    resource.MustParse(quota.Memory),
		corev1.ResourceRequestsStorage: resource.MustParse(quota.Storage),
		corev1.ResourcePods:            resource.MustParse(quota.Pods),
	}
	return coreac.ResourceQuota(isolationName, ns.Name()).WithSpec(coreac.ResourceQuotaSpec().WithHard(hard))
}

func limitRange(ns kube.Namespace) *coreac.LimitRangeApplyConfiguration {
	limits := corev1.ResourceList{corev1.ResourceMemory: apply.DefaultMemoryLimit}
	requests := corev1.ResourceList{corev1.ResourceCPU: defaultCPURequest, corev1.ResourceMemory: defaultMemoryRequest}
	item := coreac.LimitRangeItem().WithType(corev1.LimitTypeContainer).WithDefault(limits).WithDefaultRequest(requests)
	return coreac.LimitRange(isolationName, ns.Name()).WithSpec(coreac.LimitRangeSpec().WithLimits(item))
}
