// Package composefile reads from a folder with a compose file what dodo must know before it runs anything: the
// variables to ask for or to generate, the websites, and the files that hold secrets. It knows the templates of
// Coolify, Runtipi, Umbrel and CasaOS. It fills in no variable; deploy/compose does that, in a child process.
package composefile

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/folder"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// Names are those under which Docker looks for a compose file, in its order.
var Names = []string{"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"}

// DotEnv is the file whose variables fill a compose file's.
const DotEnv = ".env"

// Project is a folder with a compose file.
type Project struct {
	Files folder.Files
	// Main is the compose file and, if there is one, its override file.
	Main              []string
	Name, Description string
	// Variables are those that a user can set, in order of name.
	Variables []Variable
	// Websites are those that the file asks for.
	Websites []Website
	// NeedsSignIn means that the file counts on its host to keep visitors out.
	NeedsSignIn bool
	// Omitted are the services that only stand for something of that host.
	Omitted []string
	// SharedVolumes are those of the environment that it mounts.
	SharedVolumes []string
	// SharedFolders name the shared volume that stands for each of some folders of a host.
	SharedFolders map[string]string
	// Defaults fill the variables that nothing else does. They may name other variables.
	Defaults map[string]string

	source   string
	services []service
	// addresses have the place in Websites of each variable that holds a website's address.
	addresses map[string]int
	isRuntipi bool
	// port is the one that Runtipi would open on its host.
	port string
	// named are the files that the compose file reads variables or secrets from.
	named []string
}

// service is one as it is written. Its keys may have any type, as the file is not checked yet.
type service struct {
	name string
	keys map[string]any
}

// MainFile returns the name of a folder's compose file, or nothing.
func MainFile(files folder.Files) string {
	if i := slices.IndexFunc(Names, files.Has); i >= 0 {
		return Names[i]
	}
	return ""
}

// Open reads a folder that has a compose file.
func Open(files folder.Files) (*Project, error) {
	main := MainFile(files)
	if main == "" {
		return nil, errs.Invalid.Errorf("the folder has no compose file at its top").
			Hint("name it one of %s", strings.Join(Names, ", "))
	}
	p := &Project{Files: files, Main: []string{main}, Defaults: map[string]string{}, addresses: map[string]int{}}
	stem := strings.TrimSuffix(main, path.Ext(main))
	for _, override := range []string{stem + ".override.yml", stem + ".override.yaml"} {
		if files.Has(override) && len(p.Main) == 1 {
			p.Main = append(p.Main, override)
		}
	}
	p.source, _ = text.Decode(files[main].Data) // parsing reports what is no text
	seen := map[string]bool{}
	for _, name := range p.Main {
		if err := p.read(name, seen, false); err != nil {
			return nil, err
		}
	}
	if len(p.services) == 0 && len(seen) == len(p.Main) {
		return nil, errs.Invalid.Errorf("%s has no services", main).
			Hint("a compose file has a line `services:`, with each service indented below it")
	}
	p.readCoolify()
	p.readRuntipi()
	p.readUmbrel()
	p.readCasaOS()
	if len(p.Websites) == 0 {
		p.guessWebsite()
	}
	p.closeOpenTools()
	slices.SortFunc(p.Variables, func(a, b Variable) int { return strings.Compare(a.Name, b.Name) })
	return p, nil
}

// These bound the work in the server. They are the same in deploy/compose.
const (
	maxServices = 100
	maxFiles    = 50
)

// read takes in one compose file, and those that it names. Of one that is only extended, no service runs.
func (p *Project) read(name string, seen map[string]bool, isBase bool) error {
	if seen[name] || !p.Files.Has(name) {
		return nil // loading reports one that is missing, with its line
	}
	if seen[name] = true; len(seen) > maxFiles {
		return errs.Limit.Errorf("the compose file includes and extends more than the limit of %d files", maxFiles)
	}
	doc, err := yamldoc.Parse(name, p.Files[name].Data)
	if err != nil {
		// As mere text it keeps its place, which is in the user's own file.
		return errs.Invalid.Errorf("%v", err).Step(errs.HintOf(err))
	}
	top, dir := doc.Plain(), path.Dir(name)
	services := yamldoc.Mapping(top["services"])
	if len(services)+len(p.services) > 2*maxServices {
		return errs.Limit.Errorf("%s has more than the limit of %d services", name, maxServices).Hint("split it")
	}
	p.findVariables(top)
	p.Name = cmp.Or(p.Name, spell(top["name"]))
	for _, secret := range yamldoc.Mapping(top["secrets"]) {
		p.addNamed(dir, spell(yamldoc.Mapping(secret)["file"]))
	}
	p.findExternalVolumes(yamldoc.Mapping(top["volumes"]))
	var failures []error
	// Those that a YAML merge brings come last.
	for _, key := range append(doc.Keys("services"), slices.Sorted(maps.Keys(services))...) {
		keys := yamldoc.Mapping(services[key])
		if keys == nil {
			continue
		}
		for _, file := range paths(keys["env_file"]) {
			p.addNamed(dir, file)
		}
		if !isBase {
			p.addService(key, keys)
		}
		failures = append(failures, p.read(path.Join(dir, spell(yamldoc.Mapping(keys["extends"])["file"])), seen, true))
	}
	for _, included := range paths(top["include"]) {
		failures = append(failures, p.read(path.Join(dir, included), seen, false))
	}
	return cmp.Or(failures...)
}

