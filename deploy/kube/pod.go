package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/object"
	"dodo/store/util/text"
)

// Pod is how one pod is doing.
type Pod struct {
	Name string `json:"name"`
	App  string `json:"app"`
	// Process is set in an app that runs one image.
	Process string `json:"process,omitempty"`
	// State is one word, as kubectl would show it.
	State    string    `json:"state"`
	Ready    bool      `json:"ready"`
	Restarts int       `json:"restarts"`
	Created  time.Time `json:"created"`
	// Problem says why the pod cannot run, if it cannot.
	Problem string `json:"problem,omitempty"`
	// LastFailure stays once the pod runs again.
	LastFailure *Failure `json:"lastFailure,omitempty"`

	PodDetail `json:"-"`
}

// PodDetail is what dodo needs to know of a pod, and does not show.
type PodDetail struct {
	// Crashed is the container whose log may explain the Problem. CrashedBefore
	// means that the log is of its run before the current one.
	Crashed       string
	CrashedBefore bool
	Finished      bool
	// Controlled means that it stops when its app does.
	Controlled bool
	Owner      types.UID
	// NodeLost means that its Node is not ready, so that nothing more is known of it.
	Node     string
	NodeLost bool
	OfJob    bool
	// Down means that a container has crashed or cannot start, and is not running now.
	Down bool
	// Checked means that being ready says more than that its port is open.
	Checked bool
	// Containers keep the order of the pod's spec, whose first container is the main one.
	Containers []Container

	failure string
}

// Container is how one container of a pod is doing.
type Container struct {
	Name             string
	Restarts         int
	Started, Running bool
	// Shown is false for an init container that has done its work.
	Shown bool
	// Ended is how its latest run has ended, if it has.
	Ended *corev1.ContainerStateTerminated
}

// Failure is the last time that a container ended by itself, or that a scheduled job failed.
type Failure struct {
	Time   time.Time `json:"time"`
	Object string    `json:"object"`
	// Container and ExitCode are left out for a job whose pod is gone.
	Container string `json:"container,omitempty"`
	ExitCode  *int   `json:"exitCode,omitempty"`
	Reason    string `json:"reason"`
	// OutOfMemory means that it was killed at its limit.
	OutOfMemory bool `json:"-"`
}

// SameAs reports whether a follower would see no change.
func (p Pod) SameAs(other Pod) bool {
	return p.Name == other.Name && p.State == other.State && p.Ready == other.Ready &&
		p.Restarts == other.Restarts && p.Problem == other.Problem
}

func summarizePod(obj *unstructured.Unstructured) *Pod {
	p := &Pod{Name: obj.GetName(), App: obj.GetLabels()[AppLabel], Created: obj.GetCreationTimestamp().UTC()}
	p.Process = obj.GetLabels()[ProcessLabel]
	raw, _ := obj.Object["status"].(map[string]any)
	status, _ := object.As[corev1.PodStatus](raw) // the API server made it
	p.State = cmp.Or(status.Reason, string(status.Phase))
	for _, c := range status.Conditions {
		p.Ready = p.Ready || c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		if c.Reason == corev1.PodReasonUnschedulable {
			p.State, p.Problem = c.Reason, unscheduledWords+": "+c.Message
		}
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		p.Restarts += int(c.RestartCount)
		if p.Problem == "" && !c.Ready {
			p.readContainer(c)
		}
		if f := lastFailure(p.Name, c); f != nil && (p.LastFailure == nil || f.Time.After(p.LastFailure.Time)) {
			p.LastFailure = f
		}
	}
	if owners := obj.GetOwnerReferences(); len(owners) > 0 {
		p.Controlled, p.Owner, p.OfJob = true, owners[0].UID, owners[0].Kind == "Job"
	}
	spec := object.MapAt(obj.Object, "spec")
	p.Node = object.StringAt(spec, "nodeName")
	p.Checked, p.Containers = object.HasRealCheck(spec), listContainers(spec, status, p.Process)
	switch status.Phase {
	case corev1.PodSucceeded:
		p.State, p.Finished = "Completed", true
	case corev1.PodFailed:
		p.Finished, p.failure = true, cmp.Or(p.Problem, status.Message, "it failed")
	}
	if obj.GetDeletionTimestamp() != nil {
		p.State, p.Ready, p.Problem = "Terminating", false, ""
	}
	return p
}

