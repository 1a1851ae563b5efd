// Package appspec reads what an app should be: its file in git, with its chart, secrets and addresses. From those it
// works out the revision that tells one version of the app from another, and the release that Helm gets.
package appspec

import (
	"context"
	"slices"
	"strconv"

	"dodo/apps"
	"dodo/deploy/compose"
	"dodo/provision/redact"
	"dodo/provision/source"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
)

// App is an app's file with all that it refers to.
type App struct {
	*apps.File
	Target     target.Target
	Name, Path string
	Chart      *apps.Chart
	// KeepsIntegers means that the app began without Revision.HelmNumbers.
	KeepsIntegers bool

	// These are known once the app is complete. Its secrets are then among its Values, and Hide knows them.
	Sites []store.Site
	// Unproved are the hosts that get no route yet.
	Unproved     []string
	Published    []apps.Published
	Revision     store.Revision
	Hide         redact.Redactor
	clientSecret string
	// wakeKey is set if it may sleep, and Diverted if its routes are to lead to dodo now.
	wakeKey  []byte
	Diverted bool
	// kept is how pods get the image, if dodo keeps it.
	kept struct{ reference, pullSecret string }
	// These are for a compose file.
	variables, secretFiles map[string]string
	serviceImages          map[string]compose.Image
}

// Item is the path of an item in one of a file's lists.
func Item(list string, i int) []string { return []string{list, strconv.Itoa(i)} }

// ReadFile parses an app's file in a tree.
func ReadFile(tree *repo.Tree, path string) (*apps.File, error) {
	data, err := tree.Read(path)
	if err != nil {
		return nil, err
	}
	return apps.Parse(path, data)
}

// Open reads an app's file and finds its chart. before is the revision that the file follows. If only the chart
// cannot be found, the app is returned beside the error.
func Open(ctx context.Context, charts source.Finder, name string, before store.Revision) (*App, error) {
	path := charts.Target.AppFile(charts.Tree, name)
	file, err := ReadFile(charts.Tree, path)
	if err != nil {
		return nil, err
	}
	a := &App{File: file, Target: charts.Target, Name: name, Path: path, KeepsIntegers: KeepsIntegers(before)}
	a.Chart, err = charts.ChartOf(ctx, file, before)
	return a, err
}

// Ref names the app, with no revision.
func (a *App) Ref() target.AppRef { return target.RefToApp(a.Target, a.Name) }

// HeldPorts are those whose public numbers the app keeps: the published ones, and those that will come back.
func (a *App) HeldPorts() []apps.Published {
	if a.PortsWhenPublic == nil {
		return a.Published
	}
	return slices.Concat(a.Published, *a.PortsWhenPublic)
}

// KeepsIntegers reports whether an app that has had a revision goes on without Helm's numbers; see apps/numbers.go.
func KeepsIntegers(before store.Revision) bool { return before.SpecHash != "" && !before.HelmNumbers }

// PlainIsFloat reports whether the chart gets a float64 for a plain whole number in the app's file.
func (a *App) PlainIsFloat() bool { return a.HasHelmNumbers(a.Chart) && !a.KeepsIntegers }
