package apps

import (
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"

	"dodo/apps/composefile"
	"dodo/store/util/folder"
	"dodo/store/util/text"
)

// isTemplate reports whether an entry of an operator's folder is a compose file, or a folder with one.
func isTemplate(fsys fs.FS, entry fs.DirEntry) bool {
	has := func(name string) bool {
		_, err := fs.Stat(fsys, path.Join(entry.Name(), name))
		return err == nil
	}
	if !entry.IsDir() {
		return slices.Contains([]string{".yaml", ".yml"}, path.Ext(entry.Name()))
	}
	return !has("Chart.yaml") && slices.ContainsFunc(composefile.Names, has)
}

// addTemplates follows no link out of their folder, as any tenant can read what a template holds.
func (c *Catalog) addTemplates(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil // reading its charts has reported that
	}
	defer func() { _ = root.Close() }()
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && isTemplate(root.FS(), entry) {
			c.addTemplate(root.FS(), entry)
		}
	}
	return err
}

// addTemplate offers one. A collection is somebody else's work, so one that cannot be read is only logged. It takes no
// other app's name, as an update would then leave that app's data behind.
func (c *Catalog) addTemplate(fsys fs.FS, entry fs.DirEntry) {
	name := entry.Name()
	chart, err := loadTemplate(fsys, entry)
	if err != nil {
		slog.Warn("the catalogue leaves out a compose template", "template", name, "error", err)
		return
	}
	if !entry.IsDir() {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	chart.Name = text.Label(name)
	for c.charts[Env][chart.Name] != nil {
		chart.Name += "-compose"
	}
	c.charts[Env][chart.Name] = chart
}

func loadTemplate(fsys fs.FS, entry fs.DirEntry) (*Chart, error) {
	if !entry.IsDir() {
		data, err := fs.ReadFile(fsys, entry.Name())
		if err != nil {
			return nil, err
		}
		return PackCompose(folder.Files{composefile.Names[0]: {Data: data}})
	}
	files, err := readFiles(fsys, entry.Name())
	if err != nil {
		return nil, err
	}
	return PackCompose(files)
}
