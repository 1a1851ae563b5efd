package target

import (
	"strings"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Snapshot is a target at one moment: the files on its main, and the records of its apps.
type Snapshot struct {
	Target Target
	Repo   *repo.Repo
	Head   *repo.Tree
	Apps   map[string]store.App
}

// TakeSnapshot reads a target that takes changes. It stays true only while the repository is locked.
func TakeSnapshot(tx *store.Tx, r *repo.Repo, at Target) (Snapshot, error) {
	now, err := at.Reload(tx)
	if err != nil {
		return Snapshot{}, err
	}
	head, err := HeadTree(r)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Target: now, Repo: r, Head: head}
	if now.Ref() == Fleet.Ref() {
		snapshot.Apps = fleetApps(tx, head)
	} else {
		snapshot.Apps = AppsByName(tx, now)
	}
	return snapshot, nil
}

// HeadTree returns the files on a repository's main.
func HeadTree(r *repo.Repo) (*repo.Tree, error) {
	head, err := r.Head()
	if err != nil {
		return nil, err
	}
	return r.At(head)
}

// fleetApps stands in for the records of the fleet's files, which belong to no one cluster.
func fleetApps(tx *store.Tx, tree *repo.Tree) map[string]store.App {
	byName := map[string]store.App{}
	names, _ := AppNames(Fleet, tree) // the tree has been accepted
	for _, name := range names {
		byName[name] = store.App{Name: name, Desired: store.Revision{Hash: tree.Commit}}
	}
	for _, record := range store.Apps.Scan(tx, infraApps) {
		if chosen, ok := byName[record.Name]; ok && record.Desired.Clusters != "" && chosen.Error == "" {
			byName[record.Name] = record
		}
	}
	return byName
}

// ReadApp returns an app's record as a snapshot of head would have it, or else an empty one.
func ReadApp(st *store.Store, ref AppRef, head *repo.Tree) (record store.App, err error) {
	err = st.View(func(tx *store.Tx) error {
		if ref.Ref == Fleet.Ref() {
			record = fleetApps(tx, head)[ref.App]
		} else {
			record, _ = store.Apps.Get(tx, ref.Key())
		}
		return nil
	})
	return record, err
}

// NoSuchApp refuses a name that is none of its apps.
func (s Snapshot) NoSuchApp(name string) error { return NoSuchApp(s.Target, name, s.Apps) }

// TreeAt returns the files of a revision that a user has typed, such as HEAD~1.
func (s Snapshot) TreeAt(revision string) (*repo.Tree, error) {
	commit, err := s.Repo.Resolve(s.Head.Commit, revision)
	if err != nil {
		return nil, errs.NotFound.Errorf("%w", err).Hint("see the revisions with: %s", s.Target.HistoryCommand())
	}
	return s.Repo.At(commit)
}

// OtherUserOf names an app, other than this one, that runs a chart of the repository, if there is one.
func (s Snapshot) OtherUserOf(chart, app string) string {
	for name, other := range s.Apps {
		if name != app && strings.TrimSuffix(other.Desired.Source, "/") == strings.TrimSuffix(chart, "/") {
			return name
		}
	}
	return ""
}
