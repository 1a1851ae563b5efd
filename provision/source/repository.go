package source

import (
	"context"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/fetch"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// repositorySource is a folder or an archive in the target's own repository. The commit keeps it, so dodo need not.
type repositorySource struct{}

func (repositorySource) Matches(spec apps.Spec) bool { return spec.IsOwn() }

func (repositorySource) Resolve(_ context.Context, f Finder, spec apps.Spec) (Resolved, error) {
	chart, err := f.OwnChart(spec.Source)
	return Resolved{Chart: chart}, err
}

// packedChart is the chart of a folder whose paths and hashes are these.
type packedChart struct {
	content []string
	chart   *apps.Chart
}

// OwnChart packs a folder of the repository, or reads an archive there.
func (f Finder) OwnChart(path string) (*apps.Chart, error) {
	if f.Tree.Has(path) {
		archive, err := f.Tree.Read(path)
		if err != nil {
			return nil, err
		}
		return apps.OpenChart(archive)
	}
	dir := strings.TrimSuffix(path, "/") + "/"
	if !f.Tree.Has(dir + "Chart.yaml") {
		return nil, errs.NotFound.Errorf("the repository has no %sChart.yaml", dir).Hint("push the chart first")
	}
	content := []string{f.Target.Scope()}
	for _, file := range f.Tree.Paths(dir) {
		content = append(content, file, f.Tree.Hash(file))
	}
	if last := f.service.lastPacked.Load(); last != nil && slices.Equal(last.content, content) {
		return last.chart, nil
	}
	chart, err := f.pack(path, dir)
	if err != nil {
		return nil, err
	}
	f.service.lastPacked.Store(&packedChart{content, chart})
	return chart, nil
}

func (f Finder) pack(path, dir string) (*apps.Chart, error) {
	rules, _ := f.Tree.Read(dir + ".helmignore") // most charts have none
	ignored, err := fetch.Ignored(rules)
	if err != nil {
		return nil, err
	}
	files, size := map[string][]byte{}, 0
	for _, file := range f.Tree.Paths(dir) {
		name := strings.TrimPrefix(file, dir)
		if ignored(name) {
			continue
		}
		files[name], err = f.Tree.Read(file)
		if err != nil {
			return nil, err
		}
		size += len(files[name])
		if size > apps.MaxUnpackedSize {
			return nil, errs.Limit.Errorf("%s is larger than the limit of %s", path, text.Size(apps.MaxUnpackedSize))
		}
	}
	archive, err := apps.Pack(files)
	if err != nil {
		return nil, err
	}
	return apps.OpenChart(archive)
}
