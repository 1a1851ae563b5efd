package unsplit

import (
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/store"
)

// demand is the least that a release takes of a quota while it runs. The amounts
// are floats, as exact sums of a stranger's numbers can take very long.
type demand struct{ milliCPU, memory, storage, pods float64 }

// amountAt reads a quantity, or returns 0.
func amountAt(m map[string]any, path ...string) float64 {
	value, _, _ := unstructured.NestedFieldNoCopy(m, path...)
	quantity, _ := resource.ParseQuantity(fmt.Sprint(value))
	return quantity.AsApproximateFloat64()
}

func (p *Preview) demand() (d demand) {
	if p == nil {
		return d
	}
	for _, claim := range p.claims("") {
		d.storage += claimSize(claim.Object)
	}
	for _, obj := range p.objects {
		path, hasPods := podTemplates[obj.GetKind()]
		// What runs to an end takes its share only for a while.
		if !hasPods || obj.hook || obj.GetKind() == "Job" || obj.GetKind() == "CronJob" {
			continue
		}
		content, pods := obj.DeepCopy().Object, 1.0
		if replicas, given := mapAt(content, "spec")["replicas"].(int64); given {
			pods = float64(replicas)
		}
		d.pods += pods
		for _, container := range mapsIn(mapAt(mapAt(content, path...), "spec")["containers"]) {
			d.milliCPU += pods * math.Round(1000*cpuRequest(container))
			d.memory += pods * memoryLimit(container)
		}
	}
	return d
}

func cpuRequest(container map[string]any) float64 {
	for _, side := range []string{"requests", "limits"} {
		if mapAt(container, "resources", side)["cpu"] != nil {
			return amountAt(container, "resources", side, "cpu")
		}
	}
	return defaultCPU.AsApproximateFloat64()
}

func memoryLimit(container map[string]any) float64 {
	fitMemoryLimit(container)
	if mapAt(container, "resources", "limits")["memory"] == nil {
		return defaultMemory.AsApproximateFloat64()
	}
	return amountAt(container, "resources", "limits", "memory")
}

// CheckQuota refuses a tenant's release that could not run even as the only app
// of its environment. It may keep what the running one, which may be nil, has.
func (p *Preview) CheckQuota(given store.Quota, running *Preview) error {
	quota, err := QuotaOf(given)
	if err != nil || p.space == System {
		return err
	}
	want, have, cpu := p.demand(), running.demand(), resource.MustParse(quota.CPU)
	for _, share := range []struct {
		flag, quota         string
		allowed, want, have float64
		spell               func(float64) string
	}{
		{"pods", quota.Pods, float64(Bytes(quota.Pods)), want.pods, have.pods, spellAs("%.0f pods")},
		{"cpu", quota.CPU, float64(cpu.MilliValue()), want.milliCPU, have.milliCPU, spellAs("%.0fm of CPU")},
		{"memory", quota.Memory, float64(Bytes(quota.Memory)), want.memory, have.memory, func(n float64) string {
			unstated := spellBytes(defaultMemory.AsApproximateFloat64())
			return fmt.Sprintf("%s of memory (a container with no limit counts as %s)", spellBytes(n), unstated)
		}},
		{"storage", quota.Storage, float64(Bytes(quota.Storage)), want.storage, have.storage, func(n float64) string {
			return spellBytes(n) + " of volumes"
		}},
	} {
		if share.want > max(share.allowed, share.have) {
			return fmt.Errorf("the app needs %s, and the environment's whole quota is %s; make the app smaller, "+
				"or ask a server admin for more: ssh dodo env set %s --%s AMOUNT",
				share.spell(share.want), share.quota, p.space.Env, share.flag)
		}
	}
	return nil
}

func spellAs(format string) func(float64) string {
	return func(n float64) string { return fmt.Sprintf(format, n) }
}

// spellBytes writes an amount as a chart would: 2Gi, or 2G.
func spellBytes(n float64) string {
	bytes, format := int64(min(n, 1<<62)), resource.BinarySI
	if bytes%(1<<20) != 0 {
		format = resource.DecimalSI
	}
	return resource.NewQuantity(bytes, format).String()
}
