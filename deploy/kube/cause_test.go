package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"dodo/store"
	"dodo/store/util/expect"
	"dodo/store/util/text"
)

func TestAPodsProblemTellsItsCause(t *testing.T) {
	ended := func(reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: 1}}
	}
	for want, state := range map[store.Cause]corev1.ContainerState{
		store.NoImage:     {Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}},
		store.OutOfMemory: ended("OOMKilled"),
		store.CannotStart: ended("StartError"),
		store.Crashed:     ended("Error"),
		"":                {},
	} {
		var pod Pod
		pod.readContainer(corev1.ContainerStatus{Name: "web", State: state})
		expect.Equal(t, "the cause", CauseIn(pod.Problem+text.QuoteLog("the app "+noImageWords)), want)
	}
}
