package appops

import (
	"cmp"
	"context"
	"io"

	"dodo/apps"
	"dodo/apps/backupfile"
	"dodo/provision/appedit"
	"dodo/provision/authz"
	"dodo/provision/change"
	"dodo/provision/jobs"
	"dodo/provision/plan"
	"dodo/provision/snapshots"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// BackUp starts the job that writes a backup of an app to w, until ctx ends. The job does not wait for w. Once it has
// ended, the caller must call finish, which does.
func (s *Service) BackUp(
	ctx context.Context, actor *authz.Actor, req Request, w io.Writer,
) (job jobs.Job, finish func() error, err error) {
	at, _, err := s.findRunning(actor, req)
	if err != nil {
		return job, nil, err
	}
	download, err := s.Backups.StartDownload(ctx, at, req.App, w)
	if err != nil {
		return job, nil, err
	}
	job, err = s.submit(actor, jobs.Request{Target: at, Tasks: download.Tasks, Timeout: req.Timeout})
	if err != nil {
		_ = download.Finish() // nothing was written
		return job, nil, err
	}
	return job, download.Finish, nil
}

// Restore asks for an app to come back from a backup, under any name and into any environment. It replaces an app of
// that name, with its data.
type Restore struct {
	Request
	// Backup is an archive. With none, From names one of App's backups in a target, perhaps in that of BackupTarget.
	Backup             io.Reader
	From, BackupTarget string
	// As, if there is one, is the name of a copy that stands beside App.
	As       string
	Settings appedit.Settings
}

// stage returns the name under which a restore's job finds its backup, with all of that but the data.
func (s *Service) stage(
	ctx context.Context, env store.Env, req Restore,
) (staged string, b backupfile.Backup, err error) {
	if req.From == "" {
		return s.Backups.Staging.Add(ctx, env, req.Backup)
	}
	err = s.Store.View(func(tx *store.Tx) error {
		targets, err := snapshots.Named(tx, env, req.BackupTarget)
		if err != nil {
			return err
		}
		found, err := snapshots.Find(tx, env, targets, req.App, req.From)
		if err == nil {
			staged = found.Reference()
			req.Notef("restoring backup %s of %s, from %s", found.ID, text.Stamp(found.Time), found.Target)
		}
		return err
	})
	if err != nil {
		return "", b, err
	}
	b, err = s.Backups.Describe(ctx, env, staged)
	return staged, b, err
}

// Restore changes nothing until the whole backup has arrived and is found sound.
func (s *Service) Restore(ctx context.Context, actor *authz.Actor, req Restore) (jobs.Job, error) {
	env, err := actor.Env(req.Target.Text, store.Write)
	if err != nil {
		return jobs.Job{}, err
	}
	if err := apps.CheckName("app", cmp.Or(req.As, req.App)); err != nil {
		return jobs.Job{}, err
	}
	staged, backup, err := s.stage(ctx, env, req)
	if err != nil {
		return jobs.Job{}, err
	}
	req.App = cmp.Or(req.As, req.App)
	if backup.Image != "" {
		done, err := s.Backups.RestoreImage(ctx, env, staged)
		if err != nil {
			s.Backups.Staging.Drop(staged)
			return jobs.Job{}, err
		}
		defer done()
	}
	var notes []string
	edit := func(draft *change.Draft) (err error) {
		if draft.Target.Scope() != env.ID {
			return target.ErrEnvGone
		}
		draft.Message, draft.Intent = "Restore "+req.App, plan.Restore{App: req.App, Staged: staged}
		notes, err = s.restoreFiles(ctx, draft, req, backup)
		return err
	}
	job, err := s.Changes.Apply(ctx, actor, change.Command{Target: req.Target, Options: req.Options, Edit: edit})
	// A commit that gets its job late still needs the backup.
	if now, _ := target.LoadEnv(s.Store, target.RefTo(env)); job.ID == "" && now.Pending.StagedBackup != staged {
		s.Backups.Staging.Drop(staged)
	}
	if err != nil {
		return job, err
	}
	for _, note := range notes {
		req.Notef("%s", note)
	}
	return job, nil
}

func (s *Service) restoreFiles(
	ctx context.Context, draft *change.Draft, req Restore, b backupfile.Backup,
) ([]string, error) {
	hasCluster := draft.Target.Cluster() != ""
	if !hasCluster && len(b.Volumes) > 0 {
		return nil, errs.Conflict.Errorf("the backup has volumes, and there is no cluster to put them in yet").
			Hint("restore it once there is one")
	}
	if _, exists := draft.Apps[req.App]; exists && req.As != "" {
		return nil, errs.Exists.Errorf("%s has an app %s already, and --as replaces none", draft.Target, req.As).
			Hint("choose another name, or remove that one with: %s %s --purge", draft.Target.Command("remove"), req.As)
	}
	kept, _, err := store.Kept.Read(s.Store, draft.Target.Ref().AppKey(req.App))
	if err != nil {
		return nil, err
	}
	if kept.Volumes && req.As != "" {
		return nil, errs.Exists.Errorf("a removed app %s has left its data, and --as replaces none", req.As).
			Hint("choose another name, or delete that data with: %s %s --purge", draft.Target.Command("remove"), req.As)
	}
	app, notes, err := s.Editors.FromBackup(ctx, draft, req.App, b)
	if err != nil {
		return nil, err
	}
	if req.As != "" {
		more, err := app.StandBeside()
		if err != nil {
			return nil, err
		}
		notes = append(notes, more...)
	}
	if !hasCluster && len(b.ChartSecrets) > 0 {
		notes = append(notes, "there is no cluster yet for the Secrets that the chart made, so it will make new ones; "+
			"to keep them, restore it again once there is one")
	}
	return notes, app.Apply(ctx, req.Settings)
}
