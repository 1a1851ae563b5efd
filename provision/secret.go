package provision

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
)

// Secret is a secret's name, and the apps that use it.
type Secret struct {
	Name string   `json:"name"`
	Apps []string `json:"apps"`
}

func secretNames(tree *repo.Tree) (names []string) {
	for _, path := range tree.Paths(secretDir) {
		if name, ok := secretName(path); ok {
			names = append(names, name)
		}
	}
	return names
}

func lacksSecret(env string, tree *repo.Tree, name string) error {
	return fmt.Errorf("%s has no secret %q%s", env, text.Shorten(name, 100), text.Suggest(name, secretNames(tree)))
}

func noSuchSecret(env string, tree *repo.Tree, name string) error {
	return fmt.Errorf("%w; set it with: ssh dodo secret set %s NAME < FILE", lacksSecret(env, tree, name), env)
}

// SetSecret commits a secret, encrypted, and restarts the apps that use it.
func (a *Actor) SetSecret(ctx context.Context, env, name string, value []byte, opts Options) (Job, error) {
	return a.edit(ctx, env, opts, func(ws *workspace, tree *repo.Tree) (string, error) {
		if err := checkSecretName(name); err != nil {
			return "", err
		}
		if len(value) == 0 {
			return "", fmt.Errorf("standard input is empty; send the value there: ssh dodo secret set %s %s < FILE", env, name)
		}
		ws.secret = name
		return "Set secret " + name, a.putSecret(ws.site.env, tree, name, value)
	})
}

func (s *Service) putSecret(env store.Env, tree *repo.Tree, name string, value []byte) error {
	v, err := s.vault(env)
	if err = cmp.Or(err, checkSecretName(name)); err != nil {
		return err
	}
	// Encrypting again gives another file, which would restart apps for nothing.
	if current, err := v.read(tree, name); err == nil && bytes.Equal(current, value) {
		return nil
	}
	return v.write(tree, name, value)
}

// RemoveSecret removes a secret that no app uses.
func (a *Actor) RemoveSecret(ctx context.Context, env, name string, opts Options) (Job, error) {
	return a.edit(ctx, env, opts, func(ws *workspace, tree *repo.Tree) (string, error) {
		if !tree.Has(secretPath(name)) {
			return "", fmt.Errorf("%w; see them with: ssh dodo secret list %s", lacksSecret(env, tree, name), env)
		}
		records, _, err := a.appsOfRepository(ws.site)
		if err != nil {
			return "", err
		}
		if users := usersOf(name, slices.Collect(maps.Values(records))); len(users) > 0 {
			return "", fmt.Errorf("the secret %s is used by %s; change or remove that first", name, strings.Join(users, " and "))
		}
		tree.Delete(secretPath(name))
		return "Remove secret " + name, nil
	})
}

func usersOf(secret string, records []store.App) []string {
	names := []string{}
	for _, record := range records {
		if slices.Contains(record.Secrets(), secret) {
			names = append(names, record.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// tree returns an environment's files as they were last accepted.
func (a *Actor) tree(name string, need store.Role) (store.Env, *repo.Tree, error) {
	env, err := a.env(name, need)
	if err != nil {
		return env, nil, err
	}
	tree, err := a.repos.Get(name).At(env.Revision)
	return env, tree, err
}

// Secret returns a secret's value, and records that it was read.
func (a *Actor) Secret(envName, name string) ([]byte, error) {
	env, tree, err := a.tree(envName, store.Write)
	if err != nil {
		return nil, err
	}
	if !tree.Has(secretPath(name)) {
		return nil, noSuchSecret(envName, tree, name)
	}
	v, err := a.vault(env)
	if err != nil {
		return nil, err
	}
	value, err := v.read(tree, name)
	if err == nil {
		err = a.auditOnly()
	}
	return withoutMark(value), err
}

// Secrets lists the names of an environment's secrets, which its repository shows too.
func (a *Actor) Secrets(envName string) (list []Secret, err error) {
	env, tree, err := a.tree(envName, store.Read)
	if err != nil {
		return nil, err
	}
	records, _, err := a.appsOfRepository(siteOf(env))
	for _, name := range secretNames(tree) {
		list = append(list, Secret{name, usersOf(name, slices.Collect(maps.Values(records)))})
	}
	return list, err
}

// appsOfRepository returns, by key, the apps that share a site's secrets, and the keys of the removed
// ones whose data is kept. For infrastructure apps these are those of every cluster.
func (s *Service) appsOfRepository(at site) (records map[string]store.App, kept []string, err error) {
	prefix := at.ref().appKey("")
	if at.isInfra() {
		prefix = infraApps
	}
	err = s.store.View(func(tx *store.Tx) error {
		records, kept = maps.Collect(store.Apps.Scan(tx, prefix)), store.Kept.Keys(tx, prefix)
		return nil
	})
	return records, kept, err
}
