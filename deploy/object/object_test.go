package object

import (
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"dodo/store"
)

func TestParseFlattensListsAndSkipsEmptyDocuments(t *testing.T) {
	list, err := Parse(strings.NewReader(`# only a comment
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: a}}]}
---
{apiVersion: v1, kind: Pod, metadata: {name: b}}`))
	if err != nil || len(list) != 2 || Identify(list[0]).String() != "Secret/a" || list[1].GetName() != "b" {
		t.Errorf("got %v, %v", list, err)
	}
	_, err = Parse(strings.NewReader("metadata: {name: a}"))
	if !runtime.IsMissingKind(err) {
		t.Errorf("an object with no kind gives %v", err)
	}
}

func TestFindIgnoresTheVersionButNotTheGroup(t *testing.T) {
	list := []store.Object{{APIVersion: "autoscaling/v1", Kind: "Scaler", Name: "a"}}
	for apiVersion, want := range map[string]int{"autoscaling/v2": 0, "other/v1": -1} {
		if got := Find(list, store.Object{APIVersion: apiVersion, Kind: "Scaler", Name: "a"}); got != want {
			t.Errorf("%s: got %d, want %d", apiVersion, got, want)
		}
	}
}

func TestFormatBytes(t *testing.T) {
	for n, want := range map[float64]string{2 << 30: "2Gi", 2e9: "2G", math.Inf(1): "4Ei"} {
		if got := FormatBytes(n); got != want {
			t.Errorf("%v: got %s, want %s", n, got, want)
		}
	}
}
