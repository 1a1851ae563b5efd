package provision

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// An app has what git wants (Desired) and what runs (Applied). After a change
// has failed they differ, and a new secret, a stop or a start must not bring
// that change back. Such a commit amends the release that runs, and the failed
// change goes on waiting.

const amendStep task.Kind[amendment] = "app.amend"

// amendment has the revision that git wants. Only its stopped state and the
// secrets named here are carried over to the release that runs.
type amendment struct {
	appRef
	Secrets []string `json:"secrets,omitempty"`
}

// amendmentOf reports whether what a tree asks of an app is an amendment, and not a new release.
func (ws *workspace) amendmentOf(tree *repo.Tree, a *app) (amendment, bool) {
	record, named := ws.known[a.name], a.name == ws.again
	if !record.HasRelease() || a.revision.SpecHash != record.Desired.SpecHash || named && !ws.amends {
		return amendment{}, false
	}
	// A release that is applied with no pods would count as good without having run.
	stopsUnproven := a.revision.Stopped && !record.Desired.Stopped && record.Desired.SpecHash != record.Applied.SpecHash
	if record.Error == "" && record.ChangeJob == "" && !stopsUnproven {
		return amendment{}, false
	}
	wanted := record.Desired
	wanted.Hash, wanted.Patches = a.revision.Hash, a.revision.Patches
	m := amendment{appRef: appRef{siteRef: ws.site.ref(), App: a.name, Revision: wanted}}
	for _, secret := range record.Secrets() {
		path := secretPath(secret)
		isSet := tree.Has(path) && (secret == ws.secret || tree.Hash(path) != ws.head.Hash(path))
		named = named || isSet
		if isSet || tree.Has(path) && slices.Contains(record.Amending, secret) {
			m.Secrets = append(m.Secrets, secret)
		}
	}
	return m, named || wanted.Hash != record.Desired.Hash
}

func amendTree(m amendment) *task.Task {
	claim := m.claim()
	claim.Amends = true
	return task.Sequence("Update "+m.App, amendStep.Step("Apply it to the release that runs", m)).Claiming(claim)
}

// amend looks at what runs only now, as the change before it may have succeeded meanwhile.
func (s *Service) amend(ctx context.Context, run *task.Run, m amendment) error {
	at, record, err := s.target(run, &m.appRef)
	if err != nil {
		return err
	}
	if !record.HasRelease() {
		run.Note("a later job replaces it")
		return nil
	}
	amended := m.onto(record.Applied)
	a, err := s.loadRevision(ctx, at, m.App, amended)
	if err != nil {
		return err
	}
	amended.Hash, amended.Patches = a.revision.Hash, a.revision.Patches
	switch amended.Hash {
	case m.Revision.Hash:
		// Nothing is left of the failed change.
	case record.Applied.Hash:
		run.Note("nothing changes for it")
		return nil
	default:
		m.Revision = amended
	}
	return s.applyAndPublish(ctx, run, m.appRef)
}

// onto returns a running revision with the amendment's stopped state and secrets. Its hashes are still the old ones.
func (m amendment) onto(running store.Revision) store.Revision {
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

// treeOf returns the files that a revision was made from, with the secrets that it has been given since.
func treeOf(r *repo.Repo, revision store.Revision) (*repo.Tree, error) {
	tree, err := r.At(revision.Commit)
	if err != nil {
		return nil, err
	}
	for secret, commit := range revision.SecretCommits {
		later, err := r.At(commit)
		if err != nil {
			return nil, err
		}
		tree.Take(later, secretPath(secret))
	}
	return tree, nil
}

func stoppedError(at site, app string) error {
	return fmt.Errorf("%s is stopped, so the change that failed cannot be tried; start it first with: %s %[1]s", app, at.command("start"))
}
