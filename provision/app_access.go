package provision

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/builtin/auth"
	"dodo/deploy/ingress"
	"dodo/store"
)

func (e editor) setSignIn(s AppSettings) (err error) {
	list := func(key string, given []string) []string {
		kept := slices.DeleteFunc(slices.Clone(given), func(item string) bool { return item == none })
		if len(kept) == 0 && key != "oidc" {
			e.Doc.Delete(key)
		} else {
			err = errors.Join(err, e.Doc.Set([]string{key}, kept))
		}
		return kept
	}
	if s.OIDC != nil {
		e.OIDC = new(list("oidc", s.OIDC))
	}
	if s.AuthExempt != nil {
		list("authExempt", s.AuthExempt)
	}
	// Without a client, groups come and go with the gate.
	gateless := len(e.CallbacksWith(e.chart)) == 0 && len(e.WebsitesWith(e.chart)) > 0
	if s.Groups == nil && s.Auth == apps.AuthOff && gateless {
		s.Groups = []string{none}
		if len(e.Groups) > 0 {
			s.notef("With sign-in off, %s is not limited to these groups: %s.", e.name, strings.Join(e.Groups, ", "))
		}
	}
	if s.Groups != nil && len(list("groups", s.Groups)) > 0 && gateless && cmp.Or(e.Auth, e.chart.Auth, apps.AuthOff) == apps.AuthOff {
		s.Auth = cmp.Or(s.Auth, string(store.AuthRequired))
	}
	if s.Auth != "" {
		err = errors.Join(err, e.Doc.Set([]string{"auth"}, s.Auth))
	}
	return err
}

func clientSecretName(app string) string { return apps.GeneratedName(app, apps.ClientSecretKey) }

// clientSecret returns that of an app's OpenID Connect client, in one of its revisions.
func (s *Service) clientSecret(env store.Env, app string, revision store.Revision) (string, error) {
	tree, err := treeOf(s.repos.Get(env.Name), revision)
	if err != nil {
		return "", err
	}
	return s.secretValue(env, tree, clientSecretName(app))
}

// checkAccess refuses sign-in that would not hold. own are the addresses of the chart's own Ingresses.
func (s *Service) checkAccess(a *app, known store.App, own []string) error {
	access := a.revision.Access
	if len(own) > 0 && (access.Private || access.Auth != "") {
		return a.Doc.Errorf([]string{"source"}, "the chart's own Ingress would leave %s open to everybody; turn it off in the chart's values, and use --expose", own[0])
	}
	return s.store.View(func(tx *store.Tx) error {
		for i, group := range a.Groups {
			if err := auth.CheckGroups(tx, a.site.env, group); err != nil && !slices.Contains(known.Desired.Access.Groups, group) {
				return a.Doc.Errorf(item("groups", i), "%v", err)
			}
		}
		return nil
	})
}

// checkSignIn refuses groups that would look like protection, beside sign-in that lets everybody through.
// An app that has had them so, here or in the backup that it comes from, may keep them.
func checkSignIn(ws *workspace, changed []*app) (errs []error) {
	for _, a := range changed {
		access, known := a.revision.Access, ws.known[a.name]
		if access.Auth != store.AuthOptional || len(access.Groups) == 0 || len(access.Callbacks) > 0 {
			continue
		}
		had := slices.ContainsFunc([]store.Revision{known.Desired, known.Applied, known.Previous}, func(r store.Revision) bool {
			return r.Access.Auth == access.Auth && slices.Equal(r.Access.Groups, access.Groups)
		})
		if !had && ws.spool == "" {
			errs = append(errs, a.Doc.Errorf([]string{"groups"},
				"optional sign-in lets everybody through, so groups would keep nobody out; %s", apps.GroupsHint))
		}
	}
	return errs
}

// checkCookies refuses an app with no gate below one that has, as browsers would send it that one's cookie.
func checkCookies(ws *workspace, names []string, changed []*app) (errs []error) {
	// An app whose update has failed still runs as it did.
	revisions := map[string][]store.Revision{}
	for _, name := range names {
		revisions[name] = []store.Revision{ws.known[name].Desired, ws.known[name].InForce()}
	}
	for _, a := range changed {
		revisions[a.name] = []store.Revision{a.revision}
	}
	exposes := func(guarded, open store.Revision) bool {
		return guarded.Access.Auth != "" && open.Access.Auth == "" && !open.Access.Private && slices.ContainsFunc(open.URLs, func(url string) bool {
			return slices.ContainsFunc(guarded.URLs, func(above string) bool { return strings.HasPrefix(url, above+"/") })
		})
	}
	for _, a := range changed {
		for _, name := range names {
			guarded, open := a.name, name
			if slices.ContainsFunc(revisions[name], func(other store.Revision) bool { return exposes(other, a.revision) }) {
				guarded, open = name, a.name
			} else if !slices.ContainsFunc(revisions[name], func(other store.Revision) bool { return exposes(a.revision, other) }) {
				continue
			}
			errs = append(errs, a.Doc.Errorf([]string{"websites"},
				"%s is below the address of %s, and would get its sign-in cookie; give it another subdomain, or --auth optional", open, guarded))
		}
	}
	return errs
}

// closeRoutes guards or withdraws an open app's routes before a revision that
// closes it counts as applied, as its job may never get to publishing. Their
// records stay as they were, so that repair makes them fit whichever revision is left.
func (s *Service) closeRoutes(ctx context.Context, c *cluster, ref appRef, at site, record store.App) error {
	from, to := record.Applied.Access, ref.Revision.Access
	if record.Applied.Hash == "" || from.Private || !to.Private && (to.Auth == "" || from.Auth != "") {
		return nil
	}
	var routes ingress.Routes
	if !to.Private {
		// The gate lets everybody pass until then. Routes that cannot be worked out are withdrawn.
		if running, err := s.loadRevision(ctx, at, ref.App, record.Applied); err == nil {
			routes, _ = deployedRoutes(ctx, c, running, record)
		}
		for i := range routes.Websites {
			routes.Websites[i].Guarded = true
		}
	}
	objects, err := c.Ingress.Publish(ctx, at.space(), ref.App, routes, record.Routes)
	if err != nil {
		return err
	}
	return s.editApp(ref, func(record *store.App) {
		for _, o := range objects {
			if !slices.ContainsFunc(record.Routes, func(known store.Object) bool { return known.Kind == o.Kind && known.Name == o.Name }) {
				record.Routes = append(record.Routes, o)
			}
		}
	})
}
