package compose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// compose-go would read the server's disk for include, extends, env_file and label_file. So it is given parsed files
// that have neither of the first two, and is told to leave the others alone.

// source is a compose file with those that override it.
type source struct {
	// dir is where its relative paths start.
	dir   string
	names []string
	docs  []*yamldoc.Doc
	// models are the files' contents, as compose-go is to get them.
	models []map[string]any
}

// place returns FILE:LINE for a path of keys, in the last file that comes nearest to it.
func (f *source) place(keys ...string) string {
	best, bestSteps := "", -1
	for i, doc := range f.docs {
		if line, steps := doc.Line(keys); steps >= bestSteps {
			best, bestSteps = fmt.Sprintf("%s:%d", f.names[i], line), steps
		}
	}
	return best
}

func (t *translation) refuseAt(f *source, keys []string, cause, hint string) {
	named := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		_, err := strconv.Atoi(key)
		return err == nil
	})
	cause = strings.TrimPrefix(strings.Join(named, ".")+": ", ": ") + cause
	if r := (Refusal{Place: f.place(keys...), Cause: cause, Hint: hint}); !slices.Contains(t.refusals, r) {
		t.refusals = append(t.refusals, r)
	}
}

// maxIncludes bounds how deep files include one another.
const maxIncludes = 10

// load adds the services of some files, and of those that they include. above are the files that have led here.
func (t *translation) load(names, above []string) {
	f := &source{dir: path.Dir(names[0])}
	before := len(t.refusals)
	for _, name := range names {
		t.parse(f, name)
	}
	for _, model := range f.models {
		for i, item := range yamldoc.List(model["include"]) {
			t.include(f, []string{"include", strconv.Itoa(i)}, item, append(slices.Clip(above), names[0]))
		}
		delete(model, "include")
	}
	if len(t.refusals) > before {
		return
	}
	project, model, err := t.callLoader(f.models...)
	if err != nil {
		t.explainLoadError(f, err)
		return
	}
	t.take(f, project, model)
}

func (t *translation) parse(f *source, name string) {
	doc, err := yamldoc.Parse(name, t.Files[name].Data)
	if placed, ok := errors.AsType[*yamldoc.Error](err); ok {
		t.refusals = append(t.refusals, Refusal{
			Place: fmt.Sprintf("%s:%d", name, max(placed.Line, 1)), Cause: placed.Cause, Hint: "mend the file",
		})
		return
	}
	reset, replaced := doc.Untag("!reset"), doc.Untag("!override")
	model := doc.Plain()
	for _, earlier := range f.models {
		for _, keys := range slices.Concat(reset, replaced) {
			deleteAt(earlier, keys)
		}
	}
	for _, keys := range reset {
		deleteAt(model, keys)
	}
	f.names, f.docs, f.models = append(f.names, name), append(f.docs, doc), append(f.models, model)
	t.prepareModel(f, model)
}

func (t *translation) include(f *source, keys []string, item any, above []string) {
	if long := yamldoc.Mapping(item); long != nil {
		if len(long) > 1 {
			t.refuseAt(f, keys, "dodo takes only the path of an included file", "leave out the other keys")
			return
		}
		item = long["path"]
	}
	var names []string
	for _, name := range yamldoc.List(item) {
		names = append(names, path.Join(f.dir, fmt.Sprint(name)))
	}
	missing := func(name string) bool { return !t.Files.Has(name) }
	switch {
	case len(names) == 0 || slices.ContainsFunc(names, missing):
		t.refuseAt(f, keys, "that file is not in the app's folder", sendFolder)
	case slices.Contains(above, names[0]) || len(above) > maxIncludes:
		t.refuseAt(f, keys, fmt.Sprintf("the files include one another, or more than %d deep",
			maxIncludes), "remove this one")
	default:
		t.load(names, above)
	}
}

const sendFolder = "send the whole folder, as with: tar -cz . | ssh dodo app install ENV - --name NAME"

// callLoader has compose-go fill in, check and merge some files. model has the keys that the result has.
func (t *translation) callLoader(models ...map[string]any) (project *types.Project, model map[string]any, err error) {
	details := types.ConfigDetails{WorkingDir: ".", Environment: types.Mapping{}}
	for _, variables := range []map[string]string{t.Provided, t.Given} {
		maps.Copy(details.Environment, variables)
	}
	for _, model := range models {
		details.ConfigFiles = append(details.ConfigFiles, types.ConfigFile{Filename: "the file", Config: model})
	}
	options := func(o *loader.Options) {
		o.SetProjectName("app", true)
		o.ResolvePaths, o.SkipInclude, o.SkipResolveEnvironment, o.SkipResolveLabels = false, true, true, true
		// It would refuse the volumes and networks that Coolify and Runtipi declare for their templates.
		o.SkipConsistencyCheck = true
		o.Profiles = strings.Split(t.Given["COMPOSE_PROFILES"], ",")
		o.Interpolate.LookupValue, o.Interpolate.Substitute = t.lookup, t.substitute
	}
	// It trusts the shape of some values before it has checked them.
	defer func() {
		if recover() != nil {
			err = errors.New("a value has the wrong form")
		}
	}()
	model, err = loader.LoadModelWithContext(context.Background(), details, options)
	if err != nil {
		return nil, nil, err
	}
	project, err = loader.ModelToProject(model, loader.ToOptions(&details, []func(*loader.Options){options}), details)
	return project, model, err
}

