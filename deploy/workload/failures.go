package workload

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
	"dodo/store/util/text"
)

// Failures lists those of an app's pods, and of its CronJobs whose latest run has failed, oldest first.
// If the jobs cannot be read, it returns the pods' failures beside the error.
func (c *Client) Failures(
	ctx context.Context, ns kube.Namespace, app string, release []store.Object,
) ([]kube.Failure, error) {
	pods, err := c.Pods(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	failures, err := c.failedRuns(ctx, ns, release, pods)
	for _, pod := range pods {
		if pod.LastFailure != nil && !pod.OfJob && pod.State != "Terminating" {
			failures = append(failures, *pod.LastFailure)
		}
	}
	slices.SortStableFunc(failures, func(a, b kube.Failure) int { return a.Time.Compare(b.Time) })
	return failures, err
}

// failedRuns asks the API server, as a CronJob's jobs need not have dodo's labels.
func (c *Client) failedRuns(
	ctx context.Context, ns kube.Namespace, release []store.Object, pods []kube.Pod,
) ([]kube.Failure, error) {
	cronJobs := slices.DeleteFunc(slices.Clone(release), func(o store.Object) bool { return o.Kind != "CronJob" })
	if len(cronJobs) == 0 {
		return nil, nil
	}
	list, err := c.conn.Admin.Dynamic.Resource(batchv1.SchemeGroupVersion.WithResource("jobs")).Namespace(ns.Name()).
		List(ctx, metav1.ListOptions{Limit: 5000})
	if err != nil {
		return nil, err
	}
	jobs, err := object.As[batchv1.JobList](list.UnstructuredContent())
	if err != nil {
		return nil, err
	}
	var failures []kube.Failure
	for _, cronJob := range cronJobs {
		job, end := latestRun(jobs.Items, cronJob.Name)
		if end.Type != batchv1.JobFailed {
			continue
		}
		failure := kube.Failure{Reason: text.Line(cmp.Or(end.Message, end.Reason))}
		for _, pod := range pods {
			if pod.Owner == job.UID && pod.LastFailure != nil {
				failure = *pod.LastFailure
			}
		}
		failure.Time, failure.Object = end.LastTransitionTime.UTC(), cronJob.String()
		failures = append(failures, failure)
	}
	return failures, nil
}

// latestRun returns the job of a CronJob that has ended last, and how.
func latestRun(jobs []batchv1.Job, cronJob string) (latest batchv1.Job, end batchv1.JobCondition) {
	for _, job := range jobs {
		owner := metav1.GetControllerOf(&job)
		if owner == nil || owner.Kind != "CronJob" || owner.Name != cronJob {
			continue
		}
		for _, c := range job.Status.Conditions {
			ended := c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
			if ended && !c.LastTransitionTime.Before(&end.LastTransitionTime) {
				latest, end = job, c
			}
		}
	}
	return latest, end
}
