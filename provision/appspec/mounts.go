package appspec

import "dodo/store/util/errs"

// maxMounts is far above what an app needs.
const maxMounts = 20

func (a *App) checkMounts() error {
	switch {
	case len(a.Mounts) > maxMounts:
		return a.Doc.Wrap([]string{"mounts"}, errs.Limit.Errorf("an app may have up to %d mounts", maxMounts))
	case len(a.Mounts) > 0 && !a.RunsImage() && a.Chart.Compose == nil:
		cause := errs.Invalid.Errorf("a chart decides itself what it mounts")
		return a.Doc.Wrap([]string{"mounts"},
			cause.Hint("give it the shared volume's name as a claim that exists, "+
				"often with --set persistence.existingClaim=NAME"))
	}
	for i, m := range a.Mounts {
		if err := m.Check(); err != nil {
			return a.Doc.Wrap(Item("mounts", i), err)
		}
	}
	return nil
}

// mountValues are those for the image chart.
func (a *App) mountValues() (values []any) {
	for _, m := range a.Mounts {
		values = append(values, map[string]any{
			"volume": m.Volume, "folder": m.Folder, "path": m.Path, "readOnly": m.ReadOnly,
		})
	}
	return values
}
