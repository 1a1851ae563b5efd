package provision

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/deploy/helm"
	"dodo/deploy/ingress"
	"dodo/deploy/manifest"
	"dodo/store"
	"dodo/store/repo"
)

// app is an app's file with all that it refers to.
type app struct {
	*apps.File
	site       site
	name, path string
	chart      *apps.Chart
	websites   []store.Site
	ports      []apps.Published
	revision   store.Revision
	// hide knows the secrets that have been filled into Values.
	hide         redactor
	clientSecret string
	// keepsIntegers means that the app began without Revision.HelmNumbers.
	keepsIntegers bool
	// objects are known once the app is checked.
	objects []string
}

func item(list string, i int) []string { return []string{list, strconv.Itoa(i)} }

// open reads an app's file and finds its chart.
func (f finder) open(ctx context.Context, name string, before store.Revision) (*app, error) {
	a := &app{site: f.site, name: name, path: f.site.fileOf(f.tree, name), keepsIntegers: keepsIntegers(before)}
	data, err := f.tree.Read(a.path)
	if err == nil {
		a.File, err = apps.Parse(a.path, data)
	}
	if err == nil {
		a.chart, err = f.chartOf(ctx, a.File, before)
	}
	return a, err
}

// loadRevision reads an app as it was accepted.
func (s *Service) loadRevision(ctx context.Context, at site, name string, revision store.Revision) (*app, error) {
	tree, err := treeOf(s.repos.Get(at.env.Name), revision)
	if err != nil {
		return nil, err
	}
	a, err := finder{Service: s, site: at, tree: tree}.open(ctx, name, revision)
	if err != nil {
		return nil, err
	}
	// What was recorded has the last word: a release can be stopped or started apart from its file.
	if revision.SpecHash != "" {
		a.Stopped = revision.Stopped
	}
	if err := s.complete(a, tree); err != nil {
		return nil, err
	}
	return a, nil
}

// complete works out an opened app's addresses, secrets and revision.
func (s *Service) complete(a *app, tree *repo.Tree) (err error) {
	r := &a.revision
	*r = store.Revision{Commit: tree.Commit, Source: a.Origin(), Asked: a.Version, Version: a.chart.Version, Digest: a.chart.Digest, Data: a.chart.Data.Format}
	r.HelmNumbers = a.plainIsFloat()
	if err := a.checkKind(); err != nil {
		return err
	}
	if a.site.isInfra() {
		r.Clusters, r.GivesStorage = a.Clusters, a.chart.GivesStorage()
		r.Needs = slices.DeleteFunc(slices.Concat(a.Needs, a.chart.Needs), func(need string) bool { return need == apps.NeedStorage })
	}
	if r.HasNotes = a.chart.HasNotes; a.Source == apps.ImageChart {
		r.Image, _ = a.Values["image"].(string)
	}
	for i, w := range a.WebsitesWith(a.chart) {
		address, err := w.Address(a.name, a.site.env.Domains(), a.IsPrivate())
		if err != nil {
			return a.Doc.Errorf(item("websites", i), "%v", err)
		}
		site := store.Site{Host: address.Host, Path: address.Path, Service: w.Service, Port: string(w.Port), StripPrefix: w.StripPrefix}
		a.websites, r.URLs = append(a.websites, site), append(r.URLs, site.URL())
	}
	if r.Access, err = a.Access(a.chart, a.websites); err != nil {
		return err
	}
	for i, p := range a.PortsWith(a.chart) {
		if err := p.Check(); err != nil {
			return a.Doc.Errorf(item("ports", i), "%v", err)
		}
		if !slices.Contains(r.Published, p.String()) {
			a.ports, r.Published = append(a.ports, p), append(r.Published, p.String())
		}
	}
	if err := a.nameGenerated(); err != nil {
		return err
	}
	// The hashes are of the encrypted files, so they say nothing of the secrets.
	var sealed []string
	names := slices.Collect(maps.Values(a.Secrets))
	if len(r.Access.Callbacks) > 0 {
		names = append(names, clientSecretName(a.name))
	}
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(names))) {
		r.Secrets, sealed = append(r.Secrets, secret), append(sealed, tree.Hash(secretPath(secret)))
	}
	if r.Stopped = a.Stopped; len(sealed) > 0 {
		r.Roll = hashOf(sealed)
	}
	r.SpecHash = hashOf([]any{r.Source, r.Digest, apps.ForHash(a.Values), a.Secrets, a.websites, r.Published, r.Access, r.Clusters, r.Needs})
	r.Hash = hashOf([]any{r.SpecHash, r.Patches})
	a.hide.show(a.name, a.site.env.Name, a.site.env.Domain, r.Source)
	a.hide.show(r.URLs...)
	a.hide.showValues(map[string]any(a.Values))
	return s.fillSecrets(a, tree)
}

func hashOf(v any) string {
	spelled, _ := json.Marshal(v) // it all came from YAML, typed for JSON
	return fmt.Sprintf("%.12x", sha256.Sum256(spelled))
}

// release is the app as Helm gets it. A chart with a dodo.yaml also learns its
// addresses, in .Values.dodo. public has the ports that the app has been given.
func (a *app) release(public map[string]int) helm.Release {
	values := map[string]any{}
	maps.Copy(values, a.Values)
	if a.revision.HelmNumbers {
		values = apps.HelmNumbers(values)
	}
	if a.chart.PassInputs(values); a.chart.Defined && !a.site.isInfra() {
		websites, ports := []any{}, []any{}
		for _, w := range a.websites {
			websites = append(websites, map[string]any{"url": w.URL(), "host": w.Host, "path": w.Path, "port": w.Port})
		}
		for _, p := range a.ports {
			ports = append(ports, map[string]any{"protocol": p.Transport(), "port": string(p.Port), "public": public[p.Target()]})
		}
		own := map[string]any{"env": a.site.env.Name, "domain": a.site.env.Domain, "private": a.IsPrivate(), "websites": websites, "ports": ports}
		if values["dodo"] = own; a.clientSecret != "" {
			own["oidc"] = map[string]any{"issuer": auth.Issuer(a.site.env), "clientID": a.name, "clientSecret": a.clientSecret, "adminGroup": auth.Admins}
		}
	}
	return helm.Release{Namespace: a.site.space(), Name: a.name, Chart: a.chart.Archive, Values: values, Patches: a.revision.Patches}
}

// routes finds the pods behind each of the app's websites and ports.
func (a *app) routes(objects *manifest.Manifest, public map[string]int) (routes ingress.Routes, err error) {
	for i, w := range a.websites {
		backend, err := ingress.FindBackend(objects, w.Service, w.Port, "TCP")
		if err != nil {
			return routes, a.Doc.Errorf(item("websites", i), "%s: %v", w.URL(), err)
		}
		if access := a.revision.Access; !access.Private {
			routes.Websites = append(routes.Websites, ingress.Website{Host: w.Host, Path: w.Path, StripPrefix: w.StripPrefix, Guarded: access.Auth != "", Backend: backend})
		}
	}
	shared := map[string]map[string]ingress.Backend{}
	for i, p := range a.ports {
		if shared[p.Target()] == nil {
			shared[p.Target()] = map[string]ingress.Backend{}
			routes.Ports = append(routes.Ports, ingress.Port{Public: public[p.Target()], Backends: shared[p.Target()]})
		}
		if shared[p.Target()][p.Transport()], err = ingress.FindBackend(objects, p.Service, string(p.Port), p.Transport()); err != nil {
			return routes, a.Doc.Errorf(item("ports", i), "%s: %v", p, err)
		}
	}
	return routes, nil
}
