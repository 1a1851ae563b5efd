package unsplit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"dodo/store/util/text"
)

const (
	// After patience, a wait also looks at events and at pods that are older
	// than the change. After stuckAfter it counts as stuck, whatever the reason.
	patience   = 3 * time.Second
	stuckAfter = 15 * time.Second
)

// Progress is told what a wait is for, and whether that looks stuck. Lines
// after the first come from a pod's log.
type Progress func(note string, stuck bool)

// waiter waits for an app's objects on the cluster's watches, and says why
// they are not there yet.
type waiter struct {
	*Cluster
	space    Space
	app      string
	progress Progress
	// oldPods were there before the change, which may be about to replace them.
	oldPods map[types.UID]bool
	// words are the last log lines of pods that crashed.
	words   map[types.UID]string
	crashes crashes
	// failFast ends the wait once a new pod is hopeless.
	failFast bool
}

func (c *Cluster) newWaiter(ctx context.Context, space Space, app string, progress Progress) (*waiter, error) {
	pods, err := c.watches.view(ctx, podResource)
	if err != nil {
		return nil, err
	}
	w := &waiter{Cluster: c, space: space, app: app, progress: progress, oldPods: map[types.UID]bool{}, words: map[types.UID]string{}, crashes: crashes{}}
	for _, pod := range pods.ownedBy(space, app) {
		w.oldPods[pod.UID] = true
	}
	return w, nil
}

func isReady(s *seen) bool    { return s.ready }
func isFinished(s *seen) bool { return s.finished || s.kind != "Job" && s.kind != "Pod" }

// until waits for all objects to reach a goal.
func (w *waiter) until(ctx context.Context, list []applied, reached func(*seen) bool) error {
	changes, stop := w.Changes(w.space, w.app)
	defer stop()
	impatient, stuck := time.After(patience), time.After(stuckAfter)
	var events <-chan watch.Event
	warnings := map[string]string{}
	for {
		pending, err := w.firstPending(ctx, list, reached)
		if err != nil {
			return err
		}
		pending, err = w.weighCrashes(ctx, pending)
		if pending == nil || err != nil {
			return err
		}
		// No event tells that a pod has stayed up, or down, for long enough.
		var again <-chan time.Time
		if len(w.crashes) > 0 {
			again = time.After(time.Second)
		}
		if problem := w.problem(ctx, pending, impatient == nil, warnings); problem != "" {
			w.progress(problem, true)
		} else {
			w.progress(fmt.Sprintf("%s is not ready (%s)", pending, cmp.Or(pending.progress, "still running")), stuck == nil)
		}
		select {
		case <-changes:
		case <-again:
		case <-stuck:
			stuck = nil
		case <-impatient:
			impatient = nil
			if source, err := w.admin.core.Events(w.space.Namespace()).Watch(ctx, metav1.ListOptions{FieldSelector: "type=Warning"}); err == nil {
				defer source.Stop()
				events = source.ResultChan()
			}
		case event := <-events:
			if e, ok := event.Object.(*corev1.Event); !ok {
				events = nil
			} else if e.Reason != "Unhealthy" || stuck == nil { // probes fail while a program starts
				warnings[string(e.InvolvedObject.UID)] = eventMessage(e)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w *waiter) firstPending(ctx context.Context, list []applied, reached func(*seen) bool) (pending *seen, err error) {
	for _, a := range list {
		state := a.state
		if !reached(state) {
			v, err := w.watches.view(ctx, a.resource)
			if err != nil {
				return nil, err
			}
			// The watch may not have seen the apply yet.
			if s := v.get(a.Namespace, a.Name); s != nil && (s.UID == state.UID && s.Generation >= state.Generation) {
				state = s
			}
		}
		if state.failure != "" {
			return nil, errors.New(cmp.Or(w.problem(ctx, state, false, nil), fmt.Sprintf("%s failed: %s", state, state.failure)))
		}
		// A claim often waits only for its pod, which has more to tell.
		if !reached(state) && (pending == nil || pending.kind == "PersistentVolumeClaim") {
			pending = state
		}
	}
	return pending, nil
}

// weighCrashes returns what is pending once the new pods' crashes are taken into account.
func (w *waiter) weighCrashes(ctx context.Context, pending *seen) (*seen, error) {
	v, err := w.watches.view(ctx, podResource)
	if err != nil {
		return nil, err
	}
	pods, now := v.ownedBy(w.space, w.app), time.Now()
	appIsDown := !slices.ContainsFunc(pods, func(s *seen) bool { return s.pod.Ready })
	pods = slices.DeleteFunc(pods, func(s *seen) bool {
		return w.oldPods[s.UID] || !s.pod.controlled || s.pod.ofJob || s.finished || s.DeletionTimestamp != nil
	})
	w.crashes.note(pods, now)
	if s := w.crashes.hopeless(pods, appIsDown, now); s != nil && w.failFast {
		return nil, fmt.Errorf("a new pod keeps failing: %s", w.explain(ctx, s))
	}
	if s := w.crashes.unsteady(pods, now); s != nil && pending == nil {
		unsteady := *s
		unsteady.progress = "it has crashed, and must stay up for a few seconds"
		return &unsteady, nil
	}
	return pending, nil
}

// explain gives a pod's problem, with its last words.
func (w *waiter) explain(ctx context.Context, s *seen) string {
	if w.words[s.UID] == "" {
		w.words[s.UID] = w.lastWords(ctx, s.Namespace, s.pod)
	}
	return fmt.Sprintf("pod %s: %s%s", s.Name, text.Line(s.pod.Problem), w.words[s.UID])
}

// problem finds the best explanation of why an object is pending.
func (w *waiter) problem(ctx context.Context, pending *seen, withOld bool, warnings map[string]string) string {
	v, err := w.watches.view(ctx, podResource)
	if err != nil {
		return ""
	}
	pods := v.ownedBy(w.space, w.app)
	slices.SortFunc(pods, func(a, b *seen) int { return cmp.Or(b.pod.Created.Compare(a.pod.Created), cmp.Compare(a.Name, b.Name)) })
	if !withOld || slices.ContainsFunc(pods, func(s *seen) bool { return !w.oldPods[s.UID] }) {
		pods = slices.DeleteFunc(pods, func(s *seen) bool { return w.oldPods[s.UID] })
	}
	for _, s := range pods {
		if s.pod.Problem != "" {
			return w.explain(ctx, s)
		}
	}
	for _, s := range append(pods, pending) {
		if cause := cmp.Or(text.Line(s.problem), warnings[string(s.UID)]); cause != "" && !s.ready && s.DeletionTimestamp == nil {
			return fmt.Sprintf("%s: %s", s, cause)
		}
	}
	return ""
}
