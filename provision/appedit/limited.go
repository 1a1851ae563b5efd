package appedit

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/provision/change"
	"dodo/provision/target"
	"dodo/store/util/errs"
)

// CheckLimited refuses a change to an app's file that someone with access to that app alone may not make. They may
// change what runs, but give it no more secrets or data, and not change who reaches it.
func CheckLimited(draft *change.Draft, name string) error {
	path := target.AppPath(draft.Target, name)
	before, err := appspec.ReadFile(draft.Head, path)
	if err != nil {
		return err
	}
	after, err := appspec.ReadFile(draft.Tree, path)
	if err != nil {
		return err
	}
	if what := guardedChange(name, before.Spec, after.Spec); what != "" {
		return BeyondOneApp(name, what)
	}
	// A compose file's variables can name any image and any shared volume.
	others := slices.DeleteFunc(draft.Tree.Changed(draft.Head), func(changed string) bool { return changed == path })
	if draft.Apps[name].Desired.Compose && (len(others) > 0 || !maps.Equal(before.Secrets, after.Secrets)) {
		return BeyondOneApp(name, "compose file or variables")
	}
	// A chart's templates can mount any Secret or volume of the environment.
	for _, changed := range others {
		if !strings.HasPrefix(changed, "secrets/"+apps.GeneratedName(name, "")) {
			return BeyondOneApp(name, "chart")
		}
	}
	return nil
}

// BeyondOneApp is that refusal.
func BeyondOneApp(name, what string) error {
	return errs.Denied.Errorf("access to %s alone does not cover a change to its %s", name, what).
		Hint("ask someone who has write access to its whole environment")
}

// guardedChange names the first such thing that differs, if any does.
func guardedChange(name string, before, after apps.Spec) string {
	for key, secret := range after.Secrets {
		if secret != before.Secrets[key] && !strings.HasPrefix(secret, apps.GeneratedName(name, "env.")) {
			return "secrets"
		}
	}
	guarded := func(s apps.Spec) apps.Spec {
		// A chart's values can name any Secret of the environment.
		if s.RunsImage() {
			s.Values, s.Version, s.Digest = nil, "", ""
		}
		if s.Build != nil {
			b := *s.Build
			b.Dir, b.Dockerfile, b.Args = "", "", nil
			s.Build = &b
		}
		s.Stopped, s.Image, s.Secrets = false, nil, nil
		return s
	}
	was, is := reflect.ValueOf(guarded(before)), reflect.ValueOf(guarded(after))
	for i := range was.NumField() {
		if !reflect.DeepEqual(was.Field(i).Interface(), is.Field(i).Interface()) {
			return was.Type().Field(i).Tag.Get("yaml")
		}
	}
	return ""
}
