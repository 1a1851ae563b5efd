package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store/util/errs"
)

var cronJobResource = batchv1.SchemeGroupVersion.WithResource("cronjobs")

func (c *Client) listJobs(ctx context.Context, ns kube.Namespace) ([]batchv1.Job, error) {
	list, err := c.conn.Admin.Dynamic.Resource(kube.JobResource).Namespace(ns.Name()).
		List(ctx, metav1.ListOptions{Limit: 5000})
	if err != nil {
		return nil, err
	}
	jobs, err := object.As[batchv1.JobList](list.UnstructuredContent())
	return jobs.Items, err
}

func isRunOf(job batchv1.Job, cronJob string) bool {
	owner := metav1.GetControllerOf(&job)
	return owner != nil && owner.Kind == "CronJob" && owner.Name == cronJob
}

// endOf is empty for a job that has not ended.
func endOf(job batchv1.Job) batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) {
			return c
		}
	}
	return batchv1.JobCondition{}
}

// latestRun returns the job of a CronJob that has ended last, and how.
func latestRun(jobs []batchv1.Job, cronJob string) (latest batchv1.Job, end batchv1.JobCondition) {
	for _, job := range jobs {
		if c := endOf(job); isRunOf(job, cronJob) && c.Type != "" &&
			!c.LastTransitionTime.Before(&end.LastTransitionTime) {
			latest, end = job, c
		}
	}
	return latest, end
}

// The results of a Run.
const (
	RunRunning   = "running"
	RunSucceeded = "succeeded"
	RunFailed    = "failed"
)

// Run is one run of a cron job.
type Run struct {
	Result  string    `json:"result"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// ExitCode is left out while it runs, and once its pod is gone.
	ExitCode *int   `json:"exitCode,omitempty"`
	Pod      string `json:"pod,omitempty"`

	job string
}

// LatestRuns returns the run that each of a namespace's CronJobs has started last, by the CronJob's name.
func (c *Client) LatestRuns(ctx context.Context, ns kube.Namespace, app string) (map[string]Run, error) {
	jobs, err := c.listJobs(ctx, ns)
	if err != nil {
		return nil, err
	}
	pods, err := c.Pods(ctx, ns, app)
	if err != nil {
		return nil, err
	}
	// Times are to the second, and runs never overlap, so of two such the one that has not ended is the later.
	slices.SortStableFunc(jobs, func(a, b batchv1.Job) int {
		ended := func(job batchv1.Job) time.Time { return cmp.Or(endOf(job).LastTransitionTime.Time, time.Now()) }
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), ended(a).Compare(ended(b)))
	})
	runs := map[string]Run{}
	for _, job := range jobs {
		if owner := metav1.GetControllerOf(&job); owner != nil && owner.Kind == "CronJob" {
			runs[owner.Name] = describeRun(job, pods)
		}
	}
	return runs, nil
}

func describeRun(job batchv1.Job, pods []kube.Pod) Run {
	end := endOf(job)
	results := map[batchv1.JobConditionType]string{batchv1.JobComplete: RunSucceeded, batchv1.JobFailed: RunFailed}
	run := Run{
		Result: cmp.Or(results[end.Type], RunRunning), Started: job.CreationTimestamp.UTC(),
		Ended: end.LastTransitionTime.UTC(), job: job.Name,
	}
	for _, pod := range pods {
		if pod.Owner != job.UID {
			continue
		}
		run.Pod = pod.Name
		// The pod knows a moment before its job.
		if pod.Finished && len(pod.Containers) > 0 && pod.Containers[0].Ended != nil {
			ended := pod.Containers[0].Ended
			run.Result, run.Ended, run.ExitCode = RunSucceeded, ended.FinishedAt.UTC(), new(int(ended.ExitCode))
			if ended.ExitCode != 0 {
				run.Result = RunFailed
			}
		}
	}
	return run
}

// ErrStillRunning refuses a second run of a cron job beside the first.
var ErrStillRunning error = errs.Conflict.Errorf("its last run has not ended, and runs never overlap")

// RunNow runs a CronJob at once, and follows it to its end. A second call with the same mark only follows.
func (c *Client) RunNow(
	ctx context.Context, ns kube.Namespace, app, cronJob, mark string, follow Follower,
) (Exit, error) {
	name := cronJob + "-" + mark
	runs, err := c.LatestRuns(ctx, ns, app)
	if err != nil {
		return Exit{}, err
	}
	if last := runs[cronJob]; last.Result == RunRunning && last.job != name {
		return Exit{}, ErrStillRunning
	}
	job, err := c.startRun(ctx, ns, cronJob, name)
	if err != nil {
		return Exit{}, err
	}
	return c.Follow(ctx, ns, app, func(s *kube.Summary) bool { return s.Pod.Owner == job }, follow)
}

// StopRun ends a run of RunNow.
func (c *Client) StopRun(ctx context.Context, ns kube.Namespace, cronJob, mark string) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err := c.conn.Admin.Dynamic.Resource(kube.JobResource).Namespace(ns.Name()).Delete(ctx, cronJob+"-"+mark, options)
	if kube.IsGone(err) {
		return nil
	}
	return err
}

// startRun makes a job as its CronJob would, and enters it among that one's active jobs, which holds up its schedule.
func (c *Client) startRun(ctx context.Context, ns kube.Namespace, cronJob, name string) (types.UID, error) {
	cronJobs := c.conn.Admin.Dynamic.Resource(cronJobResource).Namespace(ns.Name())
	jobs := c.conn.Admin.Dynamic.Resource(kube.JobResource).Namespace(ns.Name())
	found, err := cronJobs.Get(ctx, cronJob, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	owner, err := object.As[batchv1.CronJob](found.Object)
	if err != nil {
		return "", err
	}
	job := &batchv1.Job{
		TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"},
		ObjectMeta: metav1.ObjectMeta{
			Name:            name,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, found.GroupVersionKind())},
		},
		Spec: owner.Spec.JobTemplate.Spec,
	}
	made, err := jobs.Create(ctx, object.FromConfigs(job)[0], metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		made, err = jobs.Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return "", err
	}
	active := []corev1.ObjectReference{
		{APIVersion: "batch/v1", Kind: "Job", Namespace: ns.Name(), Name: name, UID: made.GetUID()},
	}
	patch := fmt.Appendf(nil, `{"status":{"active":%s}}`, object.JSON(active))
	_, err = cronJobs.Patch(ctx, cronJob, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return made.GetUID(), err
}
