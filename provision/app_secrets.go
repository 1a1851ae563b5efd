package provision

import (
	"fmt"
	"maps"
	"slices"

	"dodo/apps"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// generateSecrets adds to a tree the passwords and keys that an app's chart asks
// for, unless they are there already or the app names secrets of its own.
func (s *Service) generateSecrets(a *app, tree *repo.Tree) error {
	for key, kind := range a.Generated(a.chart) {
		name := apps.GeneratedName(a.name, key)
		if a.Secrets[key] != "" && key != apps.ClientSecretKey || tree.Has(secretPath(name)) {
			continue
		}
		value, err := apps.GenerateSecret(kind)
		if err == nil {
			err = s.putSecret(a.site.env, tree, name, value)
		}
		if err != nil {
			return a.Doc.Errorf([]string{"source"}, "%v", err)
		}
	}
	return nil
}

// nameGenerated adds the generated secrets to those that the file names.
func (a *app) nameGenerated() error {
	for _, key := range slices.Sorted(maps.Keys(a.chart.Generate)) {
		if path, _ := apps.ParseKey(key); apps.Has(map[string]any(a.Values), path) {
			return a.Doc.Errorf(append([]string{"values"}, path...),
				"%s is a secret, and must not be in git in the clear; leave it out to have one generated, or name a secret under `secrets:`", key)
		}
		if a.Secrets == nil {
			a.Secrets = map[string]string{}
		}
		if a.Secrets[key] == "" {
			a.Secrets[key] = apps.GeneratedName(a.name, key)
		}
	}
	return nil
}

// maxFilled is far above what Helm's record of a release holds. One secret may fill any number of values.
const maxFilled = 16 << 20

// fillSecrets puts the app's secrets into its values.
func (s *Service) fillSecrets(a *app, tree *repo.Tree) (err error) {
	if len(a.revision.Access.Callbacks) > 0 {
		if a.clientSecret, err = s.secretValue(a.site.env, tree, clientSecretName(a.name)); err != nil {
			return a.Doc.Errorf([]string{"oidc"}, "%v", withoutPlaces(err))
		}
		a.hide.add(a.clientSecret)
	}
	size, opened := 0, map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(a.Secrets)) {
		name := a.Secrets[key]
		value, isOpened := opened[name]
		if !isOpened {
			value, err = s.secretValue(a.site.env, tree, name)
			if err != nil {
				return a.Doc.Errorf([]string{"secrets", key}, "%s: %v", key, withoutPlaces(err))
			}
			opened[name] = value
			a.hide.add(value)
		}
		path, _ := apps.ParseKey(key) // put reports a bad key
		size += len(value) + len("null,")*apps.Padding(map[string]any(a.Values), path)
		if size > maxFilled {
			return a.Doc.Errorf([]string{"secrets", key},
				"the app's secrets add more than the limit of %s to its values", text.Size(maxFilled))
		}
		derived, err := a.chart.Derived(key, value)
		if err == nil {
			err = a.put(key, value)
		}
		for key, value := range derived {
			_ = a.put(key, value) // it only adds to a valid key
		}
		if err != nil {
			return a.Doc.Errorf([]string{"secrets", key}, "%v", err)
		}
	}
	return nil
}

func (a *app) put(key, value string) error {
	path, err := apps.ParseKey(key)
	if err == nil {
		a.Values, _ = apps.Put(map[string]any(a.Values), path, value).(map[string]any)
	}
	return err
}

// secretValue returns a secret as text.
func (s *Service) secretValue(env store.Env, tree *repo.Tree, name string) (string, error) {
	if !tree.Has(secretPath(name)) {
		// Someone may have put the secret itself in place of its name, so that is not quoted.
		return "", fmt.Errorf("there is no secret of that name%s; set it first with: ssh dodo secret set %s NAME < FILE", text.Suggest(name, secretNames(tree)), env.Name)
	}
	v, err := s.vault(env)
	if err != nil {
		return "", err
	}
	raw, err := v.read(tree, name)
	if err != nil {
		return "", err
	}
	return secretText(raw)
}
