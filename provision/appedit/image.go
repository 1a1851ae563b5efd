package appedit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/dotenv"
	"dodo/provision/secretfile"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

func (e *Editor) setImage(ctx context.Context, s ImageSettings) error {
	if reflect.ValueOf(s).IsZero() {
		return nil
	}
	if e.Chart.Compose != nil {
		return e.setComposeInputs(ctx, s)
	}
	if e.Source != apps.ImageChart {
		return errs.Invalid.Errorf("%s comes from a chart, "+
			"and those flags are for an app made with `app run` or from a compose file", e.Name).
			Hint("change its inputs with --set")
	}
	// All mistakes are reported at once.
	var mistakes []error
	for _, input := range []struct {
		key   string
		given bool
		value any
	}{
		{"command", len(s.Command) > 0, s.Command},
		{"ports", len(s.Ports) > 0, s.Ports},
		{"replicas", s.Replicas != nil, s.Replicas},
		{"memory", s.Memory != "", s.Memory},
		{"cpu", s.CPU != "", s.CPU},
		{"health", s.Health != "", s.Health},
		{"grace", s.Grace != nil, s.Grace},
		{"startTimeout", s.StartTimeout != nil, s.StartTimeout},
		{"rollout", s.Rollout != "", s.Rollout},
	} {
		if input.given {
			mistakes = append(mistakes, e.set([]string{input.key}, input.value))
		}
	}
	for _, typed := range s.Volumes {
		mistakes = append(mistakes, e.setVolume(typed))
	}
	return errors.Join(
		errors.Join(mistakes...), e.chooseImage(s), e.setProcesses(s), e.setEnvFile(ctx, s), e.setVariables(s))
}

// chooseImage gives the app one that its nodes pull, or one that dodo keeps.
func (e *Editor) chooseImage(s ImageSettings) error {
	if s.Image == "" && s.Kept == nil {
		return nil
	}
	if !s.IsDeploy {
		if err := e.stopBuilding(s.Kept); err != nil {
			return err
		}
	}
	e.Image = s.Kept
	e.Doc.Delete("image")
	if s.Kept == nil {
		return e.set([]string{"image"}, s.Image)
	}
	e.Doc.Delete("values", "image")
	return e.Doc.Set([]string{"image"}, s.Kept)
}

func (e *Editor) setVolume(typed string) error {
	name, path, size, err := parseVolume(typed)
	if err != nil {
		return err
	}
	if err := e.set([]string{"volumes", name, "path"}, path); err != nil || size == "" {
		return err
	}
	return e.set([]string{"volumes", name, "size"}, size)
}

func parseVolume(typed string) (name, path, size string, err error) {
	rest := typed
	if !strings.HasPrefix(typed, "/") {
		name, rest, _ = strings.Cut(typed, ":")
	}
	path, size, _ = strings.Cut(rest, ":")
	sizeIsPath := strings.HasPrefix(size, "/") || strings.Contains(size, ":")
	if !strings.HasPrefix(path, "/") || sizeIsPath || text.Label(name) != name {
		return "", "", "", errs.Invalid.Errorf("%q is not a volume", typed).
			Hint("write it like /data, /data:5Gi or uploads:/srv/uploads:5Gi. No folder of a host can be mounted")
	}
	return cmp.Or(name, text.Label(path)), path, size, nil
}

// setEnvFile keeps every value as a secret, since that is where people put theirs.
func (e *Editor) setEnvFile(ctx context.Context, s ImageSettings) error {
	file, err := readEnvFile(s)
	if err != nil {
		return err
	}
	for _, note := range file.Notes {
		e.draft.Notef("%s", note)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Variables)) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := e.setSecretVariable(name, file.Variables[name]); err != nil {
			return err
		}
	}
	return nil
}

func readEnvFile(s ImageSettings) (dotenv.File, error) {
	if !s.ExpandEnv {
		return dotenv.Read(s.EnvFile)
	}
	given := map[string]string{}
	for _, assignment := range s.Env {
		name, value, _ := strings.Cut(assignment, "=")
		given[name] = value
	}
	return dotenv.Expand(s.EnvFile, given)
}

func (e *Editor) setSecretVariable(name, value string) error {
	path, secret, stored := []string{"env", name}, apps.GeneratedName(e.Name, "env."+name), secretfile.Exact(value)
	switch {
	case value == "" && e.Chart.Generate[apps.SpellKey(path)] != "":
		return nil
	// The app's routes are made from PORT, before any secret is read.
	case value == "" || name == "PORT" && e.Build != nil:
		return e.set(path, value)
	case len(stored) > secretfile.MaxSecret:
		return errs.Limit.Errorf("the variable %s is larger than the limit of %s for a secret",
			name, text.Size(secretfile.MaxSecret))
	case strings.Contains(value, "\x00"):
		return errs.Invalid.Errorf("the variable %s holds a zero byte, which no program can be given", name).
			Hint("take it out")
	}
	if err := e.putSecret(secret, stored); err != nil {
		return err
	}
	return e.setFromSecret(path, secret)
}

func (e *Editor) setVariables(s ImageSettings) error {
	for _, assignment := range s.Env {
		path, value, err := splitVariable(assignment)
		if err != nil {
			return err
		}
		if err := e.set(path, value); err != nil {
			return err
		}
	}
	for _, assignment := range s.Secrets {
		path, secret, err := splitVariable(assignment)
		if err != nil {
			return err
		}
		if err := e.setFromSecret(path, secret); err != nil {
			return err
		}
	}
	return nil
}

func splitVariable(assignment string) (path []string, value string, err error) {
	name, value, ok := strings.Cut(assignment, "=")
	if err := dotenv.CheckName(name); err != nil {
		return nil, "", err
	}
	if !ok {
		return nil, "", errs.Invalid.Errorf("a variable has no = in it").
			Hint("write it as NAME=VALUE, or remove it with --unset env.NAME")
	}
	return []string{"env", name}, value, nil
}
