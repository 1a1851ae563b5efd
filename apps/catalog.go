package apps

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"dodo/store/util/errs"
	"dodo/store/util/folder"
	"dodo/store/util/text"
)

//go:embed all:catalog
var embedded embed.FS

// Kind tells the two catalogues apart. An app of one kind cannot go where the other does.
type Kind string

// The kinds are also the folders of a catalogue.
const (
	Env   Kind = "env"
	Infra Kind = "infra"
)

// ImageChart is the chart behind `app run`, which runs any one image.
const ImageChart = "image"

// Catalog is the apps that can be installed by name.
type Catalog struct{ charts map[Kind]map[string]*Chart }

// LoadCatalog reads the built-in catalogue, and then the operator's folder of
// environment apps, if there is one. An app there replaces one of the same name.
func LoadCatalog(dir string) (*Catalog, error) {
	c := &Catalog{charts: map[Kind]map[string]*Chart{Env: {}, Infra: {}}}
	for kind := range c.charts {
		if err := c.add(kind, embedded, path.Join("catalog", string(kind))); err != nil {
			return nil, err
		}
	}
	if dir != "" {
		if err := errors.Join(c.add(Env, os.DirFS(dir), "."), c.addTemplates(dir)); err != nil {
			return nil, fmt.Errorf("--catalog %s: %w", dir, err)
		}
	}
	return c, nil
}

func (c *Catalog) add(kind Kind, fsys fs.FS, dir string) error {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") })
	hasTemplates := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isTemplate(fsys, entry) })
	for _, entry := range entries {
		// A collection of templates has other folders too.
		_, noChart := fs.Stat(fsys, path.Join(dir, entry.Name(), "Chart.yaml"))
		if !entry.IsDir() || noChart != nil && hasTemplates {
			continue
		}
		if err := c.addApp(kind, fsys, dir, entry.Name()); err != nil {
			return fmt.Errorf("catalogue app %s: %w", entry.Name(), err)
		}
	}
	return nil
}

func (c *Catalog) addApp(kind Kind, fsys fs.FS, dir, name string) error {
	chart, err := loadFolder(fsys, path.Join(dir, name))
	if err != nil {
		return err
	}
	if err := CheckName("app", name); err != nil {
		return err
	}
	chart.Name = name
	c.charts[kind][name] = chart
	return nil
}

func readFiles(fsys fs.FS, dir string) (folder.Files, error) {
	files := folder.Files{}
	err := fs.WalkDir(fsys, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		data, err := fs.ReadFile(fsys, name)
		files[strings.TrimPrefix(name, dir+"/")] = folder.File{Data: data, Executable: info.Mode()&0o100 != 0}
		return err
	})
	return files, err
}

func loadFolder(fsys fs.FS, dir string) (*Chart, error) {
	files, err := readFiles(fsys, dir)
	if err != nil {
		return nil, err
	}
	archive, err := PackChart(files)
	if err != nil {
		return nil, err
	}
	return OpenChart(archive)
}

// List returns the apps of a kind, in order of name.
func (c *Catalog) List(kind Kind) []*Chart {
	byName := func(a, b *Chart) int { return strings.Compare(a.Name, b.Name) }
	list := slices.SortedFunc(maps.Values(c.charts[kind]), byName)
	return slices.DeleteFunc(list,
		func(chart *Chart) bool { return chart.Name == ImageChart || chart.Name == VolumeChart })
}

// Find returns an app of a kind.
func (c *Catalog) Find(kind Kind, name string) (*Chart, error) {
	if chart := c.charts[kind][name]; chart != nil {
		return chart, nil
	}
	if c.charts[Infra][name] != nil {
		return nil, errs.Invalid.Errorf("%s is an infrastructure app, which cannot go into an environment", name).
			Hint("a server admin installs it with: ssh dodo infra install CLUSTER %s", name)
	}
	if c.charts[Env][name] != nil {
		return nil, errs.Invalid.Errorf("%s is an app for environments, and no infrastructure app", name).
			Hint("install it with: ssh dodo app install ENV %s", name)
	}
	noun := map[Kind]string{Env: "app", Infra: "infra"}[kind]
	suggestion := text.Suggest(name, slices.Sorted(maps.Keys(c.charts[kind])))
	return nil, errs.NotFound.Errorf("the catalogue has no app %q%s", text.Shorten(name, 60), suggestion).
		Hint("list them with: ssh dodo %s catalog", noun)
}
