package provision

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/helm"
	"dodo/store"
)

// secretRestorer decides which of a backup's secrets come back. Those that the app's
// data needs do. One that a user has set stays as it is now, if the environment has it.
type secretRestorer struct {
	editor
	backup apps.Backup
	vault  vault
	// current names the secrets of the app that the restore replaces, by the key that each fills.
	current map[string]string
	// notes say which secrets differ, and what has become of them.
	notes []string
}

// restoreSecrets comes before the restored app's file is written.
func (e editor) restoreSecrets(backup apps.Backup) (notes []string, err error) {
	r := secretRestorer{editor: e, backup: backup}
	r.vault, err = e.service.vault(e.site.env)
	if err != nil {
		return nil, err
	}
	if data, err := e.tree.Read(e.site.appPath(e.name)); err == nil {
		// A file that cannot be read is replaced all the same.
		if file, err := apps.Parse(e.site.appPath(e.name), data); err == nil {
			r.current = file.Secrets
		}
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
	if err := checkSecretName(old); err != nil {
		return err
	}
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(r.Secrets)) {
		if r.Secrets[key] == old {
			keys = append(keys, key)
		}
	}
	name := old
	suffix, own := strings.CutPrefix(old, apps.GeneratedName(r.backup.App, ""))
	if own {
		name = apps.GeneratedName(r.name, suffix)
	}
	// The data needs what the chart has dodo generate, and a user's secret that stands in for that.
	generated := r.Generated(r.chart)
	if own && generated[suffix] != "" || slices.ContainsFunc(keys, func(key string) bool { return generated[key] != "" }) {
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
		name = apps.GeneratedName(r.name, old)
		r.notef("the secret %s differs from the backup's, and stays as it is; the data needs the old value, "+
			"so %s has that as %s, and does not follow changes to %[1]s", old, r.name, name)
	}
	for _, key := range keys {
		if err := r.fill(key, name); err != nil {
			return err
		}
	}
	return r.service.putSecret(r.site.env, r.tree, name, r.backup.Secrets[old])
}

// keepCurrent fills a key from the secret that fills it now, or else from the one of
// the backup's name. Only if there is neither does the backup's value come back.
func (r *secretRestorer) keepCurrent(old, name, key string) error {
	if now := r.current[key]; r.tree.Has(secretPath(now)) {
		name = now
	}
	if r.differs(name, old) {
		r.notef("the secret %s differs from the backup's, and stays as it is; if the data needs the old value: "+
			"tar -xzOf FILE secrets/%s | ssh dodo secret set %s %[1]s", name, old, r.site.env.Name)
	}
	if err := r.fill(key, name); err != nil || r.tree.Has(secretPath(name)) {
		return err
	}
	return r.service.putSecret(r.site.env, r.tree, name, r.backup.Secrets[old])
}

// differs reports whether the environment has the secret name, with another value than the backup's old.
func (r *secretRestorer) differs(name, old string) bool {
	have, _ := r.vault.read(r.tree, name) // one that cannot be read differs
	return r.tree.Has(secretPath(name)) && !bytes.Equal(have, r.backup.Secrets[old])
}

func (r *secretRestorer) fill(key, name string) error {
	if r.Secrets[key] == name {
		return nil
	}
	return r.Doc.Set([]string{"secrets", key}, name)
}

func (r *secretRestorer) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// chartSecretsToRestore returns the backup's Secrets that an app lacks, named as its chart looks them up.
func chartSecretsToRestore(ctx context.Context, c *cluster, a *app, record store.App, backup apps.Backup) (
	secrets []helm.ChartSecret, err error,
) {
	for _, secret := range backup.ChartSecrets {
		secrets = append(secrets, helm.ChartSecret(secret))
	}
	if len(secrets) > 0 && backup.App != a.name {
		secrets, err = c.Helm.RenameSecrets(ctx, a.release(record.Ports), backup.App, secrets)
		if err != nil {
			return nil, a.hide.error(err)
		}
	}
	return c.Helm.SecretsToRestore(ctx, a.site.space(), a.name, secrets)
}
