// Package source finds the chart that an app's file means: in the catalogue, in a chart repository or registry, or in
// the target's own repository. An image runs on the catalogue's image chart. It keeps what it has downloaded, so that
// an app never depends on its source staying up.
package source

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// Latest asks for the newest version that a source has.
const Latest = "latest"

// Source is one kind of place that charts come from.
type Source interface {
	// Matches reports whether an app's source is of this kind.
	Matches(spec apps.Spec) bool
	// Resolve returns the chart as the source has it now. It is called before the repository is locked, and again
	// under the lock, so whatever is slow must be remembered in the finder's Session.
	Resolve(ctx context.Context, f Finder, spec apps.Spec) (Resolved, error)
}

// Resolved is a chart that a source has given.
type Resolved struct {
	Chart *apps.Chart
	// KeepFor is who may use dodo's copy: a target's scope, or store.Everyone. With nobody, no copy is kept.
	KeepFor string
}

// sources are asked in this order. The catalogue takes whatever is left.
var sources = []Source{repositorySource{}, remoteSource{}, localPathSource{}, catalogSource{}}

// Service has what all finders share.
type Service struct {
	Store   *store.Store
	Repos   *repo.Repos
	Catalog *apps.Catalog
	// Mirror is a chart repository that stands in for those that the catalogue refers to.
	Mirror string

	// lastPacked is kept, as the apps of one push often share their chart.
	lastPacked atomic.Pointer[packedChart]
}

// Finder finds the charts of one target's apps.
type Finder struct {
	Target target.Target
	// Tree has the apps' files, the target's own charts, and the credentials of its sources.
	Tree *repo.Tree

	service *Service
	session *Session
}

// Finder returns one for a tree. With no session, it keeps each chart at once.
func (s *Service) Finder(at target.Target, tree *repo.Tree, session *Session) Finder {
	return Finder{Target: at, Tree: tree, service: s, session: session}
}

func (f Finder) resolve(ctx context.Context, spec apps.Spec) (Resolved, error) {
	if spec.Version == Latest {
		spec.Version = ""
	}
	i := slices.IndexFunc(sources, func(s Source) bool { return s.Matches(spec) })
	return sources[i].Resolve(ctx, f, spec)
}

// Prefetch does the slow part of FromSource ahead, while the repository is not locked. FromSource reports its errors.
func (f Finder) Prefetch(ctx context.Context, spec apps.Spec) {
	if !spec.IsOwn() {
		_, _ = f.resolve(ctx, spec)
	}
}

// FromSource gets a chart as its source has it now, and keeps it.
func (f Finder) FromSource(ctx context.Context, spec apps.Spec) (*apps.Chart, error) {
	found, err := f.resolve(ctx, spec)
	if err != nil {
		return nil, errs.Invalid.Default(err)
	}
	if refusal := found.Chart.CheckNoPointers(); refusal != nil {
		// A chart that was accepted once must go on loading.
		accepted, err := f.hasHad(found.Chart.Digest)
		if err != nil || !accepted {
			return nil, errors.Join(refusal, err)
		}
	}
	if found.KeepFor == "" {
		return found.Chart, nil
	}
	return found.Chart, f.keep(grant{found.KeepFor, found.Chart.Digest, found.Chart.Archive})
}

// localPathSource refuses what people type when they mean a chart on their own machine.
type localPathSource struct{}

func (localPathSource) Matches(spec apps.Spec) bool {
	return strings.Contains(spec.Source, "/") ||
		slices.Contains([]string{".tgz", ".yaml", ".yml"}, path.Ext(spec.Source))
}

func (localPathSource) Resolve(_ context.Context, _ Finder, spec apps.Spec) (Resolved, error) {
	if ext := path.Ext(spec.Source); ext == ".yaml" || ext == ".yml" {
		return Resolved{}, errs.Invalid.Errorf("dodo cannot read files on your machine").
			Hint("send a compose file on standard input, with - < FILE in place of its name")
	}
	return Resolved{}, errs.Invalid.
		Errorf("dodo cannot read charts on your machine, nor knows Helm's repository names").
		Hint("send an archive with - < FILE.tgz, or give the chart's name with --repo URL")
}
