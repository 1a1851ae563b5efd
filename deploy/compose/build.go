package compose

import (
	"cmp"
	"io/fs"
	"path"
	"strings"

	"dodo/deploy/object"
)

// Build is how the image of a service is built.
type Build struct {
	// Context is a path in the app's folder.
	Context       string
	Dockerfile    []byte
	Target        string
	Args, Secrets map[string]string
	NoCache       bool
	// Hash changes with all that goes into the image, but for the secrets.
	Hash string
}

func (t *translation) buildOf(s *service) *Build {
	config := s.Build
	b := &Build{
		Context: path.Join(s.file.dir, config.Context), Dockerfile: []byte(config.DockerfileInline),
		Target: config.Target, Args: map[string]string{}, Secrets: map[string]string{}, NoCache: config.NoCache,
	}
	if path.IsAbs(config.Context) || !fs.ValidPath(b.Context) || strings.Contains(config.Context, ":") {
		t.refuse(s, "dodo builds only what is in the app's folder", "copy that code there, or use its image", "build")
		return b
	}
	if name := path.Join(b.Context, cmp.Or(config.Dockerfile, "Dockerfile")); len(b.Dockerfile) == 0 {
		b.Dockerfile = t.Files[name].Data
		if !t.Files.Has(name) {
			t.refuse(s, name+" is not in the app's folder", sendFolder, "build")
		}
	}
	for name, value := range config.Args {
		if value != nil {
			b.Args[name] = *value
		} else if given, isSet := t.lookup(name); isSet {
			b.Args[name] = given
		}
	}
	parts := [][]byte{object.JSON(b)}
	context := t.Files.Below(b.Context)
	for _, name := range context.Names() {
		parts = append(parts, object.JSON([]any{name, context[name].Executable, len(context[name].Data)}),
			context[name].Data)
	}
	b.Hash = object.Digest(parts...)
	for _, secret := range config.Secrets {
		id := cmp.Or(secret.Target, secret.Source)
		if !hostName.MatchString(id) {
			t.refuse(s, "a secret's ID has only letters, digits and . _ -", "rename it", "build", "secrets")
		}
		b.Secrets[id] = string(t.contentOf(s, t.secrets, secret.Source, "build", "secrets").Data)
	}
	return b
}
