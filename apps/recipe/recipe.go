// Package recipe finds out how to build an app's code: with its own Dockerfile, or else with one that it writes for the
// code's language. It only reads files, and runs none of them.
package recipe

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"dodo/apps"
	"dodo/store/util/errs"
)

// Source is the files of a commit.
type Source interface {
	// List returns their paths, in order.
	List() []string
	Read(name string) ([]byte, error)
}

// Options are what the app's settings say.
type Options struct {
	apps.Build
	// App is its name, and URL its first address.
	App, URL string
	// HasCommand means that its settings say how to start it.
	HasCommand bool
	// HasLinks means that it has a database.
	HasLinks bool
}

// Recipe is how to build some code.
type Recipe struct {
	// Kind is Dockerfile or the language, and Because the file that has decided that.
	Kind, Because string
	Dockerfile    []byte
	// Ignore, if it is set, stands in for .dockerignore.
	Ignore   []byte
	Procfile map[string]string
}

// ownKind is that of code that has a Dockerfile.
const ownKind = "Dockerfile"

// IsWritten reports whether dodo has written the Dockerfile.
func (r Recipe) IsWritten() bool { return r.Kind != ownKind }

// languages are tried in this order. A Hugo site may have a go.mod, and any of them a package.json.
var languages = []struct {
	name string
	// marks are the files of which it needs one.
	marks []string
	write func(project) (template string, data any, err error)
}{
	{"Hugo", []string{"hugo.toml", "hugo.yaml", "hugo.json"}, writeHugo},
	{"Go", []string{"go.mod"}, writeGo},
	{"PHP", []string{"composer.json", "index.php", "public/index.php"}, writePHP},
	{"Python", []string{"requirements.txt", "pyproject.toml"}, writePython},
	{"Node.js", []string{"package.json"}, writeNode},
	{"a static site", []string{"index.html", "public/index.html"}, writeStatic},
}

// Find returns the recipe for some code, or says what it has looked for.
func Find(source Source, opts Options) (Recipe, error) {
	p := project{source: source, Options: opts}
	if opts.Dir != "" && len(p.below("")) == 0 {
		return Recipe{}, errs.NotFound.Errorf("the commit has no folder %s", opts.Dir).
			Hint("name another with --build-dir, or . for the top")
	}
	procfile, err := p.readProcfile()
	if err != nil {
		return Recipe{}, err
	}
	for name := range procfile {
		p.HasCommand = p.HasCommand || name != apps.ReleaseProcess
	}
	r, err := p.ownRecipe()
	if r.Kind == "" && err == nil {
		p.webRoot = replaceHerokuServer(procfile)
		r, err = p.writtenRecipe()
	}
	r.Procfile = procfile
	return r, err
}

// ownRecipe is empty for code that has no Dockerfile.
func (p project) ownRecipe() (r Recipe, err error) {
	places := []string{p.path("Dockerfile"), p.path("Containerfile"), p.path("dockerfile")}
	if p.Dockerfile != "" {
		places = []string{p.path(p.Dockerfile), p.Dockerfile}
	}
	i := slices.IndexFunc(places, p.hasPath)
	if i < 0 && p.Dockerfile != "" {
		return r, errs.NotFound.Errorf("the commit has no %s", places[0]).
			Hint("commit it, or name another with --dockerfile, or none to have dodo look")
	}
	if i < 0 {
		return r, nil
	}
	r = Recipe{Kind: ownKind, Because: places[i]}
	content, err := p.readPath(places[i])
	if err != nil {
		return r, err
	}
	r.Dockerfile = []byte(content)
	for _, name := range []string{places[i] + ".dockerignore", p.path(".dockerignore")} {
		if p.hasPath(name) {
			rules, err := p.readPath(name)
			r.Ignore = []byte(rules + "\n")
			return r, err
		}
	}
	return r, nil
}

func (p project) writtenRecipe() (Recipe, error) {
	sought := []string{"Dockerfile"}
	for i, language := range languages {
		sought = append(sought, fmt.Sprintf("%s (%s)", strings.Join(language.marks, " or "), language.name))
		mark := p.first(language.marks...)
		if i == 0 && mark == "" {
			mark = p.olderHugoSettings()
		}
		if mark == "" {
			continue
		}
		template, data, err := language.write(p)
		if err != nil {
			return Recipe{}, err
		}
		return Recipe{Kind: language.name, Because: p.path(mark), Dockerfile: p.render(template, data)}, nil
	}
	return Recipe{}, errs.Invalid.
		Errorf("there is nothing to build in %s. dodo looked for:\n  %s\nCommit one of those",
			cmp.Or(p.Dir, "the repository's top folder"), strings.Join(sought, "\n  ")).
		Hint("for an app in a folder, name that first with `app create` or `app update`, and --build-dir")
}

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"json": asJSON}).
	ParseFS(templateFiles, "templates/*"))

// asJSON keeps a user's text from being read as an instruction.
func asJSON(v any) string {
	spelled, _ := json.Marshal(v) // it is given only strings
	return string(spelled)
}

// render gives a template its data as .It, with the lines that declare the build's arguments and mount its secrets.
func (p project) render(name string, data any) []byte {
	var args, mounts string
	for _, arg := range slices.Sorted(maps.Keys(p.Args)) {
		args += "\nARG " + arg
	}
	for _, id := range slices.Sorted(maps.Keys(p.Secrets)) {
		mounts += fmt.Sprintf(" --mount=type=secret,id=%s,env=%[1]s", id)
	}
	var out bytes.Buffer
	err := templates.ExecuteTemplate(&out, name+".dockerfile", struct {
		It            any
		Args, Secrets string
	}{data, args, mounts})
	if err != nil {
		panic(err) // each template has a test
	}
	return out.Bytes()
}
