package pages

import (
	"context"
	"net/url"

	"dodo/apps"
)

// jobURL names the app to which the job's page leads back, if there is one.
func jobURL(id, app string) string {
	if app == "" {
		return "/jobs/" + url.PathEscape(id)
	}
	return "/jobs/" + url.PathEscape(id) + "?app=" + url.QueryEscape(app)
}

type jobView struct {
	ID, App string
	Task
}

// Stuck returns what a job that has not ended is waiting for in vain, if anything.
func (t Task) Stuck() *Trouble {
	if t.Ended {
		return nil
	}
	for _, child := range t.Tasks {
		if trouble := child.Stuck(); trouble != nil {
			return trouble
		}
	}
	return t.Trouble
}

func (v appPages) job() jobView {
	job := jobView{ID: v.r.PathValue("id"), App: v.r.URL.Query().Get("app")}
	if apps.CheckName("app", apps.OwnerOf(job.App)) != nil {
		job.App = ""
	}
	return job
}

func (v appPages) jobPage() {
	ctx, enough := context.WithCancel(v.ctx)
	defer enough()
	job := v.job()
	err := v.do.Jobs.Follow(ctx, job.ID, func(t Task) {
		job.Task = t
		enough()
	})
	// Once it has shown the job, Follow may end with the cancellation.
	if job.Title != "" {
		err = nil
	}
	v.showOrRefuse("job", job.Title, job, err)
}

func (v appPages) liveJob() {
	send, job := v.stream("progress"), v.job()
	err := v.do.Jobs.Follow(v.ctx, job.ID, func(t Task) {
		job.Task = t
		send(job)
	})
	// After an error, the browser connects again.
	if err == nil {
		v.endStream()
	}
}

func (v appPages) retryJob() {
	job := v.job()
	v.done(v.do.Jobs.Retry(job.ID), jobURL(job.ID, job.App))
}

func (v appPages) cancelJob() {
	job := v.job()
	v.done(v.do.Jobs.Cancel(v.ctx, job.ID), jobURL(job.ID, job.App))
}
