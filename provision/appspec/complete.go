package appspec

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"dodo/apps"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Complete works out an opened app's addresses, secrets and revision.
func (l *Loader) Complete(a *App, tree *repo.Tree) error {
	a.Revision = store.Revision{
		Commit: tree.Commit, Source: a.Origin(), Asked: a.Version, Version: a.Chart.Version, Digest: a.Chart.Digest,
		Data: a.Chart.Data.Format, HelmNumbers: a.PlainIsFloat(), HasNotes: a.Chart.HasNotes,
	}
	completeKind := a.completeForEnv
	if a.Target.Kind() == apps.Infra {
		completeKind = a.completeForInfra
	}
	for _, step := range []func() error{
		completeKind, a.completeImage, a.completeCompose, a.checkMounts, a.completeLinks, a.completeWebsites,
		a.completePorts, a.completeSleep, a.checkHook, a.nameGenerated,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	a.hashRevision(tree)
	if err := errors.Join(l.findUnproved(a), l.locateImage(a), l.locateServiceImages(a), l.findSleep(a)); err != nil {
		return err
	}
	a.Hide.Show(a.Name, a.Target.Repository(), a.Revision.Source)
	// A further domain is public in this app's output only as part of one of its addresses.
	if domains := a.Target.Domains(); len(domains) > 0 {
		a.Hide.Show(domains[0])
	}
	a.Hide.Show(a.Revision.URLs...)
	a.Hide.ShowValues(map[string]any(a.Values))
	if err := l.fillSecrets(a, tree); err != nil {
		return err
	}
	return a.readVariables()
}

// firstGiven returns the first in order of the keys that a file has.
func firstGiven(given map[string]bool) (key string, found bool) {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if given[key] {
			return key, true
		}
	}
	return "", false
}

func (a *App) completeForEnv() error {
	if key, found := firstGiven(map[string]bool{"clusters": a.Clusters != "", "needs": a.Needs != nil}); found {
		cause := errs.Invalid.Errorf("%s is for infrastructure apps", key)
		return a.Doc.Wrap([]string{key}, cause.Hint("remove this line"))
	}
	return nil
}

func (a *App) completeForInfra() error {
	key, found := firstGiven(map[string]bool{
		"websites":   len(a.WebsitesWith(a.Chart)) > 0,
		"ports":      len(a.PortsWith(a.Chart)) > 0,
		"network":    a.Network != "",
		"auth":       a.Auth != "",
		"groups":     a.Groups != nil,
		"oidc":       a.OIDC != nil,
		"backup":     a.Backup != nil,
		"sleepAfter": a.SleepAfter != "",
		"clusters":   a.Clusters != "" && a.Path != target.AppPath(target.Fleet, a.Name),
	})
	if found {
		cause := errs.Invalid.Errorf("an infrastructure app has no %s in this folder", key)
		return a.Doc.Wrap([]string{key}, cause.Hint("remove it"))
	}
	a.Revision.Clusters, a.Revision.GivesStorage = a.Clusters, a.Chart.GivesStorage()
	a.Revision.Needs = slices.DeleteFunc(slices.Concat(a.Needs, a.Chart.Needs), func(need string) bool {
		return need == apps.NeedStorage
	})
	return nil
}

func (a *App) completeWebsites() (err error) {
	for i, w := range a.WebsitesWith(a.Chart) {
		address, err := w.Address(a.Name, a.Target.Domains(), a.IsPrivate())
		if err != nil {
			return a.Doc.Wrap(Item("websites", i), err)
		}
		if w.Port == "" && a.Build != nil {
			w.Port = apps.Port(a.WebPort())
		}
		site := store.Site{
			Host: address.Host, Path: address.Path,
			Service: w.Service, Port: string(w.Port), StripPrefix: w.StripPrefix,
		}
		a.Sites = append(a.Sites, site)
		a.Revision.URLs = append(a.Revision.URLs, site.URL())
		for j, from := range w.RedirectFrom {
			if err := a.addRedirect(from, site); err != nil {
				return a.Doc.Wrap(append(Item("websites", i), Item("redirectFrom", j)...), err)
			}
		}
	}
	a.Revision.Access, err = a.Access(a.Chart, a.Sites)
	return err
}