// explainLoadError finds the keys that compose-go refuses, as its errors have no line, by loading each alone.
func (t *translation) explainLoadError(f *source, whole error) {
	before := len(t.refusals)
	for _, model := range f.models {
		for _, keys := range partsOf(model) {
			t.explainPart(f, model, keys)
		}
	}
	if len(t.refusals) == before {
		t.refuseAt(f, []string{"services"}, loaderWords(whole), mendKey)
	}
}

func (t *translation) explainPart(f *source, model map[string]any, keys []string) {
	clear(t.missing)
	clear(t.unset)
	_, _, err := t.callLoader(only(model, keys))
	for _, name := range sortedKeys(t.missing) {
		t.refuseAt(f, keys, strings.TrimSuffix("the variable "+name+" must be set: "+t.missing[name], ": "),
			fmt.Sprintf("give it with --env %s=VALUE, or --secret %[1]s=SECRET", name))
	}
	switch {
	case err == nil || len(t.missing) > 0:
	case len(t.unset) > 0 && keys[len(keys)-1] != "environment":
		t.refuseAt(f, keys, loaderWords(err),
			"set "+strings.Join(sortedKeys(t.unset), " and ")+" with --env NAME=VALUE")
	default:
		t.refuseAt(f, keys, loaderWords(err), mendKey)
	}
}

const mendKey = "mend it as Docker's Compose file reference describes"

func loaderWords(err error) string {
	return "Docker Compose would refuse this too: " + text.Shorten(text.Line(err.Error()), 300)
}

// partsOf lists the path of each key of each service, and of each other thing that a file declares.
func partsOf(model map[string]any) (parts [][]string) {
	for _, top := range sortedKeys(model) {
		if yamldoc.Mapping(model[top]) == nil {
			parts = append(parts, []string{top})
		}
		for _, name := range sortedKeys(yamldoc.Mapping(model[top])) {
			keys := yamldoc.Mapping(yamldoc.Mapping(model[top])[name])
			if top != "services" || keys == nil {
				parts = append(parts, []string{top, name})
				continue
			}
			for _, key := range sortedKeys(keys) {
				// Without its base, that would fail for another cause.
				if key != "extends" {
					parts = append(parts, []string{top, name, key})
				}
			}
		}
	}
	return parts
}

func only(model map[string]any, keys []string) map[string]any {
	if len(keys) == 1 {
		return map[string]any{keys[0]: model[keys[0]]}
	}
	return map[string]any{keys[0]: only(yamldoc.Mapping(model[keys[0]]), keys[1:])}
}

func (t *translation) take(f *source, project *types.Project, model map[string]any) {
	for name, volume := range project.Volumes {
		t.volumes[name] = declaredVolume{VolumeConfig: volume, file: f}
	}
	for name, config := range project.Configs {
		t.configs[name] = declaredFile{FileObjectConfig: types.FileObjectConfig(config), dir: f.dir}
	}
	for name, secret := range project.Secrets {
		t.secrets[name] = declaredFile{FileObjectConfig: types.FileObjectConfig(secret), dir: f.dir}
	}
	for _, network := range project.Networks {
		if network.Internal {
			t.notef("%s: a network is internal, and here every service can reach the internet", f.place("networks"))
		}
	}
	for _, name := range sortedKeys(project.DisabledServices) {
		if !strings.HasPrefix(name, borrowedPrefix) {
			t.notef("%s is left out, as its profile is off; turn it on with --env COMPOSE_PROFILES=%s",
				name, project.DisabledServices[name].Profiles[0])
		}
	}
	for _, name := range sortedKeys(project.Services) {
		if !strings.HasPrefix(name, borrowedPrefix) {
			t.addService(f, project.Services[name], yamldoc.Mapping(yamldoc.Mapping(model["services"])[name]))
		}
	}
}

func deleteAt(model map[string]any, keys []string) {
	for _, key := range keys[:len(keys)-1] {
		model = yamldoc.Mapping(model[key])
	}
	delete(model, keys[len(keys)-1])
}
