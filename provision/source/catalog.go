package source

import (
	"cmp"
	"context"

	"dodo/apps"
	"dodo/store"
	"dodo/store/util/errs"
)

// catalogSource is the apps that dodo and its operator offer by name.
type catalogSource struct{}

func (catalogSource) Matches(apps.Spec) bool { return true }

func (catalogSource) Resolve(ctx context.Context, f Finder, spec apps.Spec) (Resolved, error) {
	chart, err := f.service.Catalog.Find(f.Target.Kind(), spec.Source)
	if err != nil {
		return Resolved{}, err
	}
	if spec.Version != "" && spec.Version != chart.Version {
		return Resolved{}, errs.NotFound.Errorf("the catalogue has %s at version %s only", spec.Source, chart.Version).
			Hint("use that one")
	}
	if chart.Upstream != nil {
		chart, err = f.withUpstream(ctx, chart)
		if err != nil {
			return Resolved{}, err
		}
	}
	return Resolved{Chart: chart, KeepFor: store.Everyone}, nil
}

// withUpstream completes a chart of the catalogue that only wraps its makers' own.
func (f Finder) withUpstream(ctx context.Context, chart *apps.Chart) (*apps.Chart, error) {
	upstream := chart.Upstream
	spec := apps.Spec{Source: upstream.Chart, Repo: cmp.Or(f.service.Mirror, upstream.Repo), Version: upstream.Version}
	theirs, err := remoteSource{}.Resolve(ctx, f, spec)
	if err != nil {
		return nil, errs.Unavailable.Errorf("%s comes from its makers, and dodo %w", chart.Name, err).
			Hint("with no way there, start dodo with --chart-mirror")
	}
	return chart.WithUpstream(theirs.Chart.Archive)
}
