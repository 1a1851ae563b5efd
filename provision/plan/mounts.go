package plan

import (
	"slices"

	"dodo/apps"
	"dodo/deploy/manifest"
	"dodo/provision/appspec"
	"dodo/provision/target"
	"dodo/store/util/errs"
)

// checkMounts records the shared volumes that an app's pods mount, and refuses one that is not there. A chart may also
// mount any other claim.
func (p *planning) checkMounts(a *appspec.App, preview *manifest.Manifest) error {
	a.Revision.Mounts = nil
	for _, name := range preview.ForeignClaims() {
		file, err := appspec.ReadFile(p.Tree, target.AppPath(p.Target, name))
		switch {
		case err == nil && file.Origin() == apps.VolumeChart:
			a.Revision.Mounts = append(a.Revision.Mounts, name)
		case a.RunsImage() || a.Revision.Compose:
			cause := errs.NotFound.Errorf("%s has no shared volume %s", p.Target, name)
			return a.Doc.Wrap([]string{"mounts"}, cause.Hint("make one with: ssh dodo volume create %s %s",
				p.Target, name))
		}
	}
	if len(a.Mounts) > 0 && len(a.Revision.Mounts) == 0 && !a.Revision.AwaitsCode() {
		cause := errs.Invalid.Errorf("version %s of the image chart has no mounts", a.Chart.Version)
		return a.Doc.Wrap([]string{"mounts"},
			cause.Hint("remove the lines version and digest, to take the current one"))
	}
	return nil
}

// checkVolumesStay refuses to remove a shared volume that an app mounts.
func (p *planning) checkVolumesStay(names []string, changing []*appspec.App) (mistakes []error) {
	for _, name := range names {
		mounts := p.Apps[name].Desired.Mounts
		if i := slices.IndexFunc(changing, func(a *appspec.App) bool { return a.Name == name }); i >= 0 {
			mounts = changing[i].Revision.Mounts
		}
		for _, volume := range mounts {
			if slices.Contains(p.plan.Remove, volume) {
				mistakes = append(mistakes, errs.Conflict.Errorf("%s mounts the shared volume %s", name, volume).
					Hint("remove that app first, or its mounts: %s %s --mount none", p.Target.Command("update"), name))
			}
		}
	}
	return mistakes
}