func (a *App) addRedirect(typed string, to store.Site) error {
	switch {
	case a.IsPrivate():
		return errs.Invalid.Errorf("a private app has no redirects").Hint("drop them with --redirect-from none")
	case store.IsWildcard(to.Host):
		return errs.Invalid.Errorf("a redirect cannot lead to the wildcard %s", to.Host).
			Hint("give the app a website with a whole name too")
	}
	from, err := apps.PlaceHost(typed, a.Target.Domains(), false)
	a.Revision.Redirects = append(a.Revision.Redirects, store.Redirect{From: from, To: to.URL()})
	return err
}

func (l *Loader) findUnproved(a *App) error {
	env, isEnv := a.Target.(target.Env)
	if !isEnv {
		return nil
	}
	return l.Store.View(func(tx *store.Tx) error {
		mayServe := func(host string) bool { return store.MayServe(tx, env.Record, host) }
		a.Unproved = slices.DeleteFunc(a.Revision.Hosts(), mayServe)
		return nil
	})
}

func (a *App) completePorts() error {
	for i, p := range a.PortsWith(a.Chart) {
		if err := p.Check(); err != nil {
			return a.Doc.Wrap(Item("ports", i), err)
		}
		if !slices.Contains(a.Revision.Published, p.String()) {
			a.Published = append(a.Published, p)
			a.Revision.Published = append(a.Revision.Published, p.String())
		}
	}
	return nil
}

func (a *App) checkHook() error {
	if err := a.HookWith(a.Chart).Check(); err != nil {
		return a.Doc.Wrap([]string{"backup"}, err)
	}
	return nil
}

// hashRevision decides which changes restart an app, so what goes into each hash never changes.
func (a *App) hashRevision(tree *repo.Tree) {
	r := &a.Revision
	names := slices.Collect(maps.Values(a.Secrets))
	if len(r.Access.Callbacks) > 0 {
		names = append(names, ClientSecretName(a.Name))
	}
	// These hashes are of the encrypted files, so they say nothing of the secrets.
	var sealed []string
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(names))) {
		r.Secrets = append(r.Secrets, secret)
		sealed = append(sealed, tree.Hash(secretfile.Path(secret)))
	}
	if len(sealed) > 0 {
		r.Roll = hashOf(sealed)
	}
	r.Stopped = a.Stopped
	r.SpecHash = hashOf([]any{
		r.Source, r.Digest, apps.ForHash(a.Values), a.Secrets, a.Sites, r.Published, r.Access, r.Clusters, r.Needs,
	})
	if len(r.Redirects) > 0 {
		r.SpecHash = hashOf([]any{r.SpecHash, r.Redirects})
	}
	if a.Image != nil || r.Built {
		r.SpecHash = hashOf([]any{r.SpecHash, a.Image, r.Built})
	}
	var sent []string
	for _, secret := range a.SentSecrets() {
		sent = append(sent, tree.Hash(secretfile.Path(secret)))
	}
	if len(sent) > 0 {
		r.SpecHash = hashOf([]any{r.SpecHash, sent})
	}
	if len(a.Mounts) > 0 {
		r.SpecHash = hashOf([]any{r.SpecHash, a.Mounts})
	}
	if a.Backup != nil {
		r.SpecHash = hashOf([]any{r.SpecHash, a.Backup, a.Backup.Dump, a.Backup.Replaces})
	}
	if r.SleepAfter != 0 {
		r.SpecHash = hashOf([]any{r.SpecHash, r.SleepAfter})
	}
	r.Hash = hashOf([]any{r.SpecHash, r.Patches})
}

func hashOf(v any) string {
	spelled, _ := json.Marshal(v) // it all came from YAML, typed for JSON
	return fmt.Sprintf("%.12x", sha256.Sum256(spelled))
}
