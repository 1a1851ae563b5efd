package appedit

import (
	"context"
	"slices"

	"dodo/apps"
	"dodo/provision/target"
)

// setMounts adds each, or has it replace the one at its path.
func (e *Editor) setMounts(s Settings) error {
	if len(s.Mounts) == 0 {
		return nil
	}
	for _, typed := range s.Mounts {
		if typed == None {
			e.Mounts = nil
			continue
		}
		m, err := apps.ParseMount(typed)
		if err != nil {
			return err
		}
		e.Mounts = append(slices.DeleteFunc(e.Mounts, func(other apps.Mount) bool { return other.Path == m.Path }), m)
	}
	if len(e.Mounts) == 0 {
		e.Doc.Delete("mounts")
		return nil
	}
	return e.Doc.Set([]string{"mounts"}, e.Mounts)
}

// addSharedVolumes makes those that a compose file expects to be there.
func (e *Editor) addSharedVolumes(ctx context.Context) error {
	if e.Chart.Compose == nil {
		return nil
	}
	for _, name := range e.Chart.Compose.SharedVolumes {
		if name == e.Name || e.draft.Tree.Has(target.AppPath(e.Target, name)) {
			continue
		}
		if _, err := e.service.Add(ctx, e.draft, name, Settings{Source: apps.VolumeChart}); err != nil {
			return err
		}
		e.draft.Notef("%s had no shared volume %s, so that is made too; copy files to dodo:%[1]s/%[2]s with rsync",
			e.Target, name)
	}
	return nil
}
