package appedit

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/provision/secretfile"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
)

// setBuild writes where the app's code is, and how it is built.
func (e *Editor) setBuild(s BuildSettings) error {
	if s.IsEmpty() {
		return nil
	}
	if !e.RunsImage() {
		return errs.Invalid.Errorf("%s comes from a chart, and is not built from code", e.Name).
			Hint("make another app for that: %s NAME", e.Target.Command("create"))
	}
	b := *cmp.Or(e.Build, new(apps.Build))
	if s.Git != "" && s.Git != b.Git {
		b.Credentials = "" // they are for the host before
	}
	for field, typed := range map[*string]string{
		&b.Git: s.Git, &b.Credentials: s.Credentials, &b.Branch: s.Branch,
		&b.Dir: tidyPath(s.Dir), &b.Dockerfile: tidyPath(s.Dockerfile),
	} {
		if typed == None {
			*field = ""
		} else if typed != "" {
			*field = typed
		}
	}
	var argsErr, secretsErr error
	b.Args, argsErr = assign(b.Args, s.Args, "--build-arg", "NAME=VALUE")
	b.Secrets, secretsErr = assign(b.Secrets, s.Secrets, "--build-secret", "ID=SECRET")
	b.PreviewsSleepAfter = cmp.Or(s.PreviewsSleepAfter, b.PreviewsSleepAfter)
	if s.PreviewsWith != nil {
		b.PreviewsWith = withoutNone(s.PreviewsWith)
	}
	if err := errors.Join(argsErr, secretsErr, b.Check(), e.checkBuildSecrets(s)); err != nil {
		return err
	}
	if b.Branch != "" {
		if err := repo.CheckBranchName(b.Branch); err != nil {
			return err
		}
	}
	e.Build = &b
	return e.Doc.Set([]string{"build"}, b)
}

// tidyPath takes a path as a shell completes it. The top folder is the default.
func tidyPath(typed string) string {
	if typed == "" {
		return ""
	}
	tidy := path.Clean(strings.TrimLeft(strings.ReplaceAll(typed, `\`, "/"), "/"))
	if tidy == "." {
		return None
	}
	return tidy
}

// assign returns a mapping with some KEY=VALUE added. None empties it first.
func assign(before map[string]string, assignments []string, flag, form string) (map[string]string, error) {
	after := map[string]string{}
	if !slices.Contains(assignments, None) {
		maps.Copy(after, before)
	}
	for _, assignment := range withoutNone(assignments) {
		key, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, errs.Invalid.Errorf("a %s has no = in it", flag).
				Hint("write it as %s, or none to remove all", form)
		}
		after[key] = value
	}
	return after, nil
}

// checkBuildSecrets keeps a value that was typed in place of a secret's name out of git.
func (e *Editor) checkBuildSecrets(s BuildSettings) error {
	names := withoutNone([]string{cmp.Or(s.Credentials, None)})
	for _, assignment := range withoutNone(s.Secrets) {
		if _, name, ok := strings.Cut(assignment, "="); ok {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if _, err := secretfile.ReadText(e.service.Store, e.Target, e.draft.Tree, name); err != nil {
			return err
		}
	}
	return nil
}

// stopBuilding is for an app that is given an image. Its websites stay, at the port that they had, or at the image's.
func (e *Editor) stopBuilding(next *store.KeptImage) error {
	if e.Build == nil {
		return nil
	}
	sites := slices.Clone(e.WebsitesWith(e.Chart))
	if next != nil && next.Port != 0 {
		e.Image = next
	}
	for i := range sites {
		sites[i].Port = cmp.Or(sites[i].Port, apps.Port(e.WebPort()))
	}
	e.Build, e.Websites = nil, &sites
	e.Doc.Delete("build")
	e.draft.Notef("%s now runs this image, and takes no pushes; go back to those with --branch BRANCH", e.Name)
	return e.Doc.Set([]string{"websites"}, sites)
}
