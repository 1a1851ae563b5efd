package kube

import (
	"testing"

	"dodo/store/util/expect"
)

func TestALostNodeExplainsItsPods(t *testing.T) {
	for _, c := range []struct {
		pod            Pod
		state, problem string
	}{
		{Pod{State: "Running", PodDetail: PodDetail{Node: "cellar"}}, "Running", ""},
		{Pod{State: "Completed", PodDetail: PodDetail{Node: "attic", Finished: true}}, "Completed", ""},
		{
			Pod{State: "Terminating", PodDetail: PodDetail{Node: "attic"}},
			"NodeLost", "its node attic is down, or cut off from the cluster",
		},
		{
			Pod{State: "Unschedulable", Problem: "cannot be scheduled"},
			"Unschedulable", "it has no node while attic is down: cannot be scheduled",
		},
	} {
		got := c.pod.withLostNodes([]string{"attic"})
		expect.Equal(t, "the state", got.State, c.state)
		expect.Equal(t, "the problem", got.Problem, c.problem)
	}
}
