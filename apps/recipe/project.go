package recipe

import (
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// project is the folder that is built. Its methods take names within that, but for those that say path.
type project struct {
	source Source
	Options
	// webRoot is the folder that its Procfile says to serve, if it does.
	webRoot string
}

func (p project) path(name string) string { return path.Join(p.Dir, name) }

func (p project) hasPath(path string) bool {
	_, found := slices.BinarySearch(p.source.List(), path)
	return found
}

func (p project) has(name string) bool { return p.hasPath(p.path(name)) }

// first returns the first of some files that is there, or nothing.
func (p project) first(names ...string) string {
	if i := slices.IndexFunc(names, p.has); i >= 0 {
		return names[i]
	}
	return ""
}

// below lists the files in a folder, and in all below it.
func (p project) below(folder string) (names []string) {
	top, prefix := strings.TrimPrefix(p.Dir+"/", "/"), strings.TrimPrefix(p.path(folder)+"/", "/")
	for _, path := range p.source.List() {
		if strings.HasPrefix(path, prefix) {
			names = append(names, strings.TrimPrefix(path, top))
		}
	}
	return names
}

func (p project) readPath(path string) (string, error) {
	data, err := p.source.Read(path)
	if err != nil {
		return "", err
	}
	content, err := text.Decode(data)
	if err != nil {
		return "", errs.Invalid.Errorf("%s: %w", path, err)
	}
	return content, nil
}

// read returns nothing for a file that is not there.
func (p project) read(name string) (string, error) {
	if !p.has(name) {
		return "", nil
	}
	return p.readPath(p.path(name))
}

// readJSON leaves into as it is for a file that is not there.
func (p project) readJSON(name string, into any) error {
	content, err := p.read(name)
	if err != nil || !p.has(name) {
		return err
	}
	// A field of an unusual type is for the language's own tools to judge.
	if err := json.Unmarshal([]byte(content), into); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return errs.Invalid.Errorf("%s is not valid JSON: %v", p.path(name), err).Hint("mend it, and push again")
	}
	return nil
}

// findIn returns the first group of a pattern, in the first of some files that has it.
func (p project) findIn(pattern *regexp.Regexp, names ...string) (string, error) {
	for _, name := range names {
		content, err := p.read(name)
		if err != nil {
			return "", err
		}
		if match := pattern.FindStringSubmatch(content); match != nil {
			return match[1], nil
		}
	}
	return "", nil
}

// compatiblePatch is Python's ~= with three numbers, which allows no other minor version.
var compatiblePatch = regexp.MustCompile(`~=\s*(\d+\.\d+\.\d+)`)

// chooseVersion returns the first of some versions that a range allows. With no range, or none that it allows, that is
// the first of all, and the language's own tools have their say.
func chooseVersion(allowed string, versions ...string) string {
	// Composer writes | for ||, and Python == and ~= for = and ^.
	allowed = compatiblePatch.ReplaceAllString(allowed, "~$1")
	allowed = strings.NewReplacer("||", "||", "|", "||", "==", "=", "~=", "^").Replace(allowed)
	constraint, err := semver.NewConstraint(allowed)
	if err != nil {
		return versions[0]
	}
	for _, version := range versions {
		// A tag stands for the latest release of its series.
		for _, latest := range []string{version + ".999", version} {
			if v, err := semver.NewVersion(latest); err == nil && constraint.Check(v) {
				return version
			}
		}
	}
	return versions[0]
}

// needsProcfile refuses code that dodo could build, and would not know how to start.
func (p project) needsProcfile(lacks, example string) error {
	return errs.Invalid.Errorf("dodo cannot tell how to start this app, as it has %s", lacks).
		Hint("commit a file named Procfile, with a line such as: web: %s", example)
}
