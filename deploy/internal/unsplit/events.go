package unsplit

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/store"
	"dodo/store/util/text"
)

// Event is something that Kubernetes has said about an app.
type Event struct {
	Time    time.Time `json:"time"`
	Object  string    `json:"object"`
	Warning bool      `json:"warning"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

// Events returns the latest events of an app's objects and pods, oldest first.
func (c *Cluster) Events(ctx context.Context, space Space, app string, release []store.Object) ([]Event, error) {
	const most = 10
	pods, err := c.Pods(ctx, space, app)
	if err != nil {
		return nil, err
	}
	list, err := c.admin.core.Events(space.Namespace()).List(ctx, metav1.ListOptions{Limit: 5000})
	if err != nil {
		return nil, err
	}
	events := []Event{}
	for _, e := range list.Items {
		about := e.InvolvedObject
		if slices.ContainsFunc(release, func(o store.Object) bool { return o.Kind == about.Kind && o.Name == about.Name }) ||
			about.Kind == "Pod" && slices.ContainsFunc(pods, func(p Pod) bool { return p.Name == about.Name }) {
			at := e.LastTimestamp.Time
			if at.IsZero() {
				at = e.EventTime.Time
			}
			events = append(events, Event{at.UTC(), about.Kind + "/" + about.Name, e.Type == corev1.EventTypeWarning, e.Reason, eventMessage(&e)})
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events[max(0, len(events)-most):], nil
}

// eventMessage sets apart what a probe or hook printed, as that is the pod's own output.
func eventMessage(e *corev1.Event) string {
	lead, output, ok := strings.Cut(text.Line(e.Message)+" ", "failed: ")
	if !ok || e.InvolvedObject.FieldPath == "" || e.Reason == "Failed" {
		return text.Line(e.Message)
	}
	if output = strings.TrimSpace(output); output == "" {
		return lead + "failed"
	}
	return lead + "failed\n  | " + output
}
