package source

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"dodo/apps"
	"dodo/apps/composefile"
	"dodo/deploy/fetch"
	"dodo/store/util/errs"
	"dodo/store/util/folder"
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
	pack, hasName := f.pack, func(name string) bool { return f.Tree.Has(dir + name) }
	switch isCompose := strings.HasPrefix(dir, apps.ComposeDir); {
	case isCompose && !slices.ContainsFunc(composefile.Names, hasName):
		return nil, errs.NotFound.Errorf("the repository has no %scompose.yaml", dir).
			Hint("push the compose file first")
	case isCompose:
		pack = f.packCompose
	case !hasName("Chart.yaml"):
		return nil, errs.NotFound.Errorf("the repository has no %sChart.yaml", dir).Hint("push the chart first")
	}
	content := []string{f.Target.Scope()}
	for _, file := range f.Tree.Paths(dir) {
		content = append(content, file, f.Tree.Hash(file), strconv.FormatBool(f.Tree.IsExecutable(file)))
	}
	if last := f.service.lastPacked.Load(); last != nil && slices.Equal(last.content, content) {
		return last.chart, nil
	}
	chart, err := pack(dir)
	if err != nil {
		return nil, err
	}
	f.service.lastPacked.Store(&packedChart{content, chart})
	return chart, nil
}

func (f Finder) pack(dir string) (*apps.Chart, error) {
	rules, _ := f.Tree.Read(dir + ".helmignore") // most charts have none
	ignored, err := fetch.Ignored(rules)
	if err != nil {
		return nil, err
	}
	files, err := f.readFolder(dir, ignored)
	if err != nil {
		return nil, err
	}
	archive, err := apps.PackChart(files)
	if err != nil {
		return nil, err
	}
	return apps.OpenChart(archive)
}

func (f Finder) packCompose(dir string) (*apps.Chart, error) {
	files, err := f.readFolder(dir, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	return apps.PackCompose(files)
}

func (f Finder) readFolder(dir string, ignored func(name string) bool) (folder.Files, error) {
	files, size := folder.Files{}, 0
	for _, path := range f.Tree.Paths(dir) {
		name := strings.TrimPrefix(path, dir)
		if ignored(name) {
			continue
		}
		data, err := f.Tree.Read(path)
		if err != nil {
			return nil, err
		}
		files[name], size = folder.File{Data: data, Executable: f.Tree.IsExecutable(path)}, size+len(data)
		if size > apps.MaxUnpackedSize {
			return nil, errs.Limit.Errorf("%s is larger than the limit of %s",
				strings.TrimSuffix(dir, "/"), text.Size(apps.MaxUnpackedSize))
		}
	}
	return files, nil
}