func (p *Project) addService(name string, keys map[string]any) {
	i := slices.IndexFunc(p.services, func(s service) bool { return s.name == name })
	if i < 0 {
		i, p.services = len(p.services), append(p.services, service{name: name, keys: map[string]any{}})
	}
	maps.Copy(p.services[i].keys, keys)
}

// addNamed remembers a file with variables or a secret, as a pattern if its path has a variable with no default.
func (p *Project) addNamed(dir, typed string) {
	pattern := path.Join(dir, withDefaults(strings.NewReplacer("${PWD}", ".", "$PWD", ".").Replace(typed), "*"))
	if len(p.named) < maxVariables && !slices.Contains(p.named, pattern) {
		p.named = append(p.named, pattern)
	}
}

func (p *Project) findExternalVolumes(volumes map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(volumes)) {
		volume := yamldoc.Mapping(volumes[key])
		name := cmp.Or(spell(yamldoc.Mapping(volume["external"])["name"]), spell(volume["name"]), key)
		if external := volume["external"]; external != nil && external != false && !strings.Contains(name, "$") &&
			len(p.SharedVolumes) < maxServices {
			p.SharedVolumes = append(p.SharedVolumes, text.Label(name))
		}
	}
}

// ServiceNames lists those that the file has, whatever their profiles.
func (p *Project) ServiceNames() (names []string) {
	for _, s := range p.services {
		names = append(names, s.name)
	}
	return names
}

// MayBuild reports whether a service has a build, or may take one from another file.
func (p *Project) MayBuild() bool {
	return slices.ContainsFunc(p.services,
		func(s service) bool { return s.keys["build"] != nil || s.keys["extends"] != nil })
}

// MountsDotEnv reports whether a service mounts that file itself.
func (p *Project) MountsDotEnv() bool {
	return slices.ContainsFunc(p.services, func(s service) bool {
		return slices.ContainsFunc(yamldoc.List(s.keys["volumes"]), func(mount any) bool {
			source, _, _ := strings.Cut(cmp.Or(spell(mount), spell(yamldoc.Mapping(mount)["source"])), ":")
			return path.Clean(source) == DotEnv
		})
	})
}

// SecretFiles are those that must not go into git in the clear.
func (p *Project) SecretFiles() []string {
	return slices.DeleteFunc(p.Files.Names(), func(name string) bool {
		base := path.Base(name)
		isExample := slices.Contains([]string{".example", ".sample", ".template", ".dist"}, path.Ext(base))
		isEnvFile := path.Ext(base) == DotEnv || strings.HasPrefix(base, DotEnv+".") && !isExample
		return !isEnvFile && !slices.ContainsFunc(p.named, func(pattern string) bool {
			// A variable may stand for a folder, or for none.
			matches, _ := path.Match(pattern, name) // a bad pattern matches nothing
			rest, isAnywhere := strings.CutPrefix(pattern, "*/")
			return path.Base(pattern) != "*" && matches || pattern == name ||
				isAnywhere && strings.HasSuffix("/"+name, "/"+rest)
		})
	})
}

// spell writes a single value as text, and anything else as nothing.
func spell(value any) string {
	switch value.(type) {
	case nil, []any, map[string]any:
		return ""
	}
	return fmt.Sprint(value)
}

// paths reads a path, or a list of them, each of which may stand under the key path.
func paths(value any) (found []string) {
	for _, item := range yamldoc.List(value) {
		if long := yamldoc.Mapping(item); long != nil {
			found = append(found, paths(long["path"])...)
		} else {
			found = append(found, spell(item))
		}
	}
	return found
}

// pair is a variable or a label.
type pair struct{ key, value string }

// pairs reads a mapping, or a list of KEY=VALUE.
func pairs(value any) (found []pair) {
	if m := yamldoc.Mapping(value); m != nil {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			found = append(found, pair{key, spell(m[key])})
		}
		return found
	}
	for _, item := range yamldoc.List(value) {
		key, value, _ := strings.Cut(spell(item), "=")
		found = append(found, pair{key, value})
	}
	return found
}
