package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/deploy/fetch"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// latest asks for the newest version that a source has.
const latest = "latest"

// finder finds the charts of one site's apps.
type finder struct {
	*Service
	site site
	tree *repo.Tree
	// anywhere lifts the rule on addresses, for a server admin.
	anywhere bool
	// staged, if it is set, gets the charts in place of the store.
	staged *stagedCharts
}

// chartOf returns the chart that an app's file means. A file that pins none
// keeps that of the revision before, as long as it asks for the same one.
func (f finder) chartOf(ctx context.Context, file *apps.File, before store.Revision) (*apps.Chart, error) {
	digest := file.Digest
	if digest == "" && file.Origin() == before.Source && (file.Version == before.Asked || file.Version == before.Version) {
		digest = before.Digest
	}
	if archive, err := f.keptChart(ctx, digest, before); err == nil && !file.IsOwn() {
		chart, err := apps.OpenChart(archive)
		if err == nil && file.Digest != "" && file.Version != "" && strings.TrimPrefix(file.Version, "v") != strings.TrimPrefix(chart.Version, "v") {
			err = file.Doc.Errorf([]string{"version"}, "the digest pins version %s; remove the digest line to change the version", chart.Version)
		}
		return chart, err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if digest != "" && digest == before.Digest && !file.IsOwn() {
		return f.refetch(ctx, file.Spec, before)
	}
	chart, err := f.fromSource(ctx, file.Spec)
	if err != nil {
		return nil, file.Doc.Errorf([]string{"source"}, "%v", err)
	}
	if file.Digest != "" && file.Digest != chart.Digest {
		return nil, file.Doc.Errorf([]string{"digest"}, "the source has no chart with that digest; remove the line to take the one that it has")
	}
	return chart, nil
}

// fromSource gets a chart as its source has it now, and keeps it.
func (f finder) fromSource(ctx context.Context, spec apps.Spec) (chart *apps.Chart, err error) {
	if spec.Version == latest {
		spec.Version = ""
	}
	holder := f.site.env.ID
	switch {
	case spec.IsOwn():
		chart, err = f.ownChart(spec.Source)
	case spec.IsRemote():
		chart, err = f.remoteChart(ctx, spec)
	case strings.Contains(spec.Source, "/") || strings.HasSuffix(spec.Source, ".tgz"):
		err = errors.New("dodo cannot read charts on your machine, nor knows Helm's repository names; " +
			"send an archive with - < FILE.tgz, or give the chart's name with --repo URL")
	default:
		holder = store.Everyone
		chart, err = f.catalogChart(ctx, spec)
	}
	if err != nil {
		return nil, err
	}
	if refusal := chart.CheckNoPointers(); refusal != nil {
		// A chart that was accepted once must go on loading.
		accepted, err := f.hasChart(chart.Digest)
		if err != nil || !accepted {
			return nil, errors.Join(refusal, err)
		}
	}
	if spec.IsOwn() {
		return chart, nil
	}
	return chart, f.keepFor(holder, spec, chart)
}

func (f finder) catalogChart(ctx context.Context, spec apps.Spec) (*apps.Chart, error) {
	chart, err := f.catalog.Find(f.site.kind(), spec.Source)
	switch {
	case err != nil:
		return nil, err
	case spec.Version != "" && spec.Version != chart.Version:
		return nil, fmt.Errorf("the catalogue has %s at version %s only; use that one", spec.Source, chart.Version)
	case chart.Upstream != nil:
		return f.withUpstream(ctx, chart)
	}
	return chart, nil
}

func (f finder) withUpstream(ctx context.Context, chart *apps.Chart) (*apps.Chart, error) {
	theirs, err := f.remoteChart(ctx, apps.Spec{Source: chart.Upstream.Chart, Repo: cmp.Or(f.config.ChartMirror, chart.Upstream.Repo), Version: chart.Upstream.Version})
	if err != nil {
		return nil, fmt.Errorf("%s comes from its makers, and dodo %w; with no way there, start dodo with --chart-mirror", chart.Name, err)
	}
	return chart.WithUpstream(theirs.Archive)
}

func (f finder) remoteChart(ctx context.Context, spec apps.Spec) (*apps.Chart, error) {
	if err := fetch.CheckURL(spec.Origin()); err != nil {
		return nil, err
	}
	req := fetch.Request{
		Source: spec.Source, Repo: spec.Repo, Version: spec.Version, MaxSize: apps.MaxChartSize,
		Rule: fetch.Rule{Anywhere: f.anywhere, Allowed: f.site.env.Sources},
	}
	if fetch.IsOCI(spec.Origin()) {
		req.Source, req.Repo = spec.Origin(), ""
	} else if spec.Repo == "" {
		return nil, errors.New("give the chart's name as the source, and the repository's address with --repo")
	}
	if spec.Credentials != "" {
		pair, err := f.secretValue(f.site.env, f.tree, spec.Credentials)
		if err != nil {
			return nil, fmt.Errorf("credentials: %w", err)
		}
		var ok bool
		if req.Username, req.Password, ok = strings.Cut(pair, ":"); !ok {
			return nil, fmt.Errorf("the secret %s must hold USER:PASSWORD", spec.Credentials)
		}
	}
	archive, err := fetch.Chart(ctx, req)
	if forbidden, ok := errors.AsType[*fetch.ForbiddenError](err); ok {
		return nil, fmt.Errorf("%w: ssh dodo env set %s --allow-source %s", err, f.site.env.Name, forbidden.Source)
	} else if err != nil {
		var hide redactor
		hide.add(req.Password)
		return nil, fmt.Errorf("cannot get %s: %s", spec.Origin(), text.Shorten(hide.text(err.Error()), 400))
	}
	return apps.OpenChart(archive)
}

// ownChart packs a folder of the repository, or reads an archive there.
func (f finder) ownChart(source string) (*apps.Chart, error) {
	if f.tree.Has(source) {
		archive, err := f.tree.Read(source)
		if err != nil {
			return nil, err
		}
		return apps.OpenChart(archive)
	}
	dir := strings.TrimSuffix(source, "/") + "/"
	if !f.tree.Has(dir + "Chart.yaml") {
		return nil, fmt.Errorf("the repository has no %sChart.yaml; push the chart first", dir)
	}
	content := []string{f.site.env.ID}
	for _, path := range f.tree.Paths(dir) {
		content = append(content, path, f.tree.Hash(path))
	}
	if last := f.lastPacked.Load(); last != nil && slices.Equal(last.content, content) {
		return last.chart, nil
	}
	chart, err := f.pack(source, dir)
	if err == nil {
		f.lastPacked.Store(&packedChart{content, chart})
	}
	return chart, err
}

// packedChart is a folder's chart. The last is kept, as the apps of one push often share theirs.
type packedChart struct {
	content []string
	chart   *apps.Chart
}

func (f finder) pack(source, dir string) (*apps.Chart, error) {
	rules, _ := f.tree.Read(dir + ".helmignore") // most charts have none
	ignored, err := fetch.Ignored(rules)
	if err != nil {
		return nil, err
	}
	files, size := map[string][]byte{}, 0
	for _, path := range f.tree.Paths(dir) {
		if name := strings.TrimPrefix(path, dir); !ignored(name) {
			if files[name], err = f.tree.Read(path); err != nil {
				return nil, err
			}
			if size += len(files[name]); size > apps.MaxUnpackedSize {
				return nil, fmt.Errorf("%s is larger than the limit of %s", source, text.Size(apps.MaxUnpackedSize))
			}
		}
	}
	archive, err := apps.Pack(files)
	if err != nil {
		return nil, err
	}
	return apps.OpenChart(archive)
}

// unpackChart puts an archive into the repository as the chart of an app, and returns its source.
func unpackChart(ws *workspace, tree *repo.Tree, app string, archive []byte) (string, error) {
	files, err := apps.Unpack(archive)
	if err != nil {
		return "", err
	}
	source, before := apps.ChartDir+app, tree.Clone()
	for _, path := range tree.Paths(source + "/") {
		tree.Delete(path)
	}
	for name, data := range files {
		tree.Write(source+"/"+name, data)
	}
	if other := ws.alsoUsing(source, app); other != "" && len(tree.Changed(before)) > 0 {
		return "", fmt.Errorf("this would replace %s, which the app %s uses too; change that chart by a push, or use another --name", source, other)
	}
	return source, nil
}

// alsoUsing names another app that runs a chart of the repository, if there is one.
func (ws *workspace) alsoUsing(source, app string) string {
	for name, other := range ws.known {
		if name != app && strings.TrimSuffix(other.Desired.Source, "/") == strings.TrimSuffix(source, "/") {
			return name
		}
	}
	return ""
}

// pin writes into an app's file which very chart it runs. One in the
// repository is pinned by the commit.
func pin(doc *yamldoc.Doc, spec apps.Spec, chart *apps.Chart) (err error) {
	if spec.Version, spec.Digest = chart.Version, chart.Digest; spec.IsOwn() {
		spec.Version, spec.Digest = "", ""
	}
	for _, field := range [][2]string{
		{"source", spec.Source}, {"repo", spec.Repo}, {"credentials", spec.Credentials}, {"version", spec.Version}, {"digest", spec.Digest},
	} {
		if field[1] == "" {
			doc.Delete(field[0])
		} else {
			err = errors.Join(err, doc.Set(field[:1], field[1]))
		}
	}
	return err
}

func (e editor) changeChart(ctx context.Context, ws *workspace, s AppSettings) (err error) {
	switch {
	case s.Archive != nil:
		e.Repo, e.Credentials = "", ""
		e.Source, err = unpackChart(ws, e.tree, e.name, s.Archive)
	case s.Source != "":
		e.Source, e.Repo, e.Version, e.Credentials = s.Source, s.Repo, s.Version, s.Credentials
	case s.Repo+s.Version+s.Credentials == "" && e.Origin() == apps.ImageChart:
		// Nobody chose this chart, so every update takes the catalogue's current one.
		e.Version = latest
	case s.Repo+s.Version+s.Credentials == "":
		return nil
	case e.IsOwn():
		return fmt.Errorf("%s runs %s as the repository has it; push a change there, or send a new archive: ssh dodo app update %s %[1]s - < FILE.tgz", e.name, e.Source, e.site.env.Name)
	default:
		e.Repo, e.Version, e.Credentials = cmp.Or(s.Repo, e.Repo), cmp.Or(s.Version, e.chart.Version), cmp.Or(s.Credentials, e.Credentials)
	}
	if err != nil {
		return err
	}
	chart, err := e.service.finder(ws, e.tree).fromSource(ctx, e.Spec)
	if err != nil || chart.Digest == e.chart.Digest && s.Source+s.Repo+s.Credentials == "" && s.Archive == nil {
		return err
	}
	e.chart = chart
	return pin(e.Doc, e.Spec, chart)
}
