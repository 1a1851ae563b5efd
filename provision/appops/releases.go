package appops

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"dodo/provision/appspec"
	"dodo/provision/authz"
	"dodo/provision/target"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
)

// maxSearched is how many commits of a repository are looked at for an app's releases.
const maxSearched = 2000

// The states of a Release, beside those of a job that has not brought it.
const (
	releaseRunning  = "running"
	releaseReplaced = "replaced"
	releasePending  = "pending"
)

// Release is one version of an app's file.
type Release struct {
	// Revision is the commit of the environment's repository, which a rollback takes. Commit is that of the code.
	Revision string    `json:"revision"`
	Commit   string    `json:"commit,omitempty"`
	Image    string    `json:"image,omitempty"`
	Version  string    `json:"version,omitempty"`
	User     string    `json:"user"`
	Time     time.Time `json:"time"`
	Message  string    `json:"message"`
	Job      string    `json:"job"`
	State    string    `json:"state"`
	// Collected means that dodo no longer has its image, so that it cannot come back.
	Collected bool `json:"collected,omitempty"`
}

// CanReturn reports whether a rollback to it would change something, and could work.
func (r Release) CanReturn() bool { return r.State == releaseReplaced && !r.Collected }

// ListReleases lists an app's latest, newest first.
func (s *Service) ListReleases(actor *authz.Actor, req Request, limit int) (list []Release, err error) {
	at, record, err := actor.ForApp(req.App).App(req.Target, req.App, store.Read)
	if err != nil {
		return nil, err
	}
	list, inForce, hasRunning := []Release{}, s.fileInForce(at, record), false
	for found, err := range s.versionsOf(at, req.App) {
		if err != nil || len(list) == limit {
			return list, err
		}
		switch {
		case found.hash == inForce && !hasRunning && found.State != releasePending:
			found.State, hasRunning = releaseRunning, true
		case found.State == string(task.Done):
			found.State = releaseReplaced
		}
		if record.Applied.Stopped && found.State == releaseRunning {
			found.State = "stopped"
		}
		list = append(list, found.Release)
	}
	return list, nil
}

// fileInForce is the hash of the app's file in the revision that runs, if one does.
func (s *Service) fileInForce(at target.Target, record store.App) string {
	commit := record.Applied.Commit
	if !record.IsBehind() {
		commit = at.Revision() // a later commit may have changed only what decides nothing
	}
	tree, err := s.Repos.Get(at.Repository()).At(commit)
	if err != nil {
		return ""
	}
	return versionHash(tree, target.AppPath(at, record.Name))
}

// versionHash is that of an app's file and, if they are in the repository, of its chart or its compose file's folder.
func versionHash(tree *repo.Tree, path string) string {
	hashes := []string{tree.Hash(path)}
	if file, err := appspec.ReadFile(tree, path); err == nil && file.IsOwn() {
		for _, name := range append(tree.Paths(strings.TrimSuffix(file.Source, "/")+"/"), file.Source) {
			hashes = append(hashes, name, tree.Hash(name))
		}
	}
	return store.Digest([]byte(strings.Join(hashes, " ")))
}

type version struct {
	Release
	hash  string
	image *store.KeptImage
}

// versionsOf yields each commit that has changed an app's file or its own source, back to the one that added it.
func (s *Service) versionsOf(at target.Target, app string) iter.Seq2[version, error] {
	return func(yield func(version, error) bool) {
		r, path := s.Repos.Get(at.Repository()), target.AppPath(at, app)
		var newer version
		var outcome store.Outcome
		searched := 0
		for entry, err := range r.Log(at.Revision()) {
			var tree *repo.Tree
			if err == nil {
				tree, err = r.At(entry.Commit)
			}
			if err != nil {
				yield(version{}, err)
				return
			}
			if newer.hash != "" && newer.hash != versionHash(tree, path) && !yield(newer, nil) {
				return
			}
			if searched++; !tree.Has(path) || searched > maxSearched {
				return
			}
			// A commit that was pushed below a later one has that one's job.
			if own, ok, _ := store.Outcomes.Read(s.Store, store.Key(at.Repository(), entry.Commit)); ok {
				outcome = own
			}
			newer = s.describeVersion(at, tree, path, entry, outcome)
		}
	}
}

func (s *Service) describeVersion(
	at target.Target, tree *repo.Tree, path string, entry repo.Entry, outcome store.Outcome,
) version {
	r := Release{
		Revision: entry.Commit, Time: entry.Time, Message: entry.Subject,
		User: outcome.User, Job: outcome.Job, State: outcome.State,
	}
	if r.State == "" || s.Jobs.Engine.IsUnfinished(r.Job) {
		r.State = releasePending
	}
	var image *store.KeptImage
	file, err := appspec.ReadFile(tree, path)
	switch {
	case err != nil: // it was below the commit that was checked
	case file.Image != nil:
		image = file.Image
		r.Commit, r.Image = file.Image.Commit, cmp.Or(file.Image.From, file.Image.Digest)
		r.Collected = !s.Images.Images.Of(at.Scope()).Has(file.Image.Digest)
	case file.RunsImage():
		r.Image = file.ImageName()
	default:
		r.Version = file.Version
	}
	return version{r, versionHash(tree, path), image}
}

// imageOfCode returns the image that was last built from a commit of an app's code.
func (s *Service) imageOfCode(at target.Target, app, typed string) (*store.KeptImage, bool) {
	const shortest = 4
	for found := range s.versionsOf(at, app) {
		if len(typed) >= shortest && strings.HasPrefix(found.Commit, strings.ToLower(typed)) {
			return found.image, true
		}
	}
	return nil, false
}
