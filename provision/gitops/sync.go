package gitops

import (
	"context"
	"maps"
	"slices"

	"dodo/provision/appdata"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/drift"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/release"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
)

// Sync makes the cluster what git says. It tries failed changes again, and repairs even while repair is paused. With
// nothing to do it writes nothing.
func (s *Service) Sync(
	ctx context.Context, actor *authz.Actor, name target.Name, opts change.Options,
) (jobs.Job, error) {
	ws, err := s.Changes.LockFor(ctx, actor, name, store.Write, new(source.Session))
	if err != nil {
		return jobs.Job{}, err
	}
	defer ws.Unlock()
	if ws.Held != nil {
		return jobs.Job{}, ws.Held
	}
	if err := s.Jobs.CheckBacklog(actor); err != nil {
		return jobs.Job{}, err
	}
	planned, repairs, err := s.planSync(ws.Snapshot, opts)
	if err != nil {
		return jobs.Job{}, err
	}
	c := change.Change{Plan: planned, Commit: ws.Head.Commit, Title: "Sync " + name.Text, Timeout: opts.Timeout}
	c.Extra.Arrange = func(title string, tasks []*task.Task) *task.Task {
		return drift.RepairTasks(title, ws.Target, append(tasks, repairs...))
	}
	var job jobs.Job
	err = actor.Update(func(tx *store.Tx) error {
		job = s.Changes.Submit(tx, actor.Name(), c)
		actor.Started(job.ID)
		return nil
	})
	return job, err
}

// planSync has a task for each app that is behind, and a repair for each of the others.
func (s *Service) planSync(now target.Snapshot, opts change.Options) (plan.Plan, []*task.Task, error) {
	at := now.Target
	planned := plan.Plan{Target: at}
	var repairs []*task.Task
	for _, app := range slices.Sorted(maps.Keys(now.Apps)) {
		record := now.Apps[app]
		isChanging := target.IsChanging(s.Jobs.Engine, at, record)
		switch {
		case !record.DataAllows(store.DataRun):
			opts.Notef("%s is left out: %v", app, appdata.MissingError(at, record))
		case !record.DataAllows(store.DataChange) && isChanging:
			opts.Notef("%s is left out, as job %s is changing its data", app, record.Job)
		case !record.DataAllows(store.DataChange):
			return planned, nil, appdata.UnfinishedError(at, record)
		case record.StoppedUnderChange():
			opts.Notef("%v", release.StoppedError(at, app))
			repairs = append(repairs, drift.RepairAppTask(at, app))
		case !record.IsBehind() || isChanging && record.Applied.Hash != "":
			repairs = append(repairs, drift.RepairAppTask(at, app))
		case record.Desired.Hash == "":
			planned.Remove = append(planned.Remove, app)
		default:
			planned.Install = append(planned.Install, target.RefToApp(at, app).At(record.Desired))
		}
	}
	return planned, repairs, nil
}
