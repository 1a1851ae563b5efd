package target

import (
	"maps"
	"path"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/task"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// Apps lists the records of a target's apps.
func Apps(tx *store.Tx, at Target) []store.App { return store.Apps.List(tx, at.Ref().AppKey("")) }

// ReadApps is Apps in a transaction of its own.
func ReadApps(st *store.Store, at Target) (records []store.App, err error) {
	err = st.View(func(tx *store.Tx) error {
		records = Apps(tx, at)
		return nil
	})
	return records, err
}

// AppsByName is Apps as a map.
func AppsByName(tx *store.Tx, at Target) map[string]store.App {
	byName := map[string]store.App{}
	for _, record := range Apps(tx, at) {
		byName[record.Name] = record
	}
	return byName
}

// FindApp returns the record of one of a target's apps.
func FindApp(tx *store.Tx, at Target, name string) (store.App, error) {
	record, ok := store.Apps.Get(tx, at.Ref().AppKey(name))
	if !ok {
		return record, NoSuchApp(at, name, AppsByName(tx, at))
	}
	return record, nil
}

// NoSuchApp refuses a name that is none of a target's apps.
func NoSuchApp(at Target, name string, records map[string]store.App) error {
	suggestion := text.Suggest(name, slices.Sorted(maps.Keys(records)))
	return errs.NotFound.Errorf("%s has no app %q%s", at, text.Shorten(name, 60), suggestion).
		Hint("list its apps with: %s", at.Command("list"))
}

// SharedApps are the apps that have one repository, and so one set of secrets.
type SharedApps struct {
	// Installed are by key. Kept are the keys of the removed apps whose data is kept.
	Installed map[string]store.App
	Kept      []string
}

// ReadSharedApps returns the apps of a target's repository. For infrastructure these are those of every cluster.
func ReadSharedApps(st *store.Store, at Target) (shared SharedApps, err error) {
	err = st.View(func(tx *store.Tx) error {
		shared.Installed = maps.Collect(store.Apps.Scan(tx, at.RepositoryApps()))
		shared.Kept = store.Kept.Keys(tx, at.RepositoryApps())
		return nil
	})
	return shared, err
}

// UsersOf names the apps among the records that use a secret.
func UsersOf(secret string, records map[string]store.App) []string {
	names := []string{}
	for _, record := range records {
		if slices.Contains(record.Secrets(), secret) {
			names = append(names, record.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// AppNames lists the apps that have a file in a target's folder, and refuses files that look like apps and are none.
func AppNames(at Target, tree *repo.Tree) (names []string, mistakes []error) {
	dir := at.AppDir()
	for _, path := range tree.Paths(dir) {
		file := strings.TrimPrefix(path, dir)
		name, isYAML := strings.CutSuffix(file, ".yaml")
		switch {
		case strings.HasPrefix(file, "."):
		case isYAML && !strings.Contains(name, "/"):
			if err := apps.CheckAppName(name); err != nil {
				mistakes = append(mistakes, yamldoc.InFile(path, err))
			} else {
				names = append(names, name)
			}
		case looksLikeYAML(file):
			mistakes = append(mistakes, IgnoredFile(at, path))
		}
	}
	return names, mistakes
}

func looksLikeYAML(file string) bool {
	lower := strings.ToLower(file)
	return strings.HasSuffix(lower, ".yaml") || strings.HasSuffix(lower, ".yml") ||
		strings.HasSuffix(lower, ".yaml.txt")
}

// IgnoredFile refuses a file that is meant for an app of a target, and is not where dodo looks.
func IgnoredFile(at Target, path string) error {
	cause := errs.Invalid.Errorf("dodo would ignore this file").Hint("an app's file is named %sNAME.yaml", at.AppDir())
	return yamldoc.InFile(path, cause)
}

// IsBusy reports whether an unfinished job works on an app, or waits to.
func IsBusy(engine *task.Engine, at Target, app string) bool {
	return engine.Claimed(at.Ref().AppClaim(app))
}

// IsChanging is IsBusy for the job that brings an app's change. Once that has failed, a repair, a backup or a restart
// that works on the app will not finish it.
func IsChanging(engine *task.Engine, at Target, record store.App) bool {
	if record.Error != "" && !engine.IsUnfinished(record.Job) && !engine.IsUnfinished(record.ChangeJob) {
		return false
	}
	return IsBusy(engine, at, record.Name)
}

// EditApp changes an app's record in a transaction of its own.
func EditApp(st *store.Store, ref AppRef, edit func(*store.App)) error {
	return st.Update(func(tx *store.Tx) error {
		store.Apps.Edit(tx, ref.Key(), edit)
		return nil
	})
}

// AppOfFile returns the app that a file in a target's repository describes, if it describes one.
func AppOfFile(at Target, file string) (ref AppRef, ok bool) {
	if parts := strings.Split(file, "/"); at.Ref().IsInfra() && len(parts) > 2 {
		at = Infra{ClusterName: parts[1]}
	}
	name := strings.TrimSuffix(path.Base(file), ".yaml")
	return RefToApp(at, name), AppPath(at, name) == file
}
