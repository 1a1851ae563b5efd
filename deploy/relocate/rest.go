package relocate

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/apply"
	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/deploy/volume"
	"dodo/store"
)

// AwaitJobs returns once no job of a namespace has a pod that runs.
func (c *Client) AwaitJobs(ctx context.Context, ns kube.Namespace, progress kube.Progress) error {
	return c.conn.AwaitPods(ctx, ns, "", func(pods []*kube.Summary) (bool, error) {
		i := slices.IndexFunc(pods, func(s *kube.Summary) bool { return s.Pod.OfJob && !s.Finished && !s.Pod.Down })
		if i >= 0 {
			progress("waiting for the job's pod "+pods[i].Name+" to end", false)
		}
		return i < 0, nil
	})
}

// Quiet ends what still runs in a namespace whose workloads have been scaled to zero: jobs, and dodo's own pods but for
// the movers. It returns once all other pods are gone, by the API server's own word, as a watch may lag.
func (c *Client) Quiet(ctx context.Context, ns kube.Namespace, progress kube.Progress) error {
	admin := apply.AsAdmin(c.conn, ns, "")
	for {
		if err := c.deleteUnfinishedJobs(ctx, admin); err != nil {
			return err
		}
		list, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, metav1.ListOptions{
			LabelSelector: kube.AppLabel, FieldSelector: "status.phase!=Succeeded,status.phase!=Failed",
		})
		if err != nil {
			return err
		}
		pods := slices.DeleteFunc(list.Items, func(p corev1.Pod) bool {
			return volume.IsMover(p.Labels[kube.AppLabel]) || isOnlyDraining(p)
		})
		if len(pods) == 0 {
			return nil
		}
		for _, pod := range pods {
			if len(pod.OwnerReferences) > 0 || pod.DeletionTimestamp != nil {
				continue
			}
			if err := admin.Delete(ctx, podObject(pod)); err != nil {
				return err
			}
		}
		progress("pod "+pods[0].Name+" has not stopped yet", false)
		if err := c.awaitEnd(ctx, ns, pods[0]); err != nil {
			return err
		}
	}
}

// Hurry gives the apps' pods a second to end, in place of their own grace.
func (c *Client) Hurry(ctx context.Context, ns kube.Namespace) error {
	return c.conn.Admin.Core.Pods(ns.Name()).DeleteCollection(ctx,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(1))}, metav1.ListOptions{LabelSelector: kube.AppLabel})
}

// isOnlyDraining holds for a pod that waits out its last requests, as it does beside its successor in every rollout.
// With no volume, it can change nothing that is copied.
func isOnlyDraining(pod corev1.Pod) bool {
	hasClaim := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil
	})
	drains := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return c.Lifecycle != nil && c.Lifecycle.PreStop != nil && c.Lifecycle.PreStop.Sleep != nil
	})
	return pod.DeletionTimestamp != nil && drains && !hasClaim
}

func podObject(pod corev1.Pod) store.Object {
	return store.Object{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
}

// awaitEnd does not wait for Kubernetes to tidy up after a pod whose containers have all ended. It returns after a
// second at the latest, as a job may have made the pod just now.
func (c *Client) awaitEnd(ctx context.Context, ns kube.Namespace, pod corev1.Pod) error {
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = c.conn.AwaitPods(brief, ns, "", func(pods []*kube.Summary) (bool, error) { // the caller looks again
		return !slices.ContainsFunc(pods, func(s *kube.Summary) bool { return s.UID == pod.UID && !s.Finished }), nil
	})
	return context.Cause(ctx)
}

func (c *Client) deleteUnfinishedJobs(ctx context.Context, admin apply.Applier) error {
	jobs, err := c.conn.Admin.Dynamic.Resource(kube.JobResource).Namespace(admin.Namespace.Name()).
		List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, job := range jobs.Items {
		if !kube.Summarize(&job).Finished {
			if err := admin.Delete(ctx, object.Identify(&job)); err != nil {
				return err
			}
		}
	}
	return nil
}

// StopMovers removes those of all apps, and does not wait.
func (c *Client) StopMovers(ctx context.Context, ns kube.Namespace) error {
	list, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, metav1.ListOptions{LabelSelector: kube.AppLabel})
	if err != nil {
		return err
	}
	var movers []store.Object
	for _, pod := range list.Items {
		if volume.IsMover(pod.Labels[kube.AppLabel]) {
			movers = append(movers, podObject(pod))
		}
	}
	return apply.AsAdmin(c.conn, ns, "").Prune(ctx, movers, nil)
}
