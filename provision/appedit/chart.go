package appedit

import (
	"cmp"
	"context"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store/util/errs"
	"dodo/store/util/folder"
)

// pin writes into an app's file which very chart it runs. One in the repository is pinned by the commit.
func pin(a *appspec.App) error {
	version, digest := a.Chart.Version, a.Chart.Digest
	if a.IsOwn() {
		version, digest = "", ""
	}
	for _, field := range []struct{ key, value string }{
		{"source", a.Source}, {"repo", a.Repo}, {"credentials", a.Credentials},
		{"version", version}, {"digest", digest},
	} {
		if field.value == "" {
			a.Doc.Delete(field.key)
		} else if err := a.Doc.Set([]string{field.key}, field.value); err != nil {
			return err
		}
	}
	return nil
}

// unpackChart puts a chart into the repository, and makes it the app's source.
func (e *Editor) unpackChart(chart *apps.Chart) error {
	files, err := chart.Folder()
	if err != nil {
		return err
	}
	if chart.Compose != nil {
		return e.writeFolder(apps.ComposeDir+e.Name, files)
	}
	return e.writeFolder(apps.ChartDir+e.Name, files)
}

// takeUpload is unpackChart for what a user has just sent.
func (e *Editor) takeUpload(archive []byte) error {
	chart, err := apps.OpenChart(archive)
	if err != nil {
		return err
	}
	if chart.Compose != nil {
		return e.takeCompose(chart.Compose)
	}
	return e.unpackChart(chart)
}

func (e *Editor) writeFolder(dir string, files folder.Files) error {
	tree := e.draft.Tree
	before := tree.Clone()
	tree.WriteFolder(dir+"/", files)
	if other := e.draft.OtherUserOf(dir, e.Name); other != "" && len(tree.Changed(before)) > 0 {
		return errs.Conflict.Errorf("this would replace %s, which the app %s uses too", dir, other).
			Hint("change that chart by a push, or use another --name")
	}
	e.Source = dir
	return nil
}

// nextSource returns where an app's chart comes from after an update that sends no archive, if it is to be asked.
// version is that of the chart that the app has.
func nextSource(spec apps.Spec, version string, s Settings) (next apps.Spec, ask bool) {
	switch {
	case s.Source != "":
		spec.Source, spec.Repo, spec.Version, spec.Credentials = s.Source, s.Repo, s.Version, s.Credentials
	case s.Repo+s.Version+s.Credentials != "":
		spec.Repo, spec.Version = cmp.Or(s.Repo, spec.Repo), cmp.Or(s.Version, version)
		spec.Credentials = cmp.Or(s.Credentials, spec.Credentials)
	// Nobody chose the image chart, so every update takes the catalogue's current one.
	case spec.Origin() == apps.ImageChart, s.IsEmpty() && !spec.IsOwn():
		spec.Version = source.Latest
	default:
		return spec, false
	}
	return spec, true
}

// PrefetchUpdate gets the chart that ChangeChart will need. What is wrong with the app is for the update to say.
func (s *Service) PrefetchUpdate(ctx context.Context, charts source.Finder, name string, settings Settings) {
	record, err := target.ReadApp(s.Store, target.RefToApp(charts.Target, name), charts.Tree)
	if err != nil || settings.Archive != nil {
		return
	}
	file, err := appspec.ReadFile(charts.Tree, charts.Target.AppFile(charts.Tree, name))
	if err != nil {
		return
	}
	if next, ask := nextSource(file.Spec, cmp.Or(record.Desired.Version, file.Version), settings); ask {
		charts.Prefetch(ctx, next)
	}
}

// ChangeChart gives the app the chart that settings ask for. With no settings at all, that is its source's latest.
func (e *Editor) ChangeChart(ctx context.Context, s Settings) error {
	next, ask := nextSource(e.Spec, e.Chart.Version, s)
	switch {
	case s.Archive != nil:
		e.Repo, e.Credentials = "", ""
		if err := e.takeUpload(s.Archive); err != nil {
			return err
		}
	case !ask:
		return nil
	case e.IsOwn() && s.Source == "":
		return errs.Invalid.Errorf("%s runs %s as the repository has it", e.Name, e.Source).
			Hint("push a change there, or send a new archive: %s %s - < FILE.tgz", e.Target.Command("update"), e.Name)
	default:
		e.Spec = next
	}
	chart, err := e.draft.Charts.FromSource(ctx, e.Spec)
	if err != nil {
		return err
	}
	if chart.Digest == e.Chart.Digest && s.Source+s.Repo+s.Credentials == "" && s.Archive == nil {
		return nil
	}
	// A newer dodo may have an app of its own under the name of an operator's template.
	if s.Source == "" && s.Archive == nil && e.Chart.Archive != nil &&
		(chart.Compose == nil) != (e.Chart.Compose == nil) {
		return errs.Conflict.Errorf("the catalogue's %s is now another kind of app, "+
			"which would not find the data of %s", e.Source, e.Name).
			Hint("name the source that you mean, such as: %s %s %s-compose",
				e.Target.Command("update"), e.Name, e.Source)
	}
	e.Chart = chart
	return pin(e.App)
}
