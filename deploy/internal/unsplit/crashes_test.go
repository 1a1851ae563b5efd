package unsplit

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func podOf(owner types.UID, p Pod) *seen {
	p.owner = owner
	return &seen{ObjectMeta: metav1.ObjectMeta{UID: owner + "-pod"}, pod: &p}
}

func TestWhenAPodIsHopeless(t *testing.T) {
	crashed := func(restarts int) *seen { return podOf("web", Pod{Restarts: restarts, down: true}) }
	starting, ready := podOf("db", Pod{}), podOf("db", Pod{Ready: true})
	type moment struct {
		second   int
		pods     []*seen
		hopeless bool
	}
	for name, c := range map[string]struct {
		appIsDown bool
		moments   []moment
	}{
		"a crash loop":                      {false, []moment{{0, []*seen{crashed(1)}, false}, {39, []*seen{crashed(3)}, false}, {40, []*seen{crashed(3)}, true}}},
		"running again":                     {true, []moment{{0, []*seen{crashed(1)}, false}, {50, []*seen{podOf("web", Pod{Restarts: 3})}, false}}},
		"no image while the old pod serves": {false, []moment{{0, []*seen{crashed(0)}, false}, {500, []*seen{crashed(0)}, false}}},
		"no image and no old pod":           {true, []moment{{0, []*seen{crashed(0)}, false}, {40, []*seen{crashed(0)}, true}}},
		"another try once its database is up": {true, []moment{
			{0, []*seen{crashed(1), starting}, false}, {100, []*seen{crashed(4), starting}, false},
			{150, []*seen{crashed(4), ready}, false}, {180, []*seen{crashed(5), ready}, true},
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
	unchecked, checked := podOf("worker", Pod{Ready: true, Restarts: 1}), podOf("web", Pod{Ready: true, Restarts: 1, checked: true})
	pods, record, start := []*seen{checked, unchecked}, crashes{}, time.Now()
	record.note(pods, start)
	if record.unsteady(pods, start.Add(steadyAfter/2)) != unchecked {
		t.Error("a pod with no check counts as steady right after its restart")
	}
	if record.unsteady(pods, start.Add(steadyAfter)) != nil {
		t.Error("a pod that has stayed up does not count as steady")
	}
}
