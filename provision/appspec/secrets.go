package appspec

import (
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/secretfile"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// maxFilled is far above what Helm's record of a release holds. One secret may fill any number of values.
const maxFilled = 16 << 20

// ClientSecretName is that of the secret of an app's OpenID Connect client.
func ClientSecretName(app string) string { return apps.GeneratedName(app, apps.ClientSecretKey) }

// GenerateSecrets adds to a tree the passwords and keys that an app's chart asks for, unless they are there already or
// the app names secrets of its own.
func (l *Loader) GenerateSecrets(a *App, tree *repo.Tree) error {
	for key, kind := range a.Generated(a.Chart) {
		name := apps.GeneratedName(a.Name, key)
		if a.Secrets[key] != "" && a.Chart.Generate[key] != "" && key != apps.ClientSecretKey ||
			secretfile.Has(tree, name) {
			continue
		}
		value, err := apps.GenerateSecret(kind)
		if err != nil {
			return a.Doc.Wrap([]string{"source"}, err)
		}
		if err := secretfile.Put(l.Store, a.Target, tree, name, value); err != nil {
			return a.Doc.Wrap([]string{"source"}, err)
		}
	}
	return nil
}

// nameGenerated adds the generated secrets to those that the file names.
func (a *App) nameGenerated() error {
	for _, key := range slices.Sorted(maps.Keys(a.Chart.Generate)) {
		if path, _ := apps.ParseKey(key); apps.Has(map[string]any(a.Values), path) {
			cause := errs.Invalid.Errorf("%s is a secret, and must not be in git in the clear", key).
				Hint("leave it out to have one generated, or name a secret under `secrets:`")
			return a.Doc.Wrap(append([]string{"values"}, path...), cause)
		}
		if a.Secrets == nil {
			a.Secrets = map[string]string{}
		}
		if a.Secrets[key] == "" {
			a.Secrets[key] = apps.GeneratedName(a.Name, key)
		}
	}
	return nil
}

// fillSecrets puts the app's secrets into its values.
func (l *Loader) fillSecrets(a *App, tree *repo.Tree) (err error) {
	opened := map[string]string{}
	open := func(name string) (string, error) {
		if value, ok := opened[name]; ok {
			return value, nil
		}
		value, err := secretfile.ReadText(l.Store, a.Target, tree, name)
		if err != nil {
			return "", yamldoc.WithoutPlaces(err)
		}
		opened[name] = value
		a.Hide.Add(value)
		if app, server, isLink := strings.Cut(name, apps.LinkSecret("", "")); isLink {
			login, _ := apps.ParseLogin(app, server, value) // one that is not dodo's is hidden whole
			a.Hide.Add(login.Password)
		}
		return value, nil
	}
	if len(a.Revision.Access.Callbacks) > 0 {
		a.clientSecret, err = open(ClientSecretName(a.Name))
		if err != nil {
			return a.Doc.Wrap([]string{"oidc"}, err)
		}
	}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(a.Secrets)) {
		place := []string{"secrets", key}
		value, err := open(a.Secrets[key])
		if err != nil {
			return a.Doc.Errorf(place, "%s: %w", key, err)
		}
		path, _ := apps.ParseKey(key) // fill reports a bad key
		size += len(value) + len("null,")*apps.Padding(map[string]any(a.Values), path)
		if size > maxFilled {
			return a.Doc.Wrap(place, errs.Limit.
				Errorf("the app's secrets add more than the limit of %s to its values", text.Size(maxFilled)))
		}
		if err := a.fill(key, value); err != nil {
			return a.Doc.Wrap(place, err)
		}
	}
	return nil
}

// fill sets a value to a secret, and those that the chart derives from it.
func (a *App) fill(key, secret string) error {
	derived, err := a.Chart.Derived(key, secret)
	if err != nil {
		return err
	}
	if err := a.put(key, secret); err != nil {
		return err
	}
	for key, value := range derived {
		_ = a.put(key, value) // it only adds to a valid key
	}
	return nil
}

func (a *App) put(key, value string) error {
	path, err := apps.ParseKey(key)
	if err != nil {
		return err
	}
	a.Values, _ = apps.Put(map[string]any(a.Values), path, value).(map[string]any)
	return nil
}
