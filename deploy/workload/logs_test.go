package workload

import (
	"errors"
	"strings"
	"testing"
	"time"

	"dodo/deploy/internal/deploytest"
	"dodo/deploy/kube"
)

func TestTargetsChooseContainers(t *testing.T) {
	pod := func(name string, ready bool) kube.Pod {
		containers := []kube.Container{{Name: "main", Started: true, Shown: true}, {Name: "init", Started: true}}
		return kube.Pod{Name: name, Ready: ready, PodDetail: kube.PodDetail{Containers: containers}}
	}
	pods := []kube.Pod{pod("web-old", false), pod("web-db-0", true), pod("web-new", true)}
	for target, want := range map[Target]string{
		{}:                                 "web-new/main web-db-0/main web-old/main",
		{Pod: "web-db", Container: "init"}: "web-db-0/init",
	} {
		chosen, err := target.choose(pods)
		var got []string
		for _, c := range chosen {
			got = append(got, c.pod+"/"+c.container)
		}
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("%+v: got %v, %v", target, got, err)
		}
	}
	_, err := Target{Container: "other"}.choose(pods)
	deploytest.WantRefusal(t, "other", err, "no started container fits; its pods and containers are: web-new main")
	if _, err := (Target{}).choose(nil); !errors.Is(err, ErrNoPods) {
		t.Errorf("no pods give %v", err)
	}
}

func TestALongLineKeepsItsTime(t *testing.T) {
	const stamp = "2030-01-02T03:04:05Z"
	long := strings.Repeat("x", 100<<10)
	var pieces []string
	err := readLog(strings.NewReader(stamp+" "+long+"\n"), LogLine{}, true, func(line LogLine) {
		pieces = append(pieces, line.Line)
		if got := line.Time.Format(time.RFC3339); got != stamp {
			t.Errorf("piece %d has the time %s", len(pieces), got)
		}
	})
	if err != nil || len(pieces) != 2 || strings.Join(pieces, "") != long {
		t.Errorf("got %d pieces, %v", len(pieces), err)
	}
}
