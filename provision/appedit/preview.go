package appedit

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"dodo/apps"
	"dodo/provision/change"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

// maxPreviews is for one app.
const maxPreviews = 20

// Previews lists those of an app in a draft.
func Previews(draft *change.Draft, app string) []string {
	names, _ := target.AppNames(draft.Target, draft.Tree) // the others are no apps
	return slices.DeleteFunc(names, func(name string) bool { return name == app || apps.OwnerOf(name) != app })
}

// WritePreview writes the file of a preview anew, from that of the editor's app. A branch may be a stranger's, so it is
// behind sign-in, and gets nothing that leads to the app's data unless the app's settings say so.
func (e *Editor) WritePreview(name, branch string, image store.KeptImage) error {
	if others := Previews(e.draft, e.Name); len(others) >= maxPreviews && !slices.Contains(others, name) {
		return errs.Limit.Errorf("%s has reached the limit of %d previews", e.Name, maxPreviews).
			Hint("delete a branch with: git push REMOTE --delete BRANCH")
	}
	gets := func(what string) bool { return slices.Contains(e.Build.PreviewsWith, what) }
	values := maps.Clone(map[string]any(e.Values))
	for _, key := range []string{"image", "cron", "replicas"} {
		delete(values, key)
	}
	if !gets(apps.WithVolumes) {
		delete(values, "volumes")
	}
	site := apps.Website{}
	if sites := e.WebsitesWith(e.Chart); len(sites) > 0 {
		site.Port = sites[0].Port
	}
	sleepAfter := cmp.Or(e.Build.PreviewsSleepAfter, apps.PreviewSleep)
	doc := yamldoc.New(target.AppPath(e.Target, name))
	var failures []error
	for _, field := range []struct {
		key   string
		given bool
		value any
	}{
		{"source", true, apps.ImageChart}, {"version", true, e.Chart.Version}, {"digest", true, e.Chart.Digest},
		{"preview", true, apps.Preview{Of: e.Name, Branch: branch}}, {"build", true, apps.Build{Branch: branch}},
		{"image", true, image}, {"values", len(values) > 0, values},
		{"websites", true, []apps.Website{site}}, {"auth", true, store.AuthRequired},
		{"sleepAfter", sleepAfter != apps.NoSleep, sleepAfter},
		{"network", e.IsPrivate(), e.Network}, {"groups", len(e.Groups) > 0, e.Groups},
		{"secrets", gets(apps.WithSecrets) && len(e.Secrets) > 0, e.Secrets},
		{"links", gets(apps.WithLinks) && len(e.Links) > 0, e.Links},
	} {
		if field.given {
			failures = append(failures, doc.Set([]string{field.key}, field.value))
		}
	}
	return errors.Join(errors.Join(failures...), change.WriteDoc(e.draft.Tree, target.AppPath(e.Target, name), doc))
}

// RemovePreview takes one out of a draft, with its secrets. The plan purges its data.
func (s *Service) RemovePreview(draft *change.Draft, name string) error {
	draft.Tree.Delete(target.AppPath(draft.Target, name))
	return s.Data.DeletePasswords(draft.Target, draft.Tree, name)
}
