package apply

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"dodo/deploy/internal/deploytest"
	"dodo/deploy/kube"
	"dodo/store/util/errs"
)

func TestRepairYieldsToControllersAndNotToPeople(t *testing.T) {
	want := deploytest.Object(t, "{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1, minReadySeconds: 1}}")
	live := deploytest.Object(t, `{apiVersion: apps/v1, kind: Deployment,
		spec: {replicas: 5, minReadySeconds: 9, paused: true},
		metadata: {managedFields: [
			{manager: autoscaler, fieldsV1: {"f:spec": {"f:replicas": {}}}},
			{manager: kubectl-edit, fieldsV1: {"f:spec": {"f:minReadySeconds": {}, "f:paused": {}}}}]}}`)
	yieldToControllers(want, live)
	removed := removeHandAdded(live, want)
	changes := compare("spec", want.Object["spec"], live.Object["spec"])
	wantChanges := []FieldChange{
		{Path: "spec.minReadySeconds", Want: "1", Have: "9"},
		{Path: "spec.replicas", Have: "5"},
	}
	if !removed || !slices.Equal(changes, wantChanges) {
		t.Errorf("got %v, %+v", removed, changes)
	}
}

func TestARefusedChangeToAVolumeIsExplained(t *testing.T) {
	claim := func(spec string) map[string]any {
		return deploytest.Object(t, "{apiVersion: v1, kind: PersistentVolumeClaim, spec: {"+spec+"}}").Object
	}
	live := claim(deploytest.Requesting("1Gi"))
	for _, c := range []struct{ spec, refusal, cause string }{
		{deploytest.Requesting("2Gi"), "must support resize", "cannot grow from 1Gi to 2Gi"},
		{"storageClassName: fast", "spec is immutable", `cannot change to "fast"`},
		{"volumeMode: Block", "spec is immutable", "a claim cannot change"},
	} {
		err := explainClaim(claim(c.spec), live, errors.New(c.refusal))
		deploytest.WantRefusal(t, c.spec, err, c.cause)
		if !kube.IsRefused(err) || !strings.HasSuffix(errs.HintOf(err), MoveDataHint) {
			t.Errorf("%s: got %+v", c.spec, errs.ReportOf(err))
		}
	}
}
