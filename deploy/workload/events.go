package workload

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
	"dodo/store"
	"dodo/store/util/text"
)

const maxEvents = 10

// Event is something that Kubernetes has said about an app.
type Event struct {
	Time    time.Time `json:"time"`
	Object  string    `json:"object"`
	Warning bool      `json:"warning"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
}

// Events returns the latest events of an app's objects and pods, oldest first.
func (c *Client) Events(ctx context.Context, ns kube.Namespace, app string, release []store.Object) ([]Event, error) {
	pods, err := c.Pods(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	list, err := c.conn.Admin.Core.Events(ns.Name()).List(ctx, metav1.ListOptions{Limit: 5000})
	if err != nil {
		return nil, err
	}
	ofApp := map[string]bool{}
	for _, o := range release {
		ofApp[o.Kind+"/"+o.Name] = true
	}
	for _, pod := range pods {
		ofApp["Pod/"+pod.Name] = true
	}
	events := []Event{}
	for _, e := range list.Items {
		about := e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name
		if !ofApp[about] {
			continue
		}
		at := e.LastTimestamp.Time
		if at.IsZero() {
			at = e.EventTime.Time
		}
		events = append(events, Event{
			Time:    at.UTC(),
			Object:  about,
			Warning: e.Type == corev1.EventTypeWarning,
			Reason:  e.Reason,
			Message: eventMessage(&e),
		})
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events[max(0, len(events)-maxEvents):], nil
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
	return lead + "failed" + text.QuoteLog(output)
}
