package appops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"dodo/apps"
	"dodo/deploy/workload"
	"dodo/provision/appedit"
	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/clusters"
	"dodo/provision/jobs"
	"dodo/provision/release"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// CronJob is one of an app's, with how it has last gone.
type CronJob struct {
	App  string `json:"app"`
	Name string `json:"name"`
	apps.Cron
	// Next is left out while the app is stopped, and Last until it has run.
	Next time.Time     `json:"next,omitzero"`
	Last *workload.Run `json:"last,omitempty"`
}

// CronRequest names a cron job of an app.
type CronRequest struct {
	Request
	Name string
}

// AddCron gives an app a cron job, or replaces the one of that name.
func (s *Service) AddCron(ctx context.Context, actor *authz.Actor, req CronRequest, job apps.Cron) (jobs.Job, error) {
	edit := func(draft *change.Draft, app *appedit.Editor) error {
		draft.Message = fmt.Sprintf("Schedule %s of %s", req.Name, req.App)
		if app.RunsImage() {
			// An older chart knows no cron jobs.
			if err := app.ChangeChart(ctx, appedit.Settings{}); err != nil {
				return err
			}
		}
		return app.SetCron(req.Name, &job)
	}
	return s.Changes.Apply(ctx, actor.ForApp(req.App), s.editing(ctx, actor, req.Request, edit))
}

// RemoveCron takes one away, and ends any run of it.
func (s *Service) RemoveCron(ctx context.Context, actor *authz.Actor, req CronRequest) (jobs.Job, error) {
	edit := func(draft *change.Draft, app *appedit.Editor) error {
		if err := checkCron(app.App, req.Name); err != nil {
			return err
		}
		draft.Message = fmt.Sprintf("Remove the cron job %s of %s", req.Name, req.App)
		return app.SetCron(req.Name, nil)
	}
	return s.Changes.Apply(ctx, actor.ForApp(req.App), s.editing(ctx, actor, req.Request, edit))
}

func checkCron(a *appspec.App, name string) error {
	names := slices.Sorted(maps.Keys(a.ImageValues().Cron))
	if slices.Contains(names, name) {
		return nil
	}
	return errs.NotFound.Errorf("%s has no cron job %q%s", a.Name, text.Shorten(name, 40), text.Suggest(name, names)).
		Hint("list them with: ssh dodo cron list %s %s", a.Target, a.Name)
}

// ListCron lists the cron jobs of one app or, with none named, of all in an environment.
func (s *Service) ListCron(ctx context.Context, actor *authz.Actor, req Request) ([]CronJob, error) {
	at, err := actor.ForApp(req.App).Target(req.Target, store.Read)
	if err != nil {
		return nil, err
	}
	var records []store.App
	err = s.Store.View(func(tx *store.Tx) error {
		if req.App == "" {
			records = target.Apps(tx, at)
			return nil
		}
		record, err := target.FindApp(tx, at, req.App)
		records = []store.App{record}
		return err
	})
	if err != nil {
		return nil, err
	}
	list := []CronJob{}
	for _, record := range records {
		jobs, err := s.cronOf(ctx, at, record)
		if err != nil {
			return nil, err
		}
		list = append(list, jobs...)
	}
	return list, nil
}

func (s *Service) cronOf(ctx context.Context, at target.Target, record store.App) (list []CronJob, err error) {
	revision := record.InForce()
	if revision.Source != apps.ImageChart {
		return nil, nil
	}
	a, err := s.Loader.OpenRevision(ctx, at, record.Name, revision)
	if err != nil {
		return nil, err
	}
	cron := a.ImageValues().Cron
	var runs map[string]workload.Run
	if c := s.Clusters.Get(at.Cluster()); c != nil && len(cron) > 0 {
		err = c.Kube.Do(ctx, func(ctx context.Context) (err error) {
			runs, err = c.Workloads.LatestRuns(ctx, clusters.Namespace(at), record.Name)
			return err
		})
	}
	for _, name := range slices.Sorted(maps.Keys(cron)) {
		job := CronJob{App: record.Name, Name: name, Cron: cron[name]}
		if !revision.Stopped && !revision.AwaitsCode() {
			job.Next, _ = job.Cron.Next(time.Now()) // it was checked when it was added
		}
		if last, ok := runs[release.CronJobName(record.Name, name)]; ok {
			job.Last = &last
		}
		list = append(list, job)
	}
	return list, err
}

// findCron returns a cron job of the release in force.
func (s *Service) findCron(ctx context.Context, at target.Target, record store.App, name string) (CronJob, error) {
	a, err := s.Loader.OpenRevision(ctx, at, record.Name, record.InForce())
	if err != nil {
		return CronJob{}, err
	}
	if err := checkCron(a, name); err != nil {
		return CronJob{}, err
	}
	list, err := s.cronOf(ctx, at, record)
	if err != nil {
		return CronJob{}, err
	}
	return list[slices.IndexFunc(list, func(job CronJob) bool { return job.Name == name })], nil
}

// RunCron runs one at once, unless it is running.
func (s *Service) RunCron(ctx context.Context, actor *authz.Actor, req CronRequest) (jobs.Job, error) {
	actor = actor.ForApp(req.App)
	at, record, err := s.findRunning(actor, req.Request)
	if err != nil {
		return jobs.Job{}, err
	}
	job, err := s.findCron(ctx, at, record, req.Name)
	switch {
	case err != nil:
		return jobs.Job{}, err
	case job.Next.IsZero() || at.Cluster() == "":
		return jobs.Job{}, notRunning(at, req.App)
	case job.Last != nil && job.Last.Result == workload.RunRunning:
		return jobs.Job{}, errs.Conflict.Errorf("%s: %w", req.Name, workload.ErrStillRunning).
			Hint("follow it with: ssh dodo cron logs %s %s %s --follow", at, req.App, req.Name)
	}
	tasks := release.RunCronTasks(at, req.App, req.Name)
	return s.submit(actor, jobs.Request{Target: at, Tasks: tasks, Timeout: req.Timeout})
}

// CronLogs shows what the last run of one has printed. When following, it goes on with later runs.
func (s *Service) CronLogs(
	ctx context.Context, actor *authz.Actor, req CronRequest, opts LogOptions, show func(LogLine),
) error {
	at, record, err := actor.ForApp(req.App).App(req.Target, req.App, store.Logs)
	if err != nil {
		return err
	}
	job, err := s.findCron(ctx, at, record, req.Name)
	switch opts.Process = req.Name; {
	case err != nil:
		return err
	case opts.Follow:
	case job.Last == nil || job.Last.Pod == "":
		return errs.NotFound.Errorf("%s has no log yet", req.Name).
			Hint("run it now with: ssh dodo cron run %s %s %s", at, req.App, req.Name)
	default:
		opts.Pod = job.Last.Pod
	}
	return s.Logs(ctx, actor, req.Request, opts, show)
}
