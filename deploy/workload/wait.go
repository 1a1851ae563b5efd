package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"dodo/deploy/kube"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	// After patience, a wait also looks at events and at pods that are older
	// than the change. After stuckAfter it counts as stuck, whatever the reason.
	patience   = 3 * time.Second
	stuckAfter = 15 * time.Second
)

// Waiter waits for an app's objects on the cluster's watches, and says why they are not there yet.
type Waiter struct {
	// FailFast ends the wait once a new pod is hopeless.
	FailFast bool
	// StartTimeout, unless it is zero, ends it once a new pod has run for so long without passing its check.
	StartTimeout time.Duration
	// IsCode means that a developer waits for the pods. Their second crash is hopeless, and shows more of the log.
	IsCode bool

	conn     *kube.Conn
	ns       kube.Namespace
	app      string
	progress kube.Progress
	// oldPods were there before the change, which may be about to replace them.
	oldPods map[types.UID]bool
	// crashLogs are the last log lines of pods that crashed.
	crashLogs map[types.UID]string
	crashes   crashes
	// failedCheck is the latest that a probe has said early in the wait.
	failedCheck string
	// starting has the time since which each new pod has run, and has not been ready.
	starting map[types.UID]time.Time
}

// NewWaiter must be called before the change, so that it can tell the new pods from the old.
func NewWaiter(
	ctx context.Context, conn *kube.Conn, ns kube.Namespace, app string, progress kube.Progress,
) (*Waiter, error) {
	w := &Waiter{
		conn: conn, ns: ns, app: app, progress: progress,
		oldPods: map[types.UID]bool{}, crashLogs: map[types.UID]string{}, crashes: crashes{},
		starting: map[types.UID]time.Time{},
	}
	pods, err := w.pods(ctx)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		w.oldPods[pod.UID] = true
	}
	return w, nil
}

func (w *Waiter) pods(ctx context.Context) ([]*kube.Summary, error) {
	return w.conn.Pods(ctx, w.ns, w.app)
}

// Goal reports whether an object is as it is waited for.
type Goal func(*kube.Summary) bool

// IsReady is the goal of a rollout.
func IsReady(s *kube.Summary) bool { return s.Ready }

// IsFinished is the goal of a hook.
func IsFinished(s *kube.Summary) bool { return s.Finished || s.Kind != "Job" && s.Kind != "Pod" }

// warnings are the latest warning event of each object.
type warnings map[types.UID]string

