package kube

import (
	"bytes"
	"strings"
	"testing"

	"dodo/deploy/object"
)

func summaryOf(t *testing.T, document string) *Summary {
	t.Helper()
	list, err := object.Parse(strings.NewReader(document))
	if err != nil {
		t.Fatal(err)
	}
	return Summarize(list[0])
}

func TestAPodSaysWhyItCannotRun(t *testing.T) {
	const looping = "state: {waiting: {reason: CrashLoopBackOff}}, lastState: "
	for status, want := range map[string]string{
		"state: {running: {}}": "",
		"state: {waiting: {reason: ErrImagePull, message: denied}}":  "cannot get the image web:1: denied",
		looping + "{terminated: {exitCode: 3}}":                      "container main exited with code 3",
		looping + "{terminated: {exitCode: 137, reason: OOMKilled}}": "container main ran out of memory",
	} {
		pod := summaryOf(t, `{apiVersion: v1, kind: Pod, spec: {containers: [{name: main}]},
			status: {containerStatuses: [{name: main, image: "web:1", `+status+`}]}}`).Pod
		if pod.Problem != want || pod.Down != (want != "") || len(pod.Containers) != 1 {
			t.Errorf("%s: got %+v", status, pod)
		}
		if shown := object.JSON(pod); bytes.Contains(shown, []byte("Down")) {
			t.Errorf("its details are shown: %s", shown)
		}
	}
}

func TestOnlyAPersonsEditMayBeDrift(t *testing.T) {
	editedBy := func(manager string) *Summary {
		return summaryOf(t, `{apiVersion: v1, kind: ConfigMap, metadata: {labels: {dodo/env: home}, managedFields: [
			{manager: dodo, operation: Apply, fieldsV1: {"f:data": {}}},
			{manager: `+manager+`, operation: Update, fieldsV1: {"f:immutable": {}}}]}}`)
	}
	was := editedBy("operator")
	isDrift := map[string]bool{"other-operator": false, "kubectl-rollout": false, "kubectl-edit": true}
	for manager, want := range isDrift {
		if env, got := driftedEnv(was, editedBy(manager)); got != want || env != "home" {
			t.Errorf("%s: got %s, %v", manager, env, got)
		}
	}
	if _, drifted := driftedEnv(was, nil); !drifted {
		t.Error("a deletion is no drift")
	}
	if env, drifted := driftedEnv(nil, summaryOf(t, "{apiVersion: v1, kind: Node}")); !drifted || env != AllEnvs {
		t.Errorf("a new node gives %s, %v", env, drifted)
	}
}
