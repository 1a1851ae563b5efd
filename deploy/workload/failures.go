package workload

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"dodo/deploy/kube"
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
	jobs, err := c.listJobs(ctx, ns)
	if err != nil {
		return nil, err
	}
	var failures []kube.Failure
	for _, cronJob := range cronJobs {
		job, end := latestRun(jobs, cronJob.Name)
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
