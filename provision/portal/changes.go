package portal

import (
	"context"
	"fmt"

	"dodo/apps"
	"dodo/apps/builtin/pages"
	"dodo/provision/appedit"
	"dodo/provision/appops"
	"dodo/provision/jobs"
	"dodo/provision/offsite"
	"dodo/provision/task"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

type appChanges struct{ member }

func installOrUpdate(isInstalled bool) string {
	if isInstalled {
		return "app update"
	}
	return "app install"
}

func (c appChanges) Submit(ctx context.Context, before, after apps.Form) (string, error) {
	return c.auditedJob(installOrUpdate(after.Installed), after.Name, func() (jobs.Job, error) {
		return c.backend.Apps.SubmitForm(ctx, c.actor, c.env.Name, before, after)
	})
}

func (c appChanges) SubmitCompose(ctx context.Context, form pages.Compose) (string, error) {
	return c.auditedJob(installOrUpdate(form.Installed), form.Name, func() (jobs.Job, error) {
		// This checks the member's rights before their file is read. A folder would lose its other files.
		if _, err := appViews(c).Catalog(); err != nil {
			return jobs.Job{}, err
		}
		if form.Installed {
			if _, err := appViews(c).ComposeFile(ctx, form.Name); err != nil {
				return jobs.Job{}, err
			}
		}
		chart, err := apps.PackComposeFile([]byte(form.File))
		if err != nil {
			return jobs.Job{}, err
		}
		settings := appedit.Settings{Archive: chart.Archive, Network: form.Network, Auth: form.Auth}
		if form.Variables != "" {
			settings.Image.EnvFile = []byte(form.Variables)
		}
		if form.Installed {
			return c.backend.Apps.Update(ctx, c.actor, appops.Update{Request: c.app(form.Name), Settings: settings})
		}
		return c.backend.Apps.Install(ctx, c.actor, appops.Install{Request: c.app(form.Name), Settings: settings})
	})
}

func (c appChanges) Act(ctx context.Context, name string, action pages.Action) (string, error) {
	command, ops, req := "app "+string(action), c.backend.Apps, c.app(name)
	if action == pages.BackUp {
		command = "backup run"
	}
	return c.auditedJob(command, name, func() (jobs.Job, error) {
		switch action {
		case pages.Start, pages.Stop:
			return ops.SetStopped(ctx, c.actor, appops.SetStopped{Request: req, Stopped: action == pages.Stop})
		case pages.Restart:
			return ops.Restart(c.actor, req)
		case pages.Update:
			return ops.Update(ctx, c.actor, appops.Update{Request: req})
		case pages.Discard:
			return ops.Discard(ctx, c.actor, req)
		case pages.BackUp:
			return c.backend.Offsite.Run(c.actor, offsite.Request{Env: c.env.Name, App: name})
		}
		return jobs.Job{}, errs.Internal.Errorf("there is no action %q", action)
	})
}

func (c appChanges) RollBack(ctx context.Context, app, revision string) (string, error) {
	return c.auditedJob("app rollback", app+" "+revision, func() (jobs.Job, error) {
		return c.backend.Apps.Rollback(ctx, c.actor, appops.Rollback{Request: c.app(app), Revision: revision})
	})
}

func (c appChanges) Restore(ctx context.Context, app string, from pages.Backup, as string) (string, error) {
	subject := app + " --from " + from.ID
	if as != "" {
		subject += " --as " + as
	}
	return c.auditedJob("app restore", subject, func() (jobs.Job, error) {
		req := appops.Restore{Request: c.app(app), From: from.ID, BackupTarget: from.Target, As: as}
		return c.backend.Apps.Restore(ctx, c.actor, req)
	})
}

func (c appChanges) Remove(ctx context.Context, app string, purge bool) (string, error) {
	return c.auditedJob("app remove", fmt.Sprintf("%s --purge=%v", app, purge), func() (jobs.Job, error) {
		return c.backend.Apps.Remove(ctx, c.actor, appops.Remove{Request: c.app(app), Purge: purge})
	})
}

func (c appChanges) PurgeKept(ctx context.Context, app string) (string, error) {
	return c.auditedJob("app remove", app+" --purge=true", func() (jobs.Job, error) {
		return c.backend.Apps.Remove(ctx, c.actor, appops.Remove{Request: c.app(app), Purge: true, OnlyKept: true})
	})
}

type jobControl struct{ member }

func (j jobControl) Follow(ctx context.Context, id string, show func(pages.Task)) error {
	return errorOf(j.backend.Jobs.Follow(ctx, j.actor, id, func(job jobs.Job) { show(taskOf(job.Task)) }))
}

func taskOf(t jobs.Task) pages.Task {
	view := pages.Task{
		Title: t.Title, State: string(t.State), Note: text.FirstLine(t.Note), Trouble: troubleOf(t.Error),
		Ended: t.State.Ended(),
	}
	// A note that names a cause is put in plain words, and any other stays beside its step.
	if stuck := troubleOf(t.Note); t.State == task.Waiting && stuck != nil && stuck.Cause != "" {
		view.Trouble, view.Note = stuck, ""
	}
	for _, child := range t.Tasks {
		view.Tasks = append(view.Tasks, taskOf(child))
	}
	return view
}

func (j jobControl) Retry(id string) error {
	return j.audited("job retry", id, func() error { return errorOf(j.backend.Jobs.Retry(j.actor, id, 0)) })
}

func (j jobControl) Cancel(ctx context.Context, id string) error {
	return j.audited("job cancel", id, func() error { return errorOf(j.backend.Jobs.Cancel(ctx, j.actor, id)) })
}
