package tenancy

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/resource"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// demand is the least that a release takes of a quota while it runs. The amounts
// are floats, as exact sums of a tenant's numbers can take very long.
type demand struct{ milliCPU, memory, storage, pods float64 }

func demandOf(m *manifest.Manifest) (d demand) {
	if m == nil {
		return d
	}
	for _, claim := range m.Claims("") {
		d.storage += object.ClaimSize(claim.Object)
	}
	for _, obj := range m.Objects {
		path, hasPods := object.PodTemplatePath(obj.GetKind())
		// What runs to an end takes its share only for a while.
		if !hasPods || obj.Hook || obj.GetKind() == "Job" || obj.GetKind() == "CronJob" {
			continue
		}
		content, pods := obj.DeepCopy().Object, 1.0
		if replicas, given := object.MapAt(content, "spec")["replicas"].(int64); given {
			pods = float64(replicas)
		}
		d.pods += pods
		pod := object.MapAt(object.MapAt(content, path...), "spec")
		d.milliCPU += pods * math.Round(1000*podAmount(pod, cpuRequest))
		d.memory += pods * podAmount(pod, memoryLimit)
	}
	return d
}

// podAmount counts as Kubernetes does: the containers that run together, or the largest that runs before them.
func podAmount(pod map[string]any, amountOf func(container map[string]any) float64) float64 {
	var together, before float64
	for _, container := range object.MapsIn(pod["initContainers"]) {
		if container["restartPolicy"] == "Always" {
			together += amountOf(container)
		} else {
			before = max(before, together+amountOf(container))
		}
	}
	for _, container := range object.MapsIn(pod["containers"]) {
		together += amountOf(container)
	}
	return max(together, before)
}

// Cost is what a release takes of a quota while it runs.
type Cost struct {
	Pods     int   `json:"pods"`
	MilliCPU int64 `json:"milliCPU"`
	// Memory and Storage are in bytes.
	Memory  int64 `json:"memory"`
	Storage int64 `json:"storage"`
}

// CostOf returns that of a release.
func CostOf(m *manifest.Manifest) Cost {
	d, whole := demandOf(m), func(amount float64) int64 { return int64(min(amount, 1<<62)) }
	return Cost{
		Pods: int(whole(d.pods)), MilliCPU: whole(d.milliCPU), Memory: whole(d.memory), Storage: whole(d.storage),
	}
}

func (c Cost) String() string {
	return fmt.Sprintf("%s, %dm of CPU, %s of memory and %s of volumes", text.Count(c.Pods, "pod"), c.MilliCPU,
		object.FormatBytes(float64(c.Memory)), object.FormatBytes(float64(c.Storage)))
}

func cpuRequest(container map[string]any) float64 {
	for _, side := range []string{"requests", "limits"} {
		if object.MapAt(container, "resources", side)["cpu"] != nil {
			return object.AmountAt(container, "resources", side, "cpu")
		}
	}
	return defaultCPURequest.AsApproximateFloat64()
}

func memoryLimit(container map[string]any) float64 {
	apply.FitMemoryLimit(container)
	if object.MapAt(container, "resources", "limits")["memory"] == nil {
		return apply.DefaultMemoryLimit.AsApproximateFloat64()
	}
	return object.AmountAt(container, "resources", "limits", "memory")
}

// CheckQuota refuses a tenant's release that could not run even as the only app
// of its environment. It may keep what the running one, which may be nil, has.
func CheckQuota(m *manifest.Manifest, given store.Quota, running *manifest.Manifest) error {
	quota, err := QuotaOf(given)
	if err != nil || m.Namespace == kube.System {
		return err
	}
	want, have, cpu := demandOf(m), demandOf(running), resource.MustParse(quota.CPU)
	unstated := object.FormatBytes(apply.DefaultMemoryLimit.AsApproximateFloat64())
	for _, share := range []struct {
		flag, quota         string
		allowed, want, have float64
		needs               string
	}{
		{"pods", quota.Pods, float64(Bytes(quota.Pods)), want.pods, have.pods,
			fmt.Sprintf("%.0f pods", want.pods)},
		{"cpu", quota.CPU, float64(cpu.MilliValue()), want.milliCPU, have.milliCPU,
			fmt.Sprintf("%.0fm of CPU", want.milliCPU)},
		{"memory", quota.Memory, float64(Bytes(quota.Memory)), want.memory, have.memory,
			object.FormatBytes(want.memory) + " of memory (a container with no limit counts as " + unstated + ")"},
		{"storage", quota.Storage, float64(Bytes(quota.Storage)), want.storage, have.storage,
			object.FormatBytes(want.storage) + " of volumes"},
	} {
		if share.want > max(share.allowed, share.have) {
			return errs.Limit.
				Errorf("the app needs %s, and the environment's whole quota is %s", share.needs, share.quota).
				Hint("make the app smaller, or ask a server admin for more: ssh dodo env set %s --%s AMOUNT",
					m.Namespace.Env, share.flag)
		}
	}
	return nil
}
