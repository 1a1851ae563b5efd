package plan

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"dodo/provision/appspec"
	"dodo/provision/release"
	"dodo/provision/secretfile"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/guard"
)

// parallelApps is how many are fetched or rendered at a time.
const parallelApps = 4

// candidate is an app that may change.
type candidate struct {
	name string
	app  *appspec.App
	// summary is known once it is checked.
	summary Summary
	err     error
}

// planApps finds which of the candidates change, and which apps are no longer among the names.
func (p *planning) planApps(
	ctx context.Context, names, candidates []string,
) (changing []*appspec.App, failures []error) {
	for _, c := range p.load(ctx, candidates) {
		ref := target.RefToApp(p.Target, c.name)
		if c.err != nil {
			failures = append(failures, c.err)
			if p.Accepted {
				// Its step fails with the same error, where the user sees it.
				p.plan.Install = append(p.plan.Install, ref.At(store.Revision{Hash: p.Tree.Commit}))
			}
			continue
		}
		amendment, amends := p.amendmentOf(c.app)
		switch record := p.Apps[c.name]; {
		case amends:
			p.plan.Amend = append(p.plan.Amend, amendment)
		case is[StartAsIs](forApp(p.Intent, c.name)) && c.app.Revision.Hash == record.Desired.Hash:
			p.plan.Reinstall(record)
		case p.needsTask(c.app):
			changing = append(changing, c.app)
			p.plan.Summaries[c.name] = c.summary
			p.plan.Install = append(p.plan.Install, ref.At(c.app.Revision))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Apps)) {
		wasWanted := p.Apps[name].Desired.Hash != "" || forApp(p.Intent, name) != nil
		if wasWanted && !slices.Contains(names, name) {
			p.plan.Remove = append(p.plan.Remove, name)
			failures = append(failures, p.checkDataState(name, true))
		}
	}
	return changing, failures
}

// load reads and checks apps side by side. It may add secrets to the tree.
func (p *planning) load(ctx context.Context, names []string) []*candidate {
	var list []*candidate
	for _, name := range names {
		list = append(list, &candidate{name: name})
	}
	charts := p.Sources.Finder(p.Target, p.Tree, p.Charts)
	forEach(list, parallelApps, func(c *candidate) (err error) {
		c.app, err = appspec.Open(ctx, charts, c.name, p.Apps[c.name].Desired)
		return err
	})
	forEach(list, 1, func(c *candidate) error {
		return errors.Join(p.Loader.GenerateSecrets(c.app, p.Tree), p.Loader.GenerateLinks(ctx, charts, p.Apps, c.app))
	})
	forEach(list, parallelApps, func(c *candidate) (err error) {
		if err := p.Loader.Complete(c.app, p.Tree); err != nil {
			return err
		}
		if _, amends := p.amendmentOf(c.app); amends || p.Accepted || !p.needsTask(c.app) {
			return nil
		}
		c.summary, err = p.check(ctx, c.app)
		return err
	})
	return list
}

// forEach calls fn for the candidates that have no error yet, so many at a time.
func forEach(list []*candidate, width int, fn func(*candidate) error) {
	var group errgroup.Group
	group.SetLimit(width)
	for _, c := range list {
		if c.err != nil {
			continue
		}
		group.Go(func() error {
			defer guard.Catch(&c.err)
			c.err = fn(c)
			return nil
		})
	}
	_ = group.Wait() // each candidate has its own error
}

func (p *planning) needsTask(a *appspec.App) bool {
	record := p.Apps[a.Name]
	if a.Revision.Hash != record.Desired.Hash || forApp(p.Intent, a.Name) != nil {
		return true
	}
	// The bootstrap has a step of its own for the ingress.
	return p.catchesUp() && !a.Ref().IsIngress() && record.IsBehind() && !target.IsChanging(p.Engine, p.Target, record)
}

func (p *planning) catchesUp() bool {
	switch intent := p.Intent.(type) {
	case CatchUp:
		return intent.Cluster == p.Target.Cluster()
	case AddCluster:
		return intent.Record.Name == p.Target.Cluster()
	}
	return false
}

// amendmentOf reports whether what the tree asks of an app is an amendment, and not a new release.
func (p *planning) amendmentOf(a *appspec.App) (release.Amendment, bool) {
	record, intent := p.Apps[a.Name], forApp(p.Intent, a.Name)
	desired, asked := record.Desired, is[Amend](intent)
	if !record.HasRelease() || a.Revision.SpecHash != desired.SpecHash || intent != nil && !asked {
		return release.Amendment{}, false
	}
	// A release that is applied with no pods would count as good without having run.
	stopsUnproven := a.Revision.Stopped && !desired.Stopped && desired.SpecHash != record.Applied.SpecHash
	if record.Error == "" && record.ChangeJob == "" && !stopsUnproven {
		return release.Amendment{}, false
	}
	wanted := desired
	wanted.Hash, wanted.Patches = a.Revision.Hash, a.Revision.Patches
	amendment := release.Amendment{AppRef: a.Ref().At(wanted)}
	for _, secret := range record.Secrets() {
		path := secretfile.Path(secret)
		if !p.Tree.Has(path) {
			continue
		}
		isSet := p.setsSecret(secret) || p.Tree.Hash(path) != p.Head.Hash(path)
		asked = asked || isSet
		if isSet || slices.Contains(record.Amending, secret) {
			amendment.Secrets = append(amendment.Secrets, secret)
		}
	}
	return amendment, asked || wanted.Hash != desired.Hash
}

// Reinstall adds an app that its cluster does not have.
func (p *Plan) Reinstall(record store.App) {
	ref := target.RefToApp(p.Target, record.Name)
	if record.Lost.Hash != "" {
		p.Rebuild = append(p.Rebuild, ref.At(record.Lost))
	} else {
		p.Install = append(p.Install, ref.At(record.Desired))
	}
}
