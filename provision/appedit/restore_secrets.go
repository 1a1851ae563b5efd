package appedit

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/backupfile"
	"dodo/provision/appspec"
	"dodo/provision/secretfile"
	"dodo/store/repo"
)

// secretRestorer decides which of a backup's secrets come back. Those that the app's data needs do. One that a user
// has set stays as it is now, if the environment has it.
type secretRestorer struct {
	app    *appspec.App
	tree   *repo.Tree
	vault  secretfile.Vault
	backup backupfile.Backup
	// current names the secrets of the app that the restore replaces, by the key that each fills.
	current map[string]string
	notes   []string
}

func (e *Editor) restoreSecrets(backup backupfile.Backup) (notes []string, err error) {
	r := secretRestorer{app: e.App, tree: e.draft.Tree, backup: backup}
	r.vault, err = secretfile.Open(e.service.Store, e.Target)
	if err != nil {
		return nil, err
	}
	// A file that cannot be read is replaced all the same.
	if file, err := appspec.ReadFile(r.tree, e.ownPath()); err == nil {
		r.current = file.Secrets
	}
	for _, old := range slices.Sorted(maps.Keys(backup.Secrets)) {
		if err := r.restore(old); err != nil {
			return nil, err
		}
	}
	return slices.Compact(r.notes), nil
}

// restore deals with the secret that the backup has under the name old.
func (r *secretRestorer) restore(old string) error {
	if err := secretfile.CheckName(old); err != nil {
		return err
	}
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(r.app.Secrets)) {
		if r.app.Secrets[key] == old {
			keys = append(keys, key)
		}
	}
	name := old
	suffix, own := strings.CutPrefix(old, apps.GeneratedName(r.backup.App, ""))
	if own {
		name = apps.GeneratedName(r.app.Name, suffix)
	}
	// The data needs what the chart has dodo generate, and a user's secret that stands in for that.
	generated := r.app.Generated(r.app.Chart)
	isGenerated := func(key string) bool { return generated[key] != "" }
	if own && isGenerated(suffix) || slices.ContainsFunc(keys, isGenerated) {
		return r.bringBack(old, name, own, keys)
	}
	for _, key := range keys {
		if err := r.keepCurrent(old, name, key); err != nil {
			return err
		}
	}
	return nil
}

// bringBack gives the app a secret as it was. It never changes one that is not the app's own.
func (r *secretRestorer) bringBack(old, name string, own bool, keys []string) error {
	switch {
	case !r.differs(name, old):
	case own:
		r.notef("the secret %s goes back to its value in the backup, which the data needs", name)
	default:
		name = apps.GeneratedName(r.app.Name, old)
		r.notef("the secret %s differs from the backup's, and stays as it is; the data needs the old value, "+
			"so %s has that as %s, and does not follow changes to %[1]s", old, r.app.Name, name)
	}
	for _, key := range keys {
		if err := r.fill(key, name); err != nil {
			return err
		}
	}
	return r.vault.Put(r.tree, name, r.backup.Secrets[old])
}

// keepCurrent fills a key from the secret that fills it now, or else from the one of the backup's name. Only if there
// is neither does the backup's value come back.
func (r *secretRestorer) keepCurrent(old, name, key string) error {
	if now := r.current[key]; secretfile.Has(r.tree, now) {
		name = now
	}
	if r.differs(name, old) {
		r.notef("the secret %s differs from the backup's, and stays as it is; if the data needs the old value: "+
			"tar -xzOf FILE secrets/%s | ssh dodo secret set %s %[1]s", name, old, r.app.Target.Repository())
	}
	if err := r.fill(key, name); err != nil || secretfile.Has(r.tree, name) {
		return err
	}
	return r.vault.Put(r.tree, name, r.backup.Secrets[old])
}

// differs reports whether the environment has the secret name, with another value than the backup's old.
func (r *secretRestorer) differs(name, old string) bool {
	have, _ := r.vault.Read(r.tree, name) // one that cannot be read differs
	return secretfile.Has(r.tree, name) && !bytes.Equal(have, r.backup.Secrets[old])
}

func (r *secretRestorer) fill(key, name string) error {
	if r.app.Secrets[key] == name {
		return nil
	}
	return r.app.Doc.Set([]string{"secrets", key}, name)
}

func (r *secretRestorer) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}
