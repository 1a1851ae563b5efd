package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"dodo/apps"
	"dodo/apps/dotenv"
	"dodo/store/util/text"
)

// ImageSettings are the inputs of an app that runs one image. What is empty stays as it is.
type ImageSettings struct {
	Image   string
	Command []string
	// Env are NAME=VALUE, and Secrets NAME=SECRET. EnvFile is a .env file.
	Env, Secrets []string
	EnvFile      []byte
	// ExpandEnv has the file read as Docker Compose reads it.
	ExpandEnv bool
	// Volumes are [NAME:]PATH[:SIZE].
	Volumes             []string
	Ports               []int
	Replicas            *int
	Memory, CPU, Health string
}

func (e editor) setImage(ctx context.Context, settings AppSettings) (err error) {
	s := settings.Image
	if reflect.ValueOf(s).IsZero() {
		return nil
	}
	if e.Source != apps.ImageChart {
		return fmt.Errorf("%s comes from a chart, and those flags are for an app made with `app run`; change its inputs with --set", e.name)
	}
	set := func(given bool, value any, path ...string) {
		if given {
			err = errors.Join(err, e.set(path, value))
		}
	}
	set(s.Image != "", s.Image, "image")
	set(len(s.Command) > 0, s.Command, "command")
	set(len(s.Ports) > 0, s.Ports, "ports")
	set(s.Replicas != nil, s.Replicas, "replicas")
	set(s.Memory != "", s.Memory, "memory")
	set(s.CPU != "", s.CPU, "cpu")
	set(s.Health != "", s.Health, "health")
	for _, typed := range s.Volumes {
		name, path, size, bad := parseVolume(typed)
		err = errors.Join(err, bad)
		set(bad == nil, path, "volumes", name, "path")
		set(size != "", size, "volumes", name, "size")
	}
	return errors.Join(err, e.setEnvFile(ctx, s, settings.Options), e.setVariables(s))
}

func parseVolume(typed string) (name, path, size string, err error) {
	parts := strings.Split(typed, ":")
	if !strings.HasPrefix(typed, "/") {
		name, parts = parts[0], parts[1:]
	}
	if len(parts) == 0 || len(parts) > 2 || !strings.HasPrefix(parts[0], "/") || len(parts) == 2 && strings.HasPrefix(parts[1], "/") || apps.TidyName(name) != name {
		return "", "", "", fmt.Errorf("%q is not a volume; write it like /data, /data:5Gi or uploads:/srv/uploads:5Gi. No folder of a host can be mounted", typed)
	}
	return cmp.Or(name, apps.TidyName(parts[0])), parts[0], append(parts, "")[1], nil
}

// setEnvFile keeps every value as a secret, since that is where people put theirs.
func (e editor) setEnvFile(ctx context.Context, s ImageSettings, opts Options) error {
	file, err := readEnvFile(s)
	if err != nil {
		return err
	}
	for _, note := range file.Notes {
		opts.notef("%s", note)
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

func (e editor) setSecretVariable(name, value string) error {
	path, secret, stored := []string{"env", name}, apps.GeneratedName(e.name, "env."+name), exactSecret(value)
	switch {
	case value == "":
		return e.set(path, "")
	case len(stored) > MaxSecret:
		return fmt.Errorf("the variable %s is larger than the limit of %s for a secret", name, text.Size(MaxSecret))
	case strings.Contains(value, "\x00"):
		return fmt.Errorf("the variable %s holds a zero byte, which no program can be given; take it out", name)
	}
	if err := e.service.putSecret(e.site.env, e.tree, secret, stored); err != nil {
		return err
	}
	return e.setSecret(path, secret)
}

func (e editor) setVariables(s ImageSettings) error {
	for i, assignment := range slices.Concat(s.Env, s.Secrets) {
		name, value, ok := strings.Cut(assignment, "=")
		err := dotenv.CheckName(name)
		switch {
		case err != nil:
		case !ok:
			err = errors.New("a variable has no = in it; write it as NAME=VALUE, or remove it with --unset env.NAME")
		case i < len(s.Env):
			err = e.set([]string{"env", name}, value)
		default:
			err = e.setSecret([]string{"env", name}, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
