package volume

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dodo/deploy/internal/deploytest"
	"dodo/store/util/expect"
)

func deployment(rules string, claims ...string) string {
	var volumes []string
	for _, claim := range claims {
		volumes = append(volumes, "{persistentVolumeClaim: {claimName: "+claim+"}}")
	}
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {%s volumes: [%s]}}}}",
		rules, strings.Join(volumes, ", "))
}

func TestClaimsThatSharePodsShareAMover(t *testing.T) {
	m := deploytest.Manifest(t,
		deployment("", "a", "b"), deployment("", "c", "b"), deployment("", "d"), deploytest.StatefulSet(2, "", ""))
	claims := []string{"a", "b", "c", "d", "data-db-0", "data-db-1", "spare"}
	for unbound, want := range map[string]string{
		strings.Join(claims, " "): "a+b+c d data-db-0 data-db-1 spare",
		"c":                       "a+b+c d data-db-0 data-db-1 spare",
		"d":                       "a b c d data-db-0 data-db-1 spare",
	} {
		var groups []string
		for _, group := range place(m, claims, strings.Fields(unbound)) {
			groups = append(groups, strings.Join(slices.Sorted(slices.Values(group.claims)), "+"))
		}
		slices.Sort(groups)
		expect.Equal(t, "with "+unbound+" unbound", strings.Join(groups, " "), want)
	}
}

func TestAMoverGoesWhereTheAppMayOnlyToMakeAVolume(t *testing.T) {
	const rules = "nodeSelector: {disk: big}, tolerations: [{key: storage}], affinity: {podAntiAffinity: {}},"
	m, claims := deploytest.Manifest(t, deployment(rules, "a")), []string{"a"}

	making := moverPod("mover", "app", place(m, claims, claims)[0]).Spec
	expect.Equal(t, "the new volume's selector", making.NodeSelector["disk"], "big")
	expect.Equal(t, "it keeps apart", making.Affinity.PodAntiAffinity != nil, true)

	reading := moverPod("mover", "app", place(m, claims, nil)[0]).Spec
	expect.Equal(t, "the old volume's selectors", len(reading.NodeSelector), 0)
	expect.Equal(t, "its toleration", reading.Tolerations[0].Key, "storage")
}
