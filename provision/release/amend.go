package release

import (
	"context"
	"maps"
	"slices"

	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/util/errs"
)

// An app has what git wants (Desired) and what runs (Applied). After a change has failed they differ, and a new
// secret, a stop or a start must not bring that change back. Such a commit amends the release that runs, and the
// failed change goes on waiting.

const amendStep task.Kind[Amendment] = "app.amend"

// Amendment has the revision that git wants. Only its stopped state and the secrets named here are carried over to
// the release that runs.
type Amendment struct {
	target.AppRef
	Secrets []string `json:"secrets,omitempty"`
}

// AmendTasks apply an amendment.
func AmendTasks(m Amendment) *task.Task {
	claim := m.Claim()
	claim.Amends = true
	return task.Sequence("Update "+m.App, amendStep.Step("Apply it to the release that runs", m)).Claiming(claim)
}

// amend looks at what runs only now, as the change before it may have succeeded meanwhile.
func (s *Steps) amend(ctx context.Context, run *task.Run, m Amendment) error {
	app, err := s.Wanted(run, m.AppRef)
	if err != nil {
		return err
	}
	m.AppRef = app.Ref
	if !app.Record.HasRelease() {
		run.Note("a later job replaces it")
		return nil
	}
	amended := m.onto(app.Record.Applied)
	spec, err := s.Loader.Load(ctx, app.Target, m.App, amended)
	if err != nil {
		return err
	}
	amended.Hash, amended.Patches = spec.Revision.Hash, spec.Revision.Patches
	switch amended.Hash {
	case m.Revision.Hash:
		// Nothing is left of the failed change.
		return s.InstallAndPublish(ctx, run, m.AppRef)
	case app.Record.Applied.Hash:
		run.Note("nothing changes for it")
		return nil
	}
	return s.InstallAndPublish(ctx, run, m.At(amended))
}

// onto returns a running revision with the amendment's stopped state and secrets. Its hashes are still the old ones.
func (m Amendment) onto(running store.Revision) store.Revision {
	commits := map[string]string{}
	maps.Copy(commits, running.SecretCommits)
	for _, secret := range m.Secrets {
		if slices.Contains(running.Secrets, secret) {
			commits[secret] = m.Revision.Commit
		}
	}
	running.SecretCommits, running.Stopped = commits, m.Revision.Stopped
	return running
}

// StoppedError refuses to try a failed change on an app that is stopped, where it would pass without having run.
func StoppedError(at target.Target, app string) error {
	return errs.Conflict.Errorf("%s is stopped, so the change that failed cannot be tried", app).
		Hint("start it first with: %s %s", at.Command("start"), app)
}
