package appspec

import "dodo/apps"

// HookOf returns an app's backup hook. One that was installed before its catalogue chart had a hook gets today's.
func (l *Loader) HookOf(a *App) apps.Hook {
	if offered, err := l.Sources.Catalog.Find(a.Target.Kind(), a.Origin()); err == nil && a.Chart.Backup.Dump == "" {
		return a.HookWith(offered)
	}
	return a.HookWith(a.Chart)
}
