package appdata

import (
	"cmp"
	"context"
	"fmt"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

// maxKeptSearch bounds the search through history for an app whose kept data does not name its revision.
const maxKeptSearch = 1000

// Service knows what data apps have, and have left.
type Service struct {
	Store   *store.Store
	Catalog *apps.Catalog
	Loader  *appspec.Loader
}

// RecordKept records what an app leaves as it is removed.
func RecordKept(tx *store.Tx, key string) {
	record, _ := store.Apps.Get(tx, key)
	kept, _ := store.Kept.Get(tx, key)
	if !kept.Volumes {
		kept.Revision, kept.NeverRan = store.Revision{}, true
	}
	// A release that was never recorded may have made volumes too.
	unrecorded := record.Desired.Hash != "" && record.Desired.Hash != record.Applied.Hash
	kept.Volumes = kept.Volumes || record.IsStateful() || unrecorded || record.DataState() == store.DataPurging
	kept.Data = cmp.Or(record.Applied.Data, kept.Data)
	fits := record.Applied
	if !record.DataAllows(store.DataGoBack) {
		fits = record.Desired
	}
	if fits.Hash != "" {
		kept.Revision, kept.NeverRan = fits, false
	}
	store.Kept.Put(tx, key, kept)
}

// KeptApp returns the removed app whose volumes a new one of that name would find, or nil.
func (s *Service) KeptApp(ctx context.Context, now target.Snapshot, name string) (*appspec.App, error) {
	kept, _, err := store.Kept.Read(s.Store, now.Target.Ref().AppKey(name))
	if err != nil || !kept.Volumes || kept.NeverRan || now.Apps[name].DataState() == store.DataPurging {
		return nil, err
	}
	if kept.Revision.Hash == "" {
		kept.Revision.Commit, err = lastCommitWith(now, name)
		if err != nil || kept.Revision.Commit == "" {
			return nil, err
		}
	}
	a, err := s.Loader.Load(ctx, now.Target, name, kept.Revision)
	if err != nil {
		return nil, errs.Conflict.
			Errorf("%s has kept data, whose settings cannot be read (%v)", name, yamldoc.WithoutPlaces(err)).
			Hint("%s", keptChoices(now.Target, name))
	}
	a.Revision.HelmNumbers = kept.Revision.HelmNumbers // also for one that was found in the history
	return a, nil
}

// lastCommitWith returns the latest commit that has an app's file, or nothing.
func lastCommitWith(now target.Snapshot, name string) (string, error) {
	searched := 0
	for entry, err := range now.Repo.Log(now.Head.Commit) {
		if err != nil || searched == maxKeptSearch {
			return "", err
		}
		searched++
		tree, err := now.Repo.At(entry.Commit)
		if err == nil && tree.Has(now.Target.AppFile(tree, name)) {
			return entry.Commit, nil
		}
	}
	return "", nil
}

func keptChoices(at target.Target, name string) string {
	return fmt.Sprintf("choose another name, delete the data with `%s %s --purge`, "+
		"or install with --reuse-data to take it as it is", at.Command("remove"), name)
}
