package source

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"dodo/apps"
	"dodo/store"
	"dodo/store/util/errs"
)

// ErrChartLost means that an app's very chart is neither kept nor to be had again.
var ErrChartLost = errors.New("dodo's copy of the chart is missing or damaged")

// wantedDigest is the one that a file pins. A file that pins none keeps that of the revision before, as long as it
// asks for the same chart.
func wantedDigest(file *apps.File, before store.Revision) string {
	sameVersion := file.Version == before.Asked || file.Version == before.Version
	if file.Digest == "" && file.Origin() == before.Source && sameVersion {
		return before.Digest
	}
	return file.Digest
}

// ChartOf returns the chart that an app's file means. before is the revision that the file follows.
func (f Finder) ChartOf(ctx context.Context, file *apps.File, before store.Revision) (*apps.Chart, error) {
	if digest := wantedDigest(file, before); digest != "" && !file.IsOwn() {
		archive, err := f.keptChart(ctx, digest, before)
		switch {
		case err == nil:
			return openPinned(file, archive)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case digest == before.Digest:
			return f.refetch(ctx, file.Spec, before)
		}
	}
	chart, err := f.FromSource(ctx, file.Spec)
	if err != nil {
		return nil, file.Doc.Wrap([]string{"source"}, err)
	}
	if file.Digest != "" && file.Digest != chart.Digest {
		return nil, file.Doc.Wrap([]string{"digest"}, errs.Invalid.Errorf("the source has no chart with that digest").
			Hint("remove the line to take the one that it has"))
	}
	return chart, nil
}

// PrefetchFor is Prefetch for ChartOf.
func (f Finder) PrefetchFor(ctx context.Context, file *apps.File, before store.Revision) {
	spec := file.Spec
	if digest := wantedDigest(file, before); digest != "" && !file.IsOwn() {
		if _, err := f.keptChart(ctx, digest, before); !errors.Is(err, fs.ErrNotExist) {
			return
		}
		if digest == before.Digest {
			spec.Version = before.Version
		}
	}
	f.Prefetch(ctx, spec)
}

func openPinned(file *apps.File, archive []byte) (*apps.Chart, error) {
	chart, err := apps.OpenChart(archive)
	if err != nil {
		return nil, err
	}
	sameVersion := strings.TrimPrefix(file.Version, "v") == strings.TrimPrefix(chart.Version, "v")
	if file.Digest != "" && file.Version != "" && !sameVersion {
		return nil, file.Doc.Wrap([]string{"version"}, errs.Invalid.Errorf("the digest pins version %s", chart.Version).
			Hint("remove the digest line to change the version"))
	}
	return chart, nil
}

// refetch gets the very chart of a revision again, when dodo's copy is missing or damaged.
func (f Finder) refetch(ctx context.Context, spec apps.Spec, revision store.Revision) (*apps.Chart, error) {
	lost := func(cause error) error {
		return errs.Damaged.
			Errorf("%w, and its source does not give %s %s again (%v)", ErrChartLost, spec.Source, spec.Version, cause).
			Hint("take the source's current one with `%s NAME`, or have a server admin run: ssh dodo doctor",
				f.Target.Command("update"))
	}
	spec.Version = revision.Version
	chart, err := f.FromSource(ctx, spec)
	if err != nil {
		return nil, lost(err)
	}
	if chart.Digest != revision.Digest {
		return nil, lost(errors.New("it has other content under that version"))
	}
	return chart, nil
}
