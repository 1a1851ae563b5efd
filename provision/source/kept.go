package source

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// All environments share the kept charts, but a digest is no secret. So an environment gets a kept chart only if it
// has had that chart before; for any other it must ask the source, with its own credentials.

// keptChart returns the archive of a digest, or fs.ErrNotExist if none is kept or the target may not have it.
func (f Finder) keptChart(ctx context.Context, digest string, before store.Revision) ([]byte, error) {
	if staged, ok := f.session.find(digest); ok && staged.archive != nil {
		return staged.archive, nil
	}
	archive, err := f.service.Store.Chart(digest)
	if err != nil || digest == before.Digest || f.Target.Ref().IsInfra() {
		return archive, err
	}
	for _, proof := range []func() (bool, error){
		func() (bool, error) { return f.hasHad(digest) },
		func() (bool, error) { return f.everPinned(ctx, digest) },
	} {
		allowed, err := proof()
		if err != nil {
			return nil, err
		}
		if allowed {
			return archive, nil
		}
	}
	return nil, fs.ErrNotExist
}

// Adopt lets the target use a chart that it has brought itself, as in a backup.
func (f Finder) Adopt(spec apps.Spec, chart *apps.Chart) error {
	g := grant{holder: f.Target.Scope(), digest: chart.Digest}
	if !spec.IsOwn() {
		g.archive = chart.Archive
	}
	return f.keep(g)
}

func (f Finder) keep(g grant) error {
	if f.session == nil {
		return g.write(f.service.Store)
	}
	f.session.stage(g)
	return nil
}

// hasHad reports whether the target was granted a chart, or one of its apps runs it or last did.
func (f Finder) hasHad(digest string) (has bool, err error) {
	if _, staged := f.session.find(digest); staged {
		return true, nil
	}
	err = f.service.Store.View(func(tx *store.Tx) error {
		has = store.IsChartGranted(tx, f.Target.Scope(), digest) || slices.Contains(digestsInUse(tx, f.Target), digest)
		return nil
	})
	return has, err
}

func digestsInUse(tx *store.Tx, at target.Target) (digests []string) {
	for _, app := range target.Apps(tx, at) {
		digests = append(digests, app.Desired.Digest, app.InForce().Digest, app.Previous.Digest)
	}
	for _, kept := range store.Kept.Scan(tx, at.Ref().AppKey("")) {
		digests = append(digests, kept.Revision.Digest)
	}
	return digests
}

// everPinned looks for a digest in the target's history, for a chart that an earlier dodo kept with no grant. It
// reads only the commits that were accepted: those that a push carried below its last one were never checked.
func (f Finder) everPinned(ctx context.Context, digest string) (bool, error) {
	var keys []string
	prefix := store.Key(f.Target.Repository(), "")
	err := f.service.Store.View(func(tx *store.Tx) error {
		keys = store.Outcomes.Keys(tx, prefix)
		return nil
	})
	if err != nil {
		return false, err
	}
	seen := map[string]bool{}
	for _, key := range keys {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		tree, err := f.service.Repos.Get(f.Target.Repository()).At(strings.TrimPrefix(key, prefix))
		if err != nil {
			continue // a commit that is lost proves nothing
		}
		if pins(f.Target, tree, digest, seen) {
			return true, f.service.Store.GrantChart(f.Target.Scope(), digest)
		}
	}
	return false, nil
}

// pins reports whether an app's file in a tree pins a digest. seen has the hashes of the files that do not.
func pins(at target.Target, tree *repo.Tree, digest string, seen map[string]bool) bool {
	names, _ := target.AppNames(at, tree) // the other files were no apps
	for _, name := range names {
		path := target.AppPath(at, name)
		if seen[tree.Hash(path)] {
			continue
		}
		seen[tree.Hash(path)] = true
		data, _ := tree.Read(path) // a file that is lost proves nothing
		if file, err := apps.Parse(path, data); err == nil && file.Digest == digest {
			return true
		}
	}
	return false
}

// KeptRevisions returns those that an app runs or is to run, one for each chart that dodo keeps for it. A chart in the
// repository is not kept apart from that.
func KeptRevisions(record store.App) (list []store.Revision) {
	for _, revision := range []store.Revision{record.Desired, record.Applied} {
		isKept := revision.Digest != "" && !apps.Spec{Source: revision.Source}.IsOwn()
		if isKept && (len(list) == 0 || list[0].Digest != revision.Digest) {
			list = append(list, revision)
		}
	}
	return list
}
