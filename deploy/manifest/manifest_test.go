package manifest_test

import (
	"fmt"
	"slices"
	"testing"

	"dodo/deploy/internal/deploytest"
)

func TestClaimsOfTheChartComeBeforeThoseOfItsSets(t *testing.T) {
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}}"
	set := deploytest.StatefulSet(2, "", "")
	m := deploytest.Manifest(t, set, fmt.Sprintf(claim, "files"), fmt.Sprintf(claim, "tmp"))
	m.Objects[2].Hook = true
	var got []string
	for _, claim := range m.Claims("app") {
		got = append(got, claim.GetName()+":"+claim.GetAnnotations()["meta.helm.sh/release-name"])
	}
	if want := []string{"files:app", "data-db-0:", "data-db-1:"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestClaimsAreBounded(t *testing.T) {
	for replicas, want := range map[int]int{-1: 0, 0: 0, 1 << 30: 100} {
		if got := len(deploytest.Manifest(t, deploytest.StatefulSet(replicas, "", "")).Claims("")); got != want {
			t.Errorf("%d replicas have %d claims, want %d", replicas, got, want)
		}
	}
}
