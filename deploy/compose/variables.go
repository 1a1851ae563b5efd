package compose

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"dodo/store/util/text"
)

func (t *translation) lookup(name string) (string, bool) {
	for _, variables := range []map[string]string{t.Given, t.Provided} {
		if value, isSet := variables[name]; isSet {
			return value, true
		}
	}
	fallback, has := t.Defaults[name]
	if !has || t.expanding[name] {
		return "", false
	}
	t.expanding[name] = true
	defer delete(t.expanding, name)
	value, err := template.SubstituteWithOptions(fallback, t.lookup, template.WithoutLogging)
	return value, err == nil && value != ""
}

// bareVariable finds one that has no default, and $$, which is none.
var bareVariable = regexp.MustCompile(`\$\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}`)

// substitute fills in one value, and remembers the variables that Docker would warn of.
func (t *translation) substitute(value string, lookup template.Mapping) (string, error) {
	for _, m := range bareVariable.FindAllStringSubmatch(value, -1) {
		if _, isSet := lookup(m[1] + m[2]); !isSet && m[0] != "$$" {
			t.unset[m[1]+m[2]] = true
		}
	}
	filled, err := template.SubstituteWithOptions(value, lookup, template.WithoutLogging)
	if missing, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		t.missing[missing.Variable] = missing.Reason
	}
	return filled, err
}

// environment returns a service's variables: those of its files, and over them its own.
func (t *translation) environment(s *service) map[string]string {
	env := map[string]string{}
	for i, file := range s.EnvFiles {
		name := path.Join(s.file.dir, file.Path)
		switch {
		// The app's variables take the place of that file, wherever they have come from.
		case name == ".env":
			maps.Copy(env, t.Given)
		case t.Files.Has(name):
			read, err := t.readEnvFile(name, file.Format == "raw", env)
			if err != nil {
				// The parser's words may quote a secret.
				t.refuse(s, name+" is no file of NAME=VALUE lines", "look for a quote that is not closed", "env_file")
			}
			maps.Copy(env, read)
		case bool(file.Required):
			t.refuse(s, file.Path+" is not in the app's folder", sendFolder, "env_file", strconv.Itoa(i))
		}
	}
	for name, value := range s.Environment {
		if value != nil {
			env[name] = *value
		} else if given, isSet := t.lookup(name); isSet {
			env[name] = given
		}
	}
	delete(env, "")
	return env
}

func (t *translation) readEnvFile(name string, isRaw bool, earlier map[string]string) (map[string]string, error) {
	source, err := text.Decode(t.Files[name].Data)
	if err != nil {
		return nil, err
	}
	if !isRaw {
		return dotenv.UnmarshalWithLookup(source, func(name string) (string, bool) {
			if value, isSet := earlier[name]; isSet {
				return value, true
			}
			return t.lookup(name)
		})
	}
	read := map[string]string{}
	for line := range strings.SplitSeq(source, "\n") {
		if name, value, ok := strings.Cut(line, "="); ok && !strings.HasPrefix(name, "#") {
			read[name] = value
		}
	}
	return read, nil
}

// setEnvironment gives a container its variables through a Secret, as any of them may hold a password.
func (t *translation) setEnvironment(s *service, c *corev1.Container) {
	s.env = t.environment(s)
	plain, odd := map[string][]byte{}, map[string][]byte{}
	for _, name := range sortedKeys(s.env) {
		if strings.Contains(s.env[name], "\x00") || len(validation.IsRelaxedEnvVarName(name)) > 0 {
			t.refuse(s, fmt.Sprintf("no program can be given the variable %q", text.Shorten(name, 60)),
				"take out any zero byte, and spell its name in ASCII", "environment")
		}
		if len(validation.IsConfigMapKey(name)) == 0 {
			plain[name] = []byte(s.env[name])
			continue
		}
		// A name such as Logging:Level cannot be a key of a Secret.
		key := strconv.Itoa(len(odd))
		odd[key] = []byte(s.env[name])
		c.Env = append(c.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: named(s.workload + ".more"), Key: key},
		}})
	}
	if len(plain) > 0 {
		s.addSecret(s.workload+".env", plain)
		source := &corev1.SecretEnvSource{LocalObjectReference: named(s.workload + ".env")}
		c.EnvFrom = []corev1.EnvFromSource{{SecretRef: source}}
	}
	if len(odd) > 0 {
		s.addSecret(s.workload+".more", odd)
	}
}

func named(name string) corev1.LocalObjectReference {
	return corev1.LocalObjectReference{Name: name}
}
