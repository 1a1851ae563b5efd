package unsplit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

var podResource = corev1.SchemeGroupVersion.WithResource("pods")

// Pod is how one pod is doing.
type Pod struct {
	Name string `json:"name"`
	App  string `json:"app"`
	// State is one word, as kubectl would show it.
	State    string    `json:"state"`
	Ready    bool      `json:"ready"`
	Restarts int       `json:"restarts"`
	Created  time.Time `json:"created"`
	// Problem says why the pod cannot run, if it cannot.
	Problem string `json:"problem,omitempty"`
	// LastFailure stays once the pod runs again.
	LastFailure *Failure `json:"lastFailure,omitempty"`

	// crashed is the container whose log may explain the Problem. previous
	// means that the log is of its run before the current one.
	crashed  string
	previous bool
	finished bool
	failure  string
	// controlled means that it stops when its app does.
	controlled bool
	owner      types.UID
	ofJob      bool
	// down means that a container has crashed or cannot start, and is not running now.
	down bool
	// checked means that being ready says more than that its port is open.
	checked    bool
	containers []container
}

type container struct {
	name     string
	restarts int
	// shown is false for an init container that has done its work.
	started, shown bool
	running        bool
}

// rank puts the pods that one would want to look at first.
func (p Pod) rank() int {
	switch {
	case p.Ready:
		return 0
	case p.finished || p.State == "Terminating":
		return 2
	}
	return 1
}

// SameAs reports whether a follower would see no change.
func (p Pod) SameAs(other Pod) bool {
	return p.Name == other.Name && p.State == other.State && p.Ready == other.Ready && p.Restarts == other.Restarts && p.Problem == other.Problem
}

// Pods returns an app's pods or, with no app, all those of the space.
func (c *Cluster) Pods(ctx context.Context, space Space, app string) ([]Pod, error) {
	v, err := c.watches.view(ctx, podResource)
	if err != nil {
		return nil, err
	}
	var pods []Pod
	for _, s := range v.ownedBy(space, app) {
		pods = append(pods, *s.pod)
	}
	slices.SortFunc(pods, func(a, b Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods, nil
}

func summarizePod(obj *unstructured.Unstructured) *Pod {
	p := &Pod{Name: obj.GetName(), App: obj.GetLabels()[appLabel], Created: obj.GetCreationTimestamp().UTC()}
	var status corev1.PodStatus
	raw, _ := obj.Object["status"].(map[string]any)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(raw, &status) // the API server made it
	p.State = cmp.Or(status.Reason, string(status.Phase))
	for _, c := range status.Conditions {
		p.Ready = p.Ready || c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		if c.Reason == corev1.PodReasonUnschedulable {
			p.State, p.Problem = c.Reason, "cannot be scheduled: "+c.Message
		}
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if p.Restarts += int(c.RestartCount); p.Problem == "" && !c.Ready {
			p.readContainer(c)
		}
		if f := lastFailure(p.Name, c); f != nil && (p.LastFailure == nil || f.Time.After(p.LastFailure.Time)) {
			p.LastFailure = f
		}
	}
	if owners := obj.GetOwnerReferences(); len(owners) > 0 {
		p.controlled, p.owner, p.ofJob = true, owners[0].UID, owners[0].Kind == "Job"
	}
	p.checked = hasRealCheck(mapAt(obj.Object, "spec"))
	p.listContainers(obj, status)
	switch status.Phase {
	case corev1.PodSucceeded:
		p.State, p.finished = "Completed", true
	case corev1.PodFailed:
		p.finished, p.failure = true, cmp.Or(p.Problem, status.Message, "it failed")
	}
	if obj.GetDeletionTimestamp() != nil {
		p.State, p.Ready, p.Problem = "Terminating", false, ""
	}
	return p
}

// listContainers keeps the order of the pod's spec, whose first container is the main one.
func (p *Pod) listContainers(obj *unstructured.Unstructured, status corev1.PodStatus) {
	spec, statuses := mapAt(obj.Object, "spec"), slices.Concat(status.ContainerStatuses, status.InitContainerStatuses)
	main := mapsIn(spec["containers"])
	for i, c := range slices.Concat(main, mapsIn(spec["initContainers"])) {
		if at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == c["name"] }); at >= 0 {
			s := statuses[at]
			p.containers = append(p.containers, container{
				name: s.Name, restarts: int(s.RestartCount), started: s.State.Waiting == nil || s.LastTerminationState.Terminated != nil,
				shown: i < len(main) || s.State.Terminated == nil || s.State.Terminated.ExitCode != 0, running: s.State.Running != nil,
			})
		}
	}
}

func (p *Pod) readContainer(c corev1.ContainerStatus) {
	ended := c.State.Terminated
	if ended == nil {
		ended, p.previous = c.LastTerminationState.Terminated, true
	}
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	switch {
	case strings.Contains(waiting.Reason, "Image"):
		p.State, p.Problem = waiting.Reason, fmt.Sprintf("cannot get the image %s: %s", c.Image, cmp.Or(waiting.Message, waiting.Reason))
	case waiting.Reason != "CrashLoopBackOff" && waiting.Message != "":
		p.State, p.Problem = waiting.Reason, fmt.Sprintf("cannot start container %s: %s", c.Name, waiting.Message)
	case ended != nil && (ended.ExitCode != 0 || waiting.Reason == "CrashLoopBackOff"):
		p.State, p.crashed = cmp.Or(waiting.Reason, ended.Reason), c.Name
		switch ended.Reason {
		case "OOMKilled":
			p.Problem = fmt.Sprintf("container %s ran out of memory", c.Name)
		case "StartError":
			p.Problem = fmt.Sprintf("cannot start container %s: %s", c.Name, ended.Message)
		default:
			p.Problem = fmt.Sprintf("container %s exited with code %d", c.Name, ended.ExitCode)
		}
	case waiting.Reason == "ContainerCreating":
		p.State = waiting.Reason
	}
	p.down = p.Problem != "" && c.State.Running == nil
}

// lastWords returns the end of a crashed container's log, indented, on lines
// of its own; or nothing.
func (c *Cluster) lastWords(ctx context.Context, namespace string, p *Pod) string {
	if p.crashed == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, slowAfter)
	defer cancel()
	for _, previous := range []bool{p.previous, !p.previous} {
		log, err := c.admin.core.Pods(namespace).GetLogs(p.Name, &corev1.PodLogOptions{
			Container: p.crashed, Previous: previous, TailLines: new(int64(8)), LimitBytes: new(int64(2000)),
		}).DoRaw(ctx)
		// The kubelet reports a log that it has just removed as if it were the log.
		if words := strings.TrimRight(string(log), "\n"); err == nil && words != "" && !strings.HasPrefix(words, "unable to retrieve container logs") {
			return "\n  | " + strings.ReplaceAll(words, "\n", "\n  | ")
		}
	}
	return ""
}
