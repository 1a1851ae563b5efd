// Package compose turns a compose file into the Kubernetes objects of one release. It runs in the child process that
// renders charts, and reads nothing but its Input. It refuses what it cannot do by file and line, and notes what it
// does in another way than Docker.
package compose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dodo/store"
	"dodo/store/util/folder"
)

// Input is a compose file with all that it is filled in from.
type Input struct {
	App   string
	Files folder.Files
	// Main is the compose file, and any that overrides it.
	Main []string
	// Omitted are services that only stand for something of the platform that the file was written for.
	Omitted []string
	// A variable has its value from the first of these that names it. Defaults may name other variables.
	Given, Provided, Defaults map[string]string
	// Values are the app's, as JSON.
	Values []byte
	// Notes are for the release's NOTES.txt.
	Notes string
	// Targets are the ports that the app's websites and published ports lead to.
	Targets []Target
	// Mounts take the place of what the file mounts at their paths. SharedFolders name the shared volume that stands
	// for each of some folders of a host.
	Mounts        []Mount
	SharedFolders map[string]string
	// Images are those that dodo has built or looked at, by service. PullSecret is for the built ones.
	Images     map[string]Image
	PullSecret string
}

// Target is a port of a service. The service may be left out.
type Target struct{ Service, Port, Protocol string }

// Mount is a shared volume, or a folder in it, at a path.
type Mount struct {
	Volume, Folder, Path string
	ReadOnly             bool
}

// Image is what is known of a service's.
type Image struct {
	// Reference and Arch are set for one that dodo has built.
	Reference, Arch string
	Config          store.ImageConfig
}

// Report says what has become of a compose file.
type Report struct {
	Services []Service
	Notes    []string
}

// Service is what has become of one.
type Service struct {
	Name string `json:"name"`
	// Image is empty if it is built.
	Image    string `json:"image,omitempty"`
	Build    *Build `json:"-"`
	Replicas int    `json:"replicas"`
	// Becomes describes it, in a few lines.
	Becomes []string `json:"becomes"`
}

// Refusal is something in a compose file that dodo cannot do.
type Refusal struct {
	// Place is FILE:LINE, or empty if it is about the app's settings.
	Place, Cause, Hint string
}

// Refusals are all of one file.
type Refusals []Refusal

func (r Refusal) String() string { return strings.TrimPrefix(r.Place+": ", ": ") + r.Cause }

func (list Refusals) Error() string {
	var lines []string
	for _, r := range list {
		lines = append(lines, r.String()+"; "+r.Hint)
	}
	return strings.Join(lines, "\n")
}

// maxServices is four times what the largest public template has.
const maxServices = 100

// translation is the work on one Input.
type translation struct {
	Input
	settings settings
	services map[string]*service
	volumes  map[string]declaredVolume
	// configs and secrets are the files that the top-level keys of these names declare.
	configs, secrets map[string]declaredFile
	// claims have what each of the app's own volumes stands for, to tell apart two that would get one name.
	claims map[string]string
	// unset are the variables that had no value, and expanding those whose default is being filled in.
	unset, expanding map[string]bool
	// missing are those that the file demands, with its reasons.
	missing map[string]string
	// noEffect are the keys that change nothing here.
	noEffect map[string]bool
	// bundled is the size of all files that are mounted from the folder, packed.
	bundled  int
	notes    []string
	refusals Refusals
}

// Translate returns a release's objects, in a fixed order. Its only error is Refusals.
func Translate(in Input) (objects []any, report Report, err error) {
	t := &translation{
		Input: in, services: map[string]*service{}, volumes: map[string]declaredVolume{},
		configs: map[string]declaredFile{}, secrets: map[string]declaredFile{}, claims: map[string]string{},
		unset: map[string]bool{}, expanding: map[string]bool{}, noEffect: map[string]bool{},
		missing: map[string]string{},
	}
	t.Files = maps.Clone(in.Files) // inline files are added
	t.readSettings()
	t.load(in.Main, nil)
	if len(t.refusals) > 0 {
		return nil, report, t.refusals
	}
	services := t.inOrderOfStart()
	for _, step := range []func(*service){t.checkKeys, t.readPorts, t.readMounts, t.makePod} {
		for _, s := range services {
			step(s)
		}
	}
	t.checkSettings()
	objects = append(t.claimObjects(), t.appObjects()...)
	for _, s := range services {
		objects = append(objects, s.objects...)
		report.Services = append(report.Services, s.report())
	}
	if len(t.refusals) > 0 {
		return nil, Report{}, t.refusals
	}
	report.Notes = t.allNotes()
	return objects, report, nil
}

func (t *translation) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

func (t *translation) allNotes() []string {
	if len(t.unset) > 0 {
		t.notef("these variables are not set, and count as empty: %s; "+
			"set one with --env NAME=VALUE or --secret NAME=SECRET",
			strings.Join(sortedKeys(t.unset), ", "))
	}
	if len(t.noEffect) > 0 {
		t.notef("these keys have no effect here: %s", strings.Join(sortedKeys(t.noEffect), ", "))
	}
	return t.notes
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
