package appdata

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

const defaultUpgradeAdvice = "Install the new version under another name, move the data over, and remove the old app."

// CheckFormat refuses a revision that cannot read the format of the data that the app has, or has left.
func (s *Service) CheckFormat(now target.Snapshot, a *appspec.App) error {
	kept, _, err := store.Kept.Read(s.Store, a.Ref().Key())
	if err != nil {
		return err
	}
	format := cmp.Or(now.Apps[a.Name].Applied.Data, kept.Data)
	if format == "" || a.Revision.Data == "" || format == a.Revision.Data {
		return nil
	}
	advice := fillAdvice(a, cmp.Or(a.Chart.Data.Upgrade, defaultUpgradeAdvice))
	return a.Doc.Wrap([]string{"version"}, errs.Conflict.Errorf(
		"the data of %s is in the format %s, and version %s would need %s, so it is refused. %s",
		a.Name, format, a.Chart.Version, a.Revision.Data, advice).Step(advice))
}

// CheckSuccessor refuses another program on kept data, and a change to a value that the data depends on.
func (s *Service) CheckSuccessor(ctx context.Context, now target.Snapshot, a *appspec.App) error {
	record, fixed := now.Apps[a.Name], s.fixedValues(a)
	isNew := record.Desired.Hash == ""
	var before *appspec.App
	var err error
	switch {
	case isNew:
		before, err = s.KeptApp(ctx, now, a.Name)
	case record.HasRelease() && len(fixed) > 0:
		before, err = s.Loader.Load(ctx, a.Target, a.Name, record.Applied)
	}
	if before == nil || err != nil {
		return err
	}
	was, is := before.Program(before.Chart), a.Program(a.Chart)
	if was == is {
		return checkFixedValues(before, a, fixed, isNew)
	}
	if !isNew {
		return nil
	}
	cause := errs.Conflict.Errorf("%s has kept the data of %s, which %s would take over", a.Name, was, is)
	return a.Doc.Wrap([]string{"source"}, cause.Hint("%s", keptChoices(a.Target, a.Name)))
}

func checkFixedValues(before, a *appspec.App, fixed map[string]string, isNew bool) error {
	for _, key := range slices.Sorted(maps.Keys(fixed)) {
		was := before.Value(before.Chart, key)
		if was == a.Value(a.Chart, key) {
			continue
		}
		advice := fillAdvice(a, fixed[key])
		if isNew {
			advice = "Leave it as it was, or " + keptChoices(a.Target, a.Name)
		}
		path, _ := apps.ParseKey(key) // a key that is none has no value
		return a.Doc.Wrap(append([]string{"values"}, path...), errs.Conflict.Errorf(
			"%s was set to %q when %s first started, and its data depends on that, so it cannot be changed. %s",
			key, before.Hide.Text(was), a.Name, advice).Step(advice))
	}
	return nil
}

// fixedValues has the advice for each. It also takes those that the catalogue marks today, as an app may run an
// older chart.
func (s *Service) fixedValues(a *appspec.App) map[string]string {
	fixed := map[string]string{}
	if offered, err := s.Catalog.Find(a.Target.Kind(), a.Origin()); err == nil {
		maps.Copy(fixed, offered.Data.Fixed)
	}
	maps.Copy(fixed, a.Chart.Data.Fixed)
	return fixed
}

func fillAdvice(a *appspec.App, advice string) string {
	return strings.NewReplacer("$ENV", a.Target.Repository(), "$APP", a.Name).Replace(strings.TrimSpace(advice))
}
