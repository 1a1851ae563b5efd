package workload

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// startTimeout allows for a large image on a slow line.
	startTimeout = 10 * time.Minute
	// keptLines is how much of a log explains a failure.
	keptLines = 8
)

// Follower is told how a pod that runs to its end is doing.
type Follower struct {
	Progress kube.Progress
	Print    func(line string)
}

// Exit is how such a pod has ended.
type Exit struct {
	Code int
	// Problem says what has gone wrong, if anything, with the end of its log.
	Problem string
}

// ErrPodGone means that a pod was deleted before its end.
var ErrPodGone error = errs.Failed.Errorf("its pod was deleted before it had ended")

// AwaitStart returns the chosen pod of an app once its main container runs, or has ended.
func (c *Client) AwaitStart(
	ctx context.Context, ns kube.Namespace, app string, chosen func(*kube.Summary) bool, progress kube.Progress,
) (kube.Pod, error) {
	note := "its pod is starting"
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	pod, err := c.awaitPod(ctx, ns, app, chosen, false, func(p kube.Pod) bool {
		if p.Finished || len(p.Containers) > 0 && p.Containers[0].Started {
			return true
		}
		note = cmp.Or(text.Line(p.Problem), "its pod is starting")
		progress(note, p.Problem != "")
		return false
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return pod, errs.JobFailed.Errorf("it has not started within %s: %s", startTimeout, note)
	}
	return pod, err
}

// awaitPod waits for the chosen pod to reach a state. wasSeen means that it is known to the watch already.
func (c *Client) awaitPod(
	ctx context.Context, ns kube.Namespace, app string, chosen func(*kube.Summary) bool, wasSeen bool,
	reached func(kube.Pod) bool,
) (pod kube.Pod, err error) {
	err = c.conn.AwaitPods(ctx, ns, app, func(pods []*kube.Summary) (bool, error) {
		i := slices.IndexFunc(pods, chosen)
		if i < 0 && wasSeen {
			return false, ErrPodGone
		}
		if i < 0 {
			return false, nil
		}
		pod, wasSeen = *pods[i].Pod, true
		return reached(pod), nil
	})
	return pod, err
}

// Follow prints the log of the chosen pod of an app, and returns once that has ended.
func (c *Client) Follow(
	ctx context.Context, ns kube.Namespace, app string, chosen func(*kube.Summary) bool, follow Follower,
) (Exit, error) {
	pod, err := c.AwaitStart(ctx, ns, app, chosen, follow.Progress)
	if err != nil {
		return Exit{}, err
	}
	follow.Progress("", false)
	var last []string
	if len(pod.Containers) > 0 {
		source := container{containerRun: containerRun{pod: pod.Name, container: pod.Containers[0].Name}}
		// What counts is how the pod ends, and one that could not start has no log.
		_ = c.copyLog(ctx, ns, source, LogOptions{Follow: true, Tail: -1}, false, func(l LogLine) {
			last = append(last[max(len(last)-keptLines+1, 0):], text.Shorten(l.Line, 300))
			follow.Print(l.Line)
		})
	}
	pod, err = c.awaitPod(ctx, ns, app, chosen, true, func(p kube.Pod) bool { return p.Finished })
	if err != nil || pod.State == "Completed" {
		return Exit{}, err
	}
	exit := Exit{Code: 1, Problem: cmp.Or(text.Line(pod.Problem), "its pod has ended as "+pod.State)}
	if failure := pod.LastFailure; failure != nil {
		exit.Code = *failure.ExitCode
	}
	if len(last) > 0 {
		exit.Problem += text.QuoteLog(strings.Join(last, "\n"))
	}
	return exit, nil
}
