package plan

import (
	"context"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

func (p *planning) planEnv(ctx context.Context, env store.Env) []error {
	names, mistakes := target.AppNames(p.Target, p.Tree)
	settings, err := p.checkSettings(env)
	p.plan.RepairPaused = settings.Repair == repairPaused
	mistakes = append(mistakes, err)

	candidates := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.mayChange(name) })
	changing, failures := p.planApps(ctx, names, candidates)
	return slices.Concat(
		mistakes,
		failures,
		checkAddresses(p.Apps, names, changing),
		p.checkHosts(env, changing),
		p.checkServersStay(names, changing),
		p.checkVolumesStay(names, changing),
		checkCookies(p.Apps, names, changing),
		p.checkOptionalSignIn(changing),
		[]error{p.Ports.Check(p.Store, p.Apps, changing)},
	)
}

// mayChange reports whether an app's file, chart or secrets are among the changed paths.
func (p *planning) mayChange(name string) bool {
	chart, secrets := p.Apps[name].Desired.Source, p.Apps[name].Secrets()
	if forApp(p.Intent, name) != nil || slices.ContainsFunc(secrets, p.setsSecret) {
		return true
	}
	return slices.ContainsFunc(p.changed, func(path string) bool {
		secret, _ := secretfile.NameAt(path)
		inChart := apps.Spec{Source: chart}.IsOwn() && strings.HasPrefix(path, chart)
		return path == target.AppPath(p.Target, name) || slices.Contains(secrets, secret) || inChart
	})
}

func (p *planning) setsSecret(name string) bool {
	set, ok := p.Intent.(SetSecret)
	return ok && set.Name == name
}

// checkServersStay refuses to remove an app in which another has its database.
func (p *planning) checkServersStay(names []string, changing []*appspec.App) (mistakes []error) {
	for _, name := range names {
		if slices.ContainsFunc(changing, func(a *appspec.App) bool { return a.Name == name }) {
			continue // its own check has found its servers
		}
		for _, server := range p.Apps[name].Desired.Links {
			if slices.Contains(p.plan.Remove, server) {
				mistakes = append(mistakes, errs.Conflict.Errorf("%s has its database in %s", name, server).
					Hint("remove that app first, or its link: %s %s --unlink %s",
						p.Target.Command("update"), name, server))
			}
		}
	}
	return mistakes
}

// checkOptionalSignIn refuses groups that would look like protection, beside sign-in that lets everybody through.
// An app that has had them so, here or in the backup that it comes from, may keep them.
func (p *planning) checkOptionalSignIn(changing []*appspec.App) (mistakes []error) {
	for _, a := range changing {
		access, record := a.Revision.Access, p.Apps[a.Name]
		if access.Auth != store.AuthOptional || len(access.Groups) == 0 || len(access.Callbacks) > 0 {
			continue
		}
		isSame := func(r store.Revision) bool {
			return r.Access.Auth == access.Auth && slices.Equal(r.Access.Groups, access.Groups)
		}
		if isSame(record.Desired) || isSame(record.Applied) || isSame(record.Previous) || is[Restore](p.Intent) {
			continue
		}
		cause := errs.Invalid.Errorf("optional sign-in lets everybody through, so groups would keep nobody out")
		mistakes = append(mistakes, a.Doc.Wrap([]string{"groups"}, cause.Hint("%s", apps.GroupsHint)))
	}
	return mistakes
}

// checkCookies refuses an app with no gate below one that has, as browsers would send it that one's cookie.
func checkCookies(records map[string]store.App, names []string, changing []*appspec.App) (mistakes []error) {
	// An app whose update has failed still runs as it did.
	revisions := map[string][]store.Revision{}
	for _, name := range names {
		revisions[name] = []store.Revision{records[name].Desired, records[name].InForce()}
	}
	for _, a := range changing {
		revisions[a.Name] = []store.Revision{a.Revision}
	}
	for _, a := range changing {
		isAbove := func(other store.Revision) bool { return leaksCookie(other, a.Revision) }
		isBelow := func(other store.Revision) bool { return leaksCookie(a.Revision, other) }
		for _, name := range names {
			var guarded, open string
			switch {
			case slices.ContainsFunc(revisions[name], isAbove):
				guarded, open = name, a.Name
			case slices.ContainsFunc(revisions[name], isBelow):
				guarded, open = a.Name, name
			default:
				continue
			}
			cause := errs.Conflict.
				Errorf("%s is below the address of %s, and would get its sign-in cookie", open, guarded).
				Hint("give it another subdomain, or --auth optional")
			mistakes = append(mistakes, a.Doc.Wrap([]string{"websites"}, cause))
		}
	}
	return mistakes
}

func leaksCookie(guarded, open store.Revision) bool {
	if guarded.Access.Auth == "" || open.Access.Auth != "" || open.Access.Private {
		return false
	}
	return slices.ContainsFunc(open.URLs, func(below string) bool {
		// A guarded wildcard has its cookie at each of the names that it covers.
		covered := "https://" + store.WildcardOver(strings.TrimPrefix(below, "https://"))
		return slices.ContainsFunc(guarded.URLs, func(above string) bool {
			return strings.HasPrefix(below, above+"/") || strings.HasPrefix(covered, above+"/")
		})
	})
}
