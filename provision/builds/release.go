package builds

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dodo/provision/appedit"
	"dodo/provision/change"
	"dodo/provision/plan"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// takeBackTimeout bounds what a deploy still does after it has failed, or was cut short.
const takeBackTimeout = 30 * time.Second

// release commits the image, and follows the job that this starts. The branch moves only once that is done, so the same
// push can be tried again.
func (s *Service) release(ctx context.Context, run *task.Run, d deploy) error {
	a, err := s.subjectOf(d)
	if err != nil {
		return err
	}
	build, err := s.buildOf(run, d)
	if err != nil {
		return err
	}
	if build.Image.Digest == "" {
		return errForgotten
	}
	if build.ReleaseJob == "" || build.Retries != run.Retries {
		if err := s.commit(ctx, run, a, d, &build); err != nil {
			return err
		}
	}
	if err := s.mirror(ctx, run, build.ReleaseJob); err != nil {
		if task.Interrupted(ctx) {
			return err
		}
		return errors.Join(err, s.takeBack(context.WithoutCancel(ctx), run, a, d, build))
	}
	run.Note("")
	if !d.isPreview() {
		if err := a.code.SetDefault(d.Branch); err != nil {
			return err
		}
	}
	if a.code.Wanted(d.Branch) == "" {
		return nil // it was deleted meanwhile
	}
	return a.code.SetBranch(ctx, d.Branch, build.Commit)
}

func (s *Service) commit(ctx context.Context, run *task.Run, a codeApp, d deploy, build *store.Build) error {
	_, err := s.Changes.ApplyFor(ctx, a.at, run.Author, func(draft *change.Draft) error {
		draft.Message = fmt.Sprintf("Release %s of %s", repo.Short(build.Commit), d.App)
		if draft.Apps[d.App].Error != "" {
			draft.Intent = plan.Redo{App: d.App}
		}
		draft.Extra.Started = func(tx *store.Tx, job string) {
			// A commit that a crash has parted from its job has been given another since.
			if record, _ := store.Apps.Get(tx, d.Key()); record.IsBehind() {
				job = record.JobOfChange()
			}
			build.ReleaseJob, build.Retries = job, run.Retries
			store.Builds.Put(tx, d.Key(), *build)
		}
		if d.isPreview() && a.code.Wanted(d.Branch) == "" {
			return errs.Conflict.Errorf("the branch %s has been deleted", d.Branch)
		}
		return s.writeImage(ctx, draft, d, build.Image)
	})
	return err
}

func (s *Service) writeImage(ctx context.Context, draft *change.Draft, d deploy, image store.KeptImage) error {
	record := draft.Apps[d.owner()]
	if record.Desired.Hash == "" || !record.Desired.Built {
		return errForgotten
	}
	app, err := s.Editors.Open(ctx, draft, d.owner(), record.Desired)
	if err != nil {
		return err
	}
	if err := app.ChangeChart(ctx, appedit.Settings{}); err != nil {
		return err
	}
	if d.isPreview() {
		return app.WritePreview(d.App, d.Branch, image)
	}
	return app.Apply(ctx, appedit.Settings{Image: appedit.ImageSettings{Kept: &image, IsDeploy: true}})
}

// mirror shows another job as this step's own progress, and ends as that does.
func (s *Service) mirror(ctx context.Context, run *task.Run, id string) error {
	newOutput, announced := s.Engine.OutputReader(id), map[string]bool{}
	job, err := s.Engine.Follow(ctx, id, func(job task.Job) bool {
		note, stuck := job.Note, false
		for step := range job.All() {
			if step.Kind == "" || step.State == task.Queued {
				continue
			}
			if !announced[step.Title] {
				announced[step.Title] = true
				run.Print("-> " + step.Title)
			}
			if !step.State.Ended() {
				note, stuck = step.Note, step.State == task.Waiting
			}
		}
		for _, line := range newOutput() {
			run.Print(line)
		}
		run.Await(note, stuck)
		return true
	})
	if err != nil || job.State == task.Done {
		return err
	}
	return errors.New(job.Error)
}

// takeBack leaves nothing of a deploy that has failed, so that later commands act on the code that runs. The first
// image of an app stays, as a setting may be all that it lacks.
func (s *Service) takeBack(ctx context.Context, run *task.Run, a codeApp, d deploy, build store.Build) error {
	ctx, cancel := context.WithTimeout(ctx, takeBackTimeout)
	defer cancel()
	// As a rule it has ended. Until it has, it may yet succeed.
	_ = s.Engine.Cancel(build.ReleaseJob, "the end of job "+run.JobID)
	if _, err := s.Engine.Follow(ctx, build.ReleaseJob, func(task.Job) bool { return true }); err != nil {
		return nil
	}
	errStays := errors.New("there is nothing to take back")
	job, err := s.Changes.ApplyFor(ctx, a.at, run.Author, func(draft *change.Draft) error {
		record := draft.Apps[d.App]
		draft.Message = fmt.Sprintf("Drop the failed release %s of %s", repo.Short(build.Commit), d.App)
		switch {
		case record.JobOfChange() != build.ReleaseJob || record.Applied.Hash == record.Desired.Hash:
			return errStays
		case record.Applied.Hash == "" && d.isPreview():
			return s.Editors.RemovePreview(draft, d.App)
		case record.Applied.KeptImage == "" ||
			record.Applied.KeptImage == build.Image.Digest && record.Applied.Code == build.Commit:
			return errStays
		}
		running, err := s.Loader.OpenRevision(ctx, a.at, d.App, record.Applied)
		if err != nil {
			return err
		}
		return s.writeImage(ctx, draft, d, *running.Image)
	})
	if errors.Is(err, errStays) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("the failed release stays in git (%v); drop it with: %s %s",
			err, a.at.Command("discard"), d.App)
	}
	// It is only waited for so that the user's next command finds it done.
	_, _ = s.Engine.Follow(ctx, job.ID, func(job task.Job) bool { return job.State != task.Waiting })
	return nil
}
