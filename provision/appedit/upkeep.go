package appedit

import (
	"cmp"

	"dodo/apps"
)

func (e *Editor) setSleep(s Settings) error {
	switch s.SleepAfter {
	case "":
		return nil
	case apps.NoSleep:
		e.Doc.Delete("sleepAfter")
		return nil
	}
	return e.Doc.Set([]string{"sleepAfter"}, s.SleepAfter)
}

func (e *Editor) setHook(s Settings) error {
	given, hook := s.Backup, e.HookWith(e.Chart)
	switch {
	case given.Dump+given.Load+given.Service == "" && given.Replaces == nil:
		return nil
	case given.Dump == None && e.Chart.Backup.Dump == "" && hook.Dump != "":
		e.Doc.Delete("backup")
		return nil
	case given.Dump == None:
		return e.Doc.Set([]string{"backup"}, apps.Hook{})
	}
	hook.Dump, hook.Load = cmp.Or(given.Dump, hook.Dump), cmp.Or(given.Load, hook.Load)
	hook.Service = cmp.Or(given.Service, hook.Service)
	if given.Replaces != nil {
		hook.Replaces = withoutNone(given.Replaces)
	}
	return e.Doc.Set([]string{"backup"}, hook)
}
