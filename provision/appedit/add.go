package appedit

import (
	"cmp"
	"context"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/provision/change"
	"dodo/provision/plan"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

func (s Settings) spec() apps.Spec {
	return apps.Spec{Source: s.Source, Repo: s.Repo, Version: s.Version, Credentials: s.Credentials}
}

// PrefetchNew gets the chart that Add will need.
func PrefetchNew(ctx context.Context, charts source.Finder, settings Settings) {
	if settings.Archive == nil {
		charts.Prefetch(ctx, settings.spec())
	}
}

// Add writes a new app's file, and returns its name. With none given, that is its chart's.
func (s *Service) Add(ctx context.Context, draft *change.Draft, name string, settings Settings) (string, error) {
	chart, err := chartOfNew(ctx, draft, settings)
	if err != nil {
		return "", err
	}
	name, err = chooseName(draft, name, chart)
	if err != nil {
		return "", err
	}
	file := &apps.File{Spec: settings.spec(), Doc: yamldoc.New(target.AppPath(draft.Target, name))}
	e := s.editor(draft, &appspec.App{Target: draft.Target, Name: name, Chart: chart, File: file})
	e.isNew = true
	if settings.Archive != nil {
		if err := e.takeUpload(settings.Archive); err != nil {
			return "", err
		}
	}
	if settings.ReuseData {
		draft.Intent = plan.ReuseData{App: name}
	} else if err := s.resumeKept(ctx, e, settings); err != nil {
		return "", err
	}
	if err := pin(e.App); err != nil {
		return "", err
	}
	return name, e.Apply(ctx, settings)
}

// Sketch is for a draft that is only looked at. It writes a new app, even in the place of one of that name, or with no
// source, changes the one that there is.
func (s *Service) Sketch(ctx context.Context, draft *change.Draft, name string, settings Settings) (string, error) {
	if settings.Source == "" && settings.Archive == nil {
		if draft.Apps[name].Desired.Hash == "" {
			return "", draft.NoSuchApp(name)
		}
		e, err := s.Open(ctx, draft, name, draft.Apps[name].Desired)
		if err != nil {
			return "", err
		}
		return name, e.Apply(ctx, settings)
	}
	chart, err := chartOfNew(ctx, draft, settings)
	if err != nil {
		return "", err
	}
	if name == "" && apps.CheckName("app", chart.Name) != nil {
		name = "app"
	}
	name, settings.ReuseData = cmp.Or(name, chart.Name), true
	draft.Tree.Delete(target.AppPath(draft.Target, name))
	return s.Add(ctx, draft, name, settings)
}

func chartOfNew(ctx context.Context, draft *change.Draft, settings Settings) (*apps.Chart, error) {
	if settings.Archive != nil {
		return apps.OpenChart(settings.Archive)
	}
	return draft.Charts.FromSource(ctx, settings.spec())
}

func chooseName(draft *change.Draft, given string, chart *apps.Chart) (string, error) {
	name := cmp.Or(given, chart.Name)
	if name == "" {
		return "", errs.Usage.Errorf("the compose file does not say what the app is called").
			Hint("give it a name with --name")
	}
	if err := apps.CheckName("app", name); err != nil {
		if given == "" {
			return "", errs.Invalid.Errorf("%w, with --name", err).Step(errs.HintOf(err) + ", with --name")
		}
		return "", err
	}
	if at := draft.Target; draft.Tree.Has(target.AppPath(at, name)) {
		return "", errs.Exists.Errorf("%s already has an app named %s", at, name).
			Hint("change it with `%s %s`, or give this one another name with --name", at.Command("update"), name).
			PageHint("give this one another name")
	}
	return name, nil
}

// resumeKept gives a new app the settings of the one whose data it finds, if that was the same program, and its very
// chart unless another is asked for.
func (s *Service) resumeKept(ctx context.Context, e *Editor, settings Settings) error {
	kept, err := s.Data.KeptApp(ctx, e.draft.Snapshot, e.Name)
	if kept == nil || err != nil {
		return err
	}
	asked := e.Spec
	asked.Values = map[string]any{"image": cmp.Or(settings.Image.Image, kept.Revision.Image)}
	if asked.Image = settings.Image.Kept; !settings.Build.IsEmpty() {
		asked.Build = new(apps.Build)
	}
	if asked.Program(e.Chart) != kept.Program(kept.Chart) {
		return nil // the plan refuses it
	}
	e.Spec, e.Doc = kept.Spec, kept.Doc
	e.Source, e.Repo, e.Credentials = asked.Source, asked.Repo, cmp.Or(asked.Credentials, kept.Credentials)
	e.Stopped = false
	e.Doc.Delete("stopped")
	if asked.Version == "" && !asked.IsOwn() && asked.Source != apps.ImageChart {
		e.Chart = kept.Chart
	}
	e.draft.Notef("%s has kept its data, and starts from the settings that it had; add --reuse-data for the data alone",
		e.Name)
	return e.keepNumberTypes(ctx, kept.Revision.HelmNumbers)
}
