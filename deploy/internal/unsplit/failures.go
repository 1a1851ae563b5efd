package unsplit

import (
	"cmp"
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"dodo/store"
	"dodo/store/util/text"
)

// Failure is the last time that a container ended by itself, or that a scheduled job failed.
type Failure struct {
	Time   time.Time `json:"time"`
	Object string    `json:"object"`
	// Container and ExitCode are left out for a job whose pod is gone.
	Container string `json:"container,omitempty"`
	ExitCode  *int   `json:"exitCode,omitempty"`
	Reason    string `json:"reason"`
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
	reason := map[string]string{
		"OOMKilled": "it ran out of memory", "Error": "it exited with an error", "Completed": "it exited", "StartError": "it could not start",
	}[ended.Reason]
	return &Failure{
		Time: ended.FinishedAt.UTC(), Object: "Pod/" + pod, Container: c.Name, ExitCode: new(int(ended.ExitCode)), Reason: cmp.Or(reason, ended.Reason),
	}
}

// Failures lists those of an app's pods, and of its CronJobs whose latest run has failed, oldest first.
func (c *Cluster) Failures(ctx context.Context, space Space, app string, release []store.Object) ([]Failure, error) {
	pods, err := c.Pods(ctx, space, app)
	if err != nil {
		return nil, err
	}
	failures, err := c.failedRuns(ctx, space, release, pods)
	for _, pod := range pods {
		if pod.LastFailure != nil && !pod.ofJob && pod.State != "Terminating" {
			failures = append(failures, *pod.LastFailure)
		}
	}
	slices.SortStableFunc(failures, func(a, b Failure) int { return a.Time.Compare(b.Time) })
	return failures, err
}

// failedRuns asks the API server, as a CronJob's jobs need not have dodo's labels.
func (c *Cluster) failedRuns(ctx context.Context, space Space, release []store.Object, pods []Pod) ([]Failure, error) {
	cronJobs := slices.DeleteFunc(slices.Clone(release), func(o store.Object) bool { return o.Kind != "CronJob" })
	if len(cronJobs) == 0 {
		return nil, nil
	}
	list, err := c.admin.dynamic.Resource(batchv1.SchemeGroupVersion.WithResource("jobs")).Namespace(space.Namespace()).
		List(ctx, metav1.ListOptions{Limit: 5000})
	if err != nil {
		return nil, err
	}
	var jobs batchv1.JobList
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &jobs); err != nil {
		return nil, err
	}
	var failures []Failure
	for _, cronJob := range cronJobs {
		job, end := latestRun(jobs.Items, cronJob.Name)
		if end.Type != batchv1.JobFailed {
			continue
		}
		failure := Failure{Reason: text.Line(cmp.Or(end.Message, end.Reason))}
		for _, pod := range pods {
			if pod.owner == job.UID && pod.LastFailure != nil {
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