// Until waits for all objects to reach a goal.
func (w *Waiter) Until(ctx context.Context, list []kube.Applied, reached Goal) error {
	changes, stop := w.conn.Watches.Subscribe(w.ns, w.app)
	defer stop()
	impatient, stuck := time.After(patience), time.After(stuckAfter)
	var events <-chan watch.Event
	warned := warnings{}
	for {
		pending, err := w.pending(ctx, list, reached)
		if err != nil || pending == nil {
			return err
		}
		if err := w.checkStarts(ctx, warned); err != nil {
			return err
		}
		recheck := w.recheckTimer()
		w.report(pending, w.problem(ctx, pending, impatient == nil, warned), stuck == nil)
		select {
		case <-changes:
		case <-recheck:
		case <-stuck:
			stuck = nil
		case <-impatient:
			impatient = nil
			source := w.watchWarnings(ctx)
			defer source.Stop()
			events = source.ResultChan()
		case event := <-events:
			e, ok := event.Object.(*corev1.Event)
			switch {
			case !ok:
				events = nil
			case e.Reason != "Unhealthy" || stuck == nil: // probes fail while a program starts
				warned[e.InvolvedObject.UID] = eventMessage(e)
			default:
				w.failedCheck = eventMessage(e)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// recheckTimer runs while pods are crashing or starting. No event tells that one has stayed up, or down, for long
// enough.
func (w *Waiter) recheckTimer() <-chan time.Time {
	if len(w.crashes)+len(w.starting) == 0 {
		return nil
	}
	return time.After(time.Second)
}

func (w *Waiter) watchWarnings(ctx context.Context) watch.Interface {
	source, err := w.conn.Admin.Core.Events(w.ns.Name()).Watch(ctx, metav1.ListOptions{FieldSelector: "type=Warning"})
	if err != nil {
		return watch.NewEmptyWatch() // events only explain the wait
	}
	return source
}

func (w *Waiter) report(pending *kube.Summary, problem string, stuck bool) {
	if problem != "" {
		w.progress(problem, true)
		return
	}
	w.progress(fmt.Sprintf("%s is not ready (%s)", pending, cmp.Or(pending.Progress, "still running")), stuck)
}

// pending returns the object to wait for next, or nil at the end.
func (w *Waiter) pending(ctx context.Context, list []kube.Applied, reached Goal) (*kube.Summary, error) {
	var pending *kube.Summary
	for _, applied := range list {
		state, err := w.latest(ctx, applied, reached)
		if err != nil {
			return nil, err
		}
		if state.Failure != "" {
			failed := fmt.Sprintf("%s failed: %s", state, state.Failure)
			return nil, errs.JobFailed.Errorf("%s", cmp.Or(w.problem(ctx, state, false, nil), failed))
		}
		unused, err := w.conn.Watches.AwaitsFirstPod(ctx, state)
		if err != nil {
			return nil, err
		}
		// A claim often waits only for its pod, which has more to tell.
		if !reached(state) && !unused && (pending == nil || pending.Kind == "PersistentVolumeClaim") {
			pending = state
		}
	}
	return w.weighCrashes(ctx, pending)
}

// latest returns an object's state, which it does not look up if the apply alone has reached the goal.
func (w *Waiter) latest(ctx context.Context, applied kube.Applied, reached Goal) (*kube.Summary, error) {
	if reached(applied.State) {
		return applied.State, nil
	}
	view, err := w.conn.Watches.View(ctx, applied.Resource)
	if err != nil {
		return nil, err
	}
	watched := view.Get(applied.Namespace, applied.Name)
	if watched == nil || watched.UID != applied.State.UID || watched.Generation < applied.State.Generation {
		return applied.State, nil // the watch has not seen the apply yet
	}
	return watched, nil
}

// weighCrashes returns what is pending once the new pods' crashes are taken into account.
func (w *Waiter) weighCrashes(ctx context.Context, pending *kube.Summary) (*kube.Summary, error) {
	pods, err := w.pods(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	appIsDown := !slices.ContainsFunc(pods, func(s *kube.Summary) bool { return s.Pod.Ready })
	pods = slices.DeleteFunc(pods, func(s *kube.Summary) bool {
		return w.oldPods[s.UID] || !s.Pod.Controlled || s.Pod.OfJob || s.Finished || s.DeletionTimestamp != nil
	})
	w.crashes.note(pods, now)
	failing := w.crashes.hopeless(pods, appIsDown, now)
	if i := slices.IndexFunc(pods, hasCrashedTwice); i >= 0 && w.IsCode {
		failing = pods[i]
	}
	if failing != nil && w.FailFast {
		return nil, errs.JobFailed.Errorf("a new pod keeps failing: %s", w.explain(ctx, failing))
	}
	if s := w.crashes.unsteady(pods, now); s != nil && pending == nil {
		unsteady := *s
		unsteady.Progress = "it has crashed, and must stay up for a few seconds"
		return &unsteady, nil
	}
	return pending, nil
}

func hasCrashedTwice(s *kube.Summary) bool { return s.Pod.Down && s.Pod.Restarts > 0 }

// logLines is how many of a pod's last lines are quoted. A stack trace often stands below its cause.
func (w *Waiter) logLines() int64 {
	if w.IsCode {
		return 5 * quotedLines
	}
	return quotedLines
}

// explain gives a pod's problem, with the end of its log.
func (w *Waiter) explain(ctx context.Context, s *kube.Summary) string {
	if w.crashLogs[s.UID] == "" {
		w.crashLogs[s.UID] = crashLog(ctx, w.conn.Admin.Core.Pods(s.Namespace), s.Pod, w.logLines())
	}
	return fmt.Sprintf("pod %s: %s%s", s.Name, text.Line(s.Pod.Problem), w.crashLogs[s.UID])
}

// problem finds the best explanation of why an object is pending.
func (w *Waiter) problem(ctx context.Context, pending *kube.Summary, withOld bool, warned warnings) string {
	pods, err := w.pods(ctx)
	if err != nil {
		return ""
	}
	slices.SortFunc(pods, func(a, b *kube.Summary) int {
		return cmp.Or(b.Pod.Created.Compare(a.Pod.Created), cmp.Compare(a.Name, b.Name))
	})
	if !withOld || slices.ContainsFunc(pods, func(s *kube.Summary) bool { return !w.oldPods[s.UID] }) {
		pods = slices.DeleteFunc(pods, func(s *kube.Summary) bool { return w.oldPods[s.UID] })
	}
	for _, s := range pods {
		if s.Pod.Problem != "" {
			return w.explain(ctx, s)
		}
	}
	for _, s := range append(pods, pending) {
		cause := cmp.Or(text.Line(s.Problem), warned[s.UID])
		if cause != "" && !s.Ready && s.DeletionTimestamp == nil {
			return fmt.Sprintf("%s: %s", s, cause)
		}
	}
	return ""
}
