package appedit

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"dodo/apps"
	"dodo/apps/composefile"
	"dodo/provision/secretfile"
	"dodo/store/util/errs"
	"dodo/store/util/folder"
	"dodo/store/util/text"
)

// takeCompose puts a compose file's folder into the repository, but for the files that hold secrets. A compose file
// that comes alone replaces only that one.
func (e *Editor) takeCompose(sent *composefile.Project) error {
	files, dir := maps.Clone(sent.Files), apps.ComposeDir+e.Name
	e.sentSecrets = folder.Files{}
	for _, name := range sent.SecretFiles() {
		e.sentSecrets[name] = files[name]
		delete(files, name)
	}
	if have := e.Chart.Compose; len(sent.Files) == 1 && have != nil && e.Source == dir {
		files = maps.Clone(have.Files)
		files[have.Main[0]] = sent.Files[sent.Main[0]]
	}
	return e.writeFolder(dir, files)
}

func (e *Editor) keepSentSecrets(ctx context.Context, s ImageSettings) error {
	if len(e.sentSecrets) == 0 {
		return nil
	}
	e.draft.Notef("these files are kept as secrets, and not in %s: %s",
		e.Source, strings.Join(e.sentSecrets.Names(), ", "))
	for _, name := range e.sentSecrets.Names() {
		keep := e.setSecretFile
		if name == composefile.DotEnv {
			keep = func(_ string, data []byte) error { return e.replaceDotEnv(ctx, data, s.Env) }
		}
		if err := keep(name, e.sentSecrets[name].Data); err != nil {
			return errs.CodeOf(err).Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// replaceDotEnv drops the variables that an earlier one has brought. given stand for those of a shell.
func (e *Editor) replaceDotEnv(ctx context.Context, file []byte, given []string) error {
	sent := e.SentSecrets()
	for key, secret := range e.Secrets {
		if slices.Contains(sent, secret) && strings.HasPrefix(key, "env.") {
			e.Doc.Delete("secrets", key)
		}
	}
	if err := e.setEnvFile(ctx, ImageSettings{EnvFile: file, ExpandEnv: true, Env: given}); err != nil {
		return err
	}
	if !e.Chart.Compose.MountsDotEnv() {
		return nil
	}
	return e.setSecretFile(composefile.DotEnv, file)
}

func (e *Editor) setSecretFile(name string, data []byte) error {
	content := string(data)
	if !utf8.Valid(data) {
		var err error
		if content, err = text.Decode(data); err != nil {
			return err
		}
	}
	stored := secretfile.Exact(content)
	if len(stored) > secretfile.MaxSecret {
		return errs.Limit.Errorf("it is larger than the limit of %s for a secret", text.Size(secretfile.MaxSecret))
	}
	secret := apps.GeneratedName(e.Name, "file."+strings.ReplaceAll(name, "/", "__"))
	if secretfile.CheckName(secret) != nil {
		return errs.Invalid.Errorf("no secret can have its name").Hint("rename it, with only letters, digits and . _ -")
	}
	if err := e.putSecret(secret, stored); err != nil {
		return err
	}
	return e.setFromSecret([]string{"files", name}, secret)
}

// setComposeInputs takes those of an image's flags that fit a compose file.
func (e *Editor) setComposeInputs(ctx context.Context, s ImageSettings) error {
	rest := s
	rest.Env, rest.Secrets, rest.EnvFile, rest.ExpandEnv = nil, nil, nil, false
	rest.Scale, rest.Links, rest.Unlink = nil, nil, nil
	if !reflect.ValueOf(rest).IsZero() {
		return errs.Invalid.Errorf("%s is a compose file, and that flag is for an app made with `app run`", e.Name).
			Hint("change the file, and send it with: %s %s - < compose.yaml", e.Target.Command("update"), e.Name)
	}
	s.ExpandEnv = true
	mistakes := []error{e.setEnvFile(ctx, s), e.setVariables(s)}
	for _, typed := range s.Scale {
		name, number, _ := strings.Cut(typed, "=")
		count, err := strconv.Atoi(number)
		if err != nil || count < 0 {
			return errs.Invalid.Errorf("%q is no service with a number", text.Shorten(typed, 60)).
				Hint("write it like worker=2")
		}
		mistakes = append(mistakes, e.set([]string{"services", name, "replicas"}, count))
	}
	return errors.Join(mistakes...)
}
