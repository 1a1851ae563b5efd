package apps

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Build says where an app's code is, and how it is built.
type Build struct {
	// Git is a repository on another host, and Credentials the secret for it. With none, the code is pushed to dodo.
	Git         string `yaml:"git,omitempty"`
	Credentials string `yaml:"credentials,omitempty"`
	// Branch is the one that is deployed.
	Branch string `yaml:"branch,omitempty"`
	// Dir is the folder to build, and Dockerfile a path in that, or else in the repository.
	Dir        string            `yaml:"dir,omitempty"`
	Dockerfile string            `yaml:"dockerfile,omitempty"`
	Args       map[string]string `yaml:"args,omitempty"`
	// Secrets name the secret for each ID that the build may mount.
	Secrets map[string]string `yaml:"secrets,omitempty"`
	// PreviewsWith is what previews get of the app's settings, beyond those that do no harm.
	PreviewsWith []string `yaml:"previewsWith,omitempty"`
	// PreviewsSleepAfter, if left out, is PreviewSleep.
	PreviewsSleepAfter string `yaml:"previewsSleepAfter,omitempty"`
}

// What a preview can be given.
const (
	WithLinks   = "links"
	WithSecrets = "secrets"
	WithVolumes = "volumes"
)

// WebhookKey names, with GeneratedName, the secret that signs an app's webhook.
const WebhookKey = "webhook"

// maxBuildInputs bounds the arguments, and the secrets, of a build.
const maxBuildInputs = 100

var buildNameForm = regexp.MustCompile(`^[A-Za-z_][\w.-]{0,99}$`)

// Check refuses settings that no build could use.
func (b Build) Check() error {
	for _, name := range []string{b.Dir, b.Dockerfile} {
		if name != "" && (!fs.ValidPath(name) || name == "." || text.Line(name) != name) {
			return errs.Invalid.Errorf("%q is no path in a repository", text.Shorten(name, 80)).
				Hint("write it from the repository's top, like services/api")
		}
	}
	for _, names := range []map[string]string{b.Args, b.Secrets} {
		if len(names) > maxBuildInputs {
			return errs.Limit.Errorf("a build takes up to %d arguments, and as many secrets", maxBuildInputs)
		}
		for name := range names {
			if !buildNameForm.MatchString(name) {
				return errs.Invalid.Errorf("%q cannot name an argument or a secret of a build", text.Shorten(name, 40)).
					Hint("use letters, digits and _ . -, starting with a letter")
			}
		}
	}
	if _, err := ParseSleep(b.PreviewsSleepAfter); err != nil {
		return err
	}
	for _, what := range b.PreviewsWith {
		if what != WithLinks && what != WithSecrets && what != WithVolumes {
			return errs.Invalid.Errorf("a preview can be given links, secrets and volumes, not %q",
				text.Shorten(what, 30))
		}
	}
	return nil
}

// Preview says whose branch an app is.
type Preview struct {
	Of     string `yaml:"of"`
	Branch string `yaml:"branch"`
}

// previewMark is in a preview's name, and in no other app's.
const previewMark = "--"

// PreviewName returns the name of the app that runs a branch of another, which is also its subdomain.
func PreviewName(app, branch string) (string, error) {
	const hashLength = 5
	room := maxName - len(previewMark+app)
	label := text.Label(branch)
	// A name starts with a letter, and one that starts with xn-- would be read as punycode.
	if !nameForm.MatchString(label) || label == "xn" {
		label = text.Label("b-" + label)
	}
	if len(label) <= room {
		return label + previewMark + app, nil
	}
	if room < hashLength+2 {
		return "", errs.Limit.Errorf("the names of %s and of its branch are too long for a preview", app).
			Hint("together they may have %d characters", maxName-len(previewMark))
	}
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(branch)))[:hashLength]
	return text.Label(label[:room-hashLength-1]+"-"+hash) + previewMark + app, nil
}

// OwnerOf returns the app that a preview is of. Any other app is its own.
func OwnerOf(name string) string {
	if _, app, ok := strings.Cut(name, previewMark); ok {
		return app
	}
	return name
}

// CheckAppName is CheckName for an app that may be a preview.
func CheckAppName(name string) error {
	label, app, isPreview := strings.Cut(name, previewMark)
	if isPreview && len(name) <= maxName && nameForm.MatchString(label) {
		name = app
	}
	return CheckName("app", name)
}
