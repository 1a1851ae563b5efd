package apply

import (
	"testing"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/expect"
)

var confined = store.Patches{Confinement: store.Confinement{NoRawSockets: true, AwaitPolicy: true}}

const job = `{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {
	initContainers: [{name: first, securityContext: {capabilities: {drop: [ALL]}}}],
	containers: [
		{name: main, resources: {limits: {memory: 64Mi, example.org/gpu: 1}}},
		{name: side, securityContext: {runAsUser: 5, capabilities: {drop: [MKNOD]}}}]}}}}`

func TestEveryContainerIsConfinedAndWaitsForThePolicy(t *testing.T) {
	got := map[any]string{}
	pod := podSpec(stamped(t, confined, job))
	for _, container := range object.Containers(pod) {
		got[container["name"]] = string(object.JSON(object.MapAt(container, "securityContext", "capabilities")["drop"]))
	}
	expect.Equal(t, "first", got["first"], `["ALL"]`)
	expect.Equal(t, "main", got["main"], `["NET_RAW"]`)
	expect.Equal(t, "side", got["side"], `["MKNOD","NET_RAW"]`)

	waiter := object.MapsIn(pod["initContainers"])[0]
	expect.Equal(t, "the first to run", object.StringAt(waiter, "name"), kube.AwaitPolicyContainer)
	expect.Equal(t, "its resources", string(object.JSON(waiter["resources"])), `{"limits":{"memory":"64Mi"}}`)
}

// An app whose objects no longer have the recorded hashes counts as replaced, and is installed again.
func TestConfinementStaysAsItWasRecorded(t *testing.T) {
	hash := stamped(t, confined, job).GetAnnotations()[kube.HashAnnotation]
	expect.Equal(t, "the hash", hash, "52fc5a8cb513827436d1")
}

func TestAJobKeepsTheConfinementThatItWasMadeWith(t *testing.T) {
	all := []store.Patches{
		{}, confined,
		{Confinement: store.Confinement{NoRawSockets: true}}, {Confinement: store.Confinement{AwaitPolicy: true}},
	}
	for _, before := range all {
		for _, now := range all {
			live, wanted := podSpec(stamped(t, before, job)), podSpec(stamped(t, now, job))
			want := string(object.JSON(live))
			copyConfinement(wanted, live)
			expect.Equal(t, "the pod", string(object.JSON(wanted)), want)
		}
	}
}