func listContainers(spec map[string]any, status *corev1.PodStatus, process string) (list []Container) {
	statuses := slices.Concat(status.ContainerStatuses, status.InitContainerStatuses)
	firstInit := len(object.MapsIn(spec["containers"]))
	for i, c := range object.Containers(spec) {
		at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c["name"] })
		if at < 0 || c["name"] == AwaitPolicyContainer {
			continue
		}
		s := statuses[at]
		hasFailed := s.State.Terminated != nil && s.State.Terminated.ExitCode != 0
		shown := i < firstInit || s.State.Terminated == nil || hasFailed || s.Name == text.Label(process)
		// Those that dodo adds to a compose service have something to say only while they hold it up.
		if strings.HasPrefix(s.Name, OwnPrefix) && process != "" {
			shown = hasFailed || i >= firstInit && !s.Ready
		}
		list = append(list, Container{
			Name:     s.Name,
			Restarts: int(s.RestartCount),
			Started:  s.State.Waiting == nil || s.LastTerminationState.Terminated != nil,
			Ended:    s.State.Terminated,
			Running:  s.State.Running != nil,
			Shown:    shown,
		})
	}
	return list
}

func (p *Pod) readContainer(c corev1.ContainerStatus) {
	ended := c.State.Terminated
	if ended == nil {
		ended, p.CrashedBefore = c.LastTerminationState.Terminated, true
	}
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	switch {
	case strings.Contains(waiting.Reason, "Image"):
		cause := cmp.Or(waiting.Message, waiting.Reason)
		p.State, p.Problem = waiting.Reason, fmt.Sprintf("%s %s: %s", noImageWords, c.Image, cause)
	case waiting.Reason != "CrashLoopBackOff" && waiting.Message != "":
		p.State, p.Problem = waiting.Reason, fmt.Sprintf("%s %s: %s", cannotStartWords, c.Name, waiting.Message)
	case ended != nil && (ended.ExitCode != 0 || waiting.Reason == "CrashLoopBackOff"):
		p.State, p.Crashed = cmp.Or(waiting.Reason, ended.Reason), c.Name
		switch ended.Reason {
		case "OOMKilled":
			p.Problem = fmt.Sprintf("container %s %s", c.Name, outOfMemoryWords)
		case "StartError":
			p.Problem = fmt.Sprintf("%s %s: %s", cannotStartWords, c.Name, ended.Message)
		default:
			p.Problem = fmt.Sprintf("container %s %s %d", c.Name, exitWords, ended.ExitCode)
		}
	case waiting.Reason == "ContainerCreating":
		p.State = waiting.Reason
	}
	p.Down = p.Problem != "" && c.State.Running == nil
}

var endReasons = map[string]string{
	"OOMKilled":  "it ran out of memory",
	"Error":      "it exited with an error",
	"Completed":  "it exited",
	"StartError": "it could not start",
}

// lastFailure returns nil for a container that has never ended, or has only done its work.
func lastFailure(pod string, c corev1.ContainerStatus) *Failure {
	ended := c.State.Terminated
	if ended == nil || ended.ExitCode == 0 {
		ended = c.LastTerminationState.Terminated
	}
	if ended == nil {
		return nil
	}
	return &Failure{
		Time:        ended.FinishedAt.UTC(),
		Object:      "Pod/" + pod,
		Container:   c.Name,
		ExitCode:    new(int(ended.ExitCode)),
		Reason:      cmp.Or(endReasons[ended.Reason], ended.Reason),
		OutOfMemory: ended.Reason == "OOMKilled",
	}
}
