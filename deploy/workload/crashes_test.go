package workload

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/kube"
)

func podOf(owner types.UID, p kube.Pod) *kube.Summary {
	p.Owner = owner
	return &kube.Summary{UID: owner + "-pod", Pod: &p}
}

func TestWhenAPodIsHopeless(t *testing.T) {
	crashed := func(restarts int) *kube.Summary {
		return podOf("web", kube.Pod{Restarts: restarts, PodDetail: kube.PodDetail{Down: true}})
	}
	starting, ready := podOf("db", kube.Pod{}), podOf("db", kube.Pod{Ready: true})
	type pods []*kube.Summary
	type moment struct {
		second   int
		pods     pods
		hopeless bool
	}
	for name, c := range map[string]struct {
		appIsDown bool
		moments   []moment
	}{
		"a crash loop": {false, []moment{
			{0, pods{crashed(1)}, false}, {39, pods{crashed(3)}, false}, {40, pods{crashed(3)}, true},
		}},
		"running again": {true, []moment{
			{0, pods{crashed(1)}, false}, {50, pods{podOf("web", kube.Pod{Restarts: 3})}, false},
		}},
		"no image while the old pod serves": {false, []moment{
			{0, pods{crashed(0)}, false}, {500, pods{crashed(0)}, false},
		}},
		"no image and no old pod": {true, []moment{{0, pods{crashed(0)}, false}, {40, pods{crashed(0)}, true}}},
		"another try once its database is up": {true, []moment{
			{0, pods{crashed(1), starting}, false}, {100, pods{crashed(4), starting}, false},
			{150, pods{crashed(4), ready}, false}, {180, pods{crashed(5), ready}, true},
		}},
	} {
		record, start := crashes{}, time.Now()
		for _, m := range c.moments {
			now := start.Add(time.Duration(m.second) * time.Second)
			record.note(m.pods, now)
			if got := record.hopeless(m.pods, c.appIsDown, now) != nil; got != m.hopeless {
				t.Errorf("%s, at %d s: hopeless is %v", name, m.second, got)
			}
		}
	}
}

func TestAPodThatHasCrashedMustStayUp(t *testing.T) {
	unchecked := podOf("worker", kube.Pod{Ready: true, Restarts: 1})
	checked := podOf("web", kube.Pod{Ready: true, Restarts: 1, PodDetail: kube.PodDetail{Checked: true}})
	pods, record, start := []*kube.Summary{checked, unchecked}, crashes{}, time.Now()
	record.note(pods, start)
	if record.unsteady(pods, start.Add(SteadyAfter/2)) != unchecked {
		t.Error("a pod with no check counts as steady right after its restart")
	}
	if record.unsteady(pods, start.Add(SteadyAfter)) != nil {
		t.Error("a pod that has stayed up does not count as steady")
	}
}
