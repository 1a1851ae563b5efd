package monitor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"dodo/deploy/kube"
	"dodo/provision/alerts"
	"dodo/provision/clusters"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/text"
)

const (
	// calmDelays is how long an app must not have crashed. Kubernetes waits up to five minutes between restarts.
	calmDelays = 6
	// loopRestarts tell a crash loop from a crash.
	loopRestarts = 3
)

// checkApps looks at a target's apps. What needs their cluster stays as it is while that cannot be seen.
func (r *review) checkApps(ctx context.Context, at target.Target) error {
	records, err := target.ReadApps(r.Store, at)
	if err != nil {
		return err
	}
	c := r.Clusters.Get(at.Cluster())
	for _, record := range records {
		app := appReview{r, at, record}
		app.checkDeploy()
		isSeen := c != nil && c.IsUsable() && c.Kube.BestEffort(ctx, func(ctx context.Context) error {
			return errors.Join(app.checkPods(ctx, c), app.checkCron(ctx, c))
		}) == nil
		if !isSeen {
			r.keep(app.about("pods"))
			r.keep(app.about("cron"))
		}
	}
	return nil
}

type appReview struct {
	*review
	at     target.Target
	record store.App
}

func (a appReview) about(what string) string {
	return store.Key(what, a.at.Ref().AppKey(a.record.Name))
}

func (a appReview) alert(kind alerts.Kind, what, words, verb string) alerts.Alert {
	return alerts.Alert{
		Kind: kind, App: a.record.Name, Title: fmt.Sprintf("%s in %s %s", a.record.Name, a.at, what), Text: words,
		Command: a.at.Command(verb) + " " + a.record.Name,
	}
}

// checkDeploy quotes nothing of the job, whose error may hold what a build or a pod has printed.
func (a appReview) checkDeploy() {
	about := a.about("deploy")
	var id string
	build, _, _ := store.Builds.Read(a.Store, a.at.Ref().AppKey(a.record.Name)) // most apps have none
	job, _ := a.Engine.Get(build.Job)
	switch {
	case a.Engine.IsUnfinished(a.record.JobOfChange()) || a.Engine.IsUnfinished(build.Job):
		a.keep(about)
		return
	case a.record.Error != "":
		id = a.record.JobOfChange()
	case job.State == task.Failed && !a.hasChangedSince(job):
		id = job.ID
	default:
		return
	}
	alert := a.alert(alerts.Deploy, "has a deploy that failed", "Job "+id+" has failed.", "status")
	alert.Command = "ssh dodo job status " + id
	a.raise(about, alert)
}

// hasChangedSince reports whether somebody has dealt with the app after a deploy of its code, as by a rollback.
func (a appReview) hasChangedSince(deploy task.Job) bool {
	change, _ := a.Engine.Get(a.record.Job) // one that is no longer kept is older
	return change.Created.After(deploy.Ended)
}

func (a appReview) checkPods(ctx context.Context, c *clusters.Cluster) error {
	about, record := a.about("pods"), a.record
	// The pods of a change that is being tried are for its job to judge.
	if a.Engine.IsUnfinished(record.Job) {
		a.keep(about)
		return nil
	}
	// An app that a backup has paused looks well.
	if target.IsBusy(a.Engine, a.at, record.Name) {
		a.keep(about)
	}
	if !record.DataAllows(store.DataRun) {
		a.raiseIfItLasts(about, a.alert(alerts.AppDown, "is down", "It waits for its data.", "status"))
	}
	if !record.HasRelease() || record.Applied.Stopped || record.Applied.AwaitsCode() {
		return nil
	}
	health, err := c.Workloads.Health(ctx, clusters.Namespace(a.at), record.Name, record.Release)
	if err != nil {
		return err
	}
	if alert, ok := a.crashOf(health.Pods); ok {
		a.raise(about, alert)
	} else if !health.Ready {
		// Only dodo's own words for a pod's state go out, as Kubernetes' may quote the app's settings.
		words := "It has no pod that is ready."
		for _, pod := range health.Pods {
			if !pod.Ready && !pod.OfJob {
				words = fmt.Sprintf("Pod %s is not ready, and its state is %s.", pod.Name, pod.State)
			}
		}
		a.raiseIfItLasts(about, a.alert(alerts.AppDown, "is down", words, "status"))
	}
	return nil
}

func (a appReview) crashOf(pods []kube.Pod) (alert alerts.Alert, found bool) {
	for _, pod := range pods {
		last := pod.LastFailure
		if last == nil || pod.OfJob || a.now.Sub(last.Time) > calmDelays*a.Delay {
			continue
		}
		if last.OutOfMemory {
			words := fmt.Sprintf("Container %s of pod %s went over its limit of memory.", last.Container, pod.Name)
			return a.alert(alerts.OutOfMemory, "was killed for memory", words, "status"), true
		}
		if pod.Restarts >= loopRestarts || pod.State == "CrashLoopBackOff" || a.isFiring(a.about("pods")) {
			words := fmt.Sprintf("Pod %s has restarted %s, and last exited with code %d.",
				pod.Name, text.Count(pod.Restarts, "time"), *last.ExitCode)
			alert, found = a.alert(alerts.CrashLoop, "keeps crashing", words, "logs"), true
			alert.Command += " --previous"
		}
	}
	return alert, found
}

func (a appReview) checkCron(ctx context.Context, c *clusters.Cluster) error {
	failures, err := c.Workloads.Failures(ctx, clusters.Namespace(a.at), a.record.Name, a.record.Release)
	for _, failure := range failures {
		cronJob, isCron := strings.CutPrefix(failure.Object, "CronJob/")
		if !isCron {
			continue
		}
		name, isOwn := strings.CutPrefix(cronJob, release.CronJobName(a.record.Name, ""))
		words := fmt.Sprintf("The run of %s that ended at %s has failed.", name, text.Stamp(failure.Time))
		alert := a.alert(alerts.Cron, "has a cron job that failed: "+name, words, "status")
		if isOwn {
			alert.Command = fmt.Sprintf("ssh dodo cron logs %s %s %s", a.at, a.record.Name, name)
		}
		a.raise(store.Key(a.about("cron"), name), alert)
	}
	return err
}
