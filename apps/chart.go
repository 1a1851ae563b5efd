package apps

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"dodo/apps/composefile"
	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// Helm's record of a release holds the chart, and must fit in a Secret of 1 MiB.
// These limits are well above that.
const (
	MaxChartSize    = 10 << 20
	MaxUnpackedSize = 50 << 20
	maxFileSize     = 5 << 20
)

// maxEntryName leaves room for the chart's folder within a repository's longest path.
const maxEntryName = 900

const notesPath = "templates/NOTES.txt"

// Chart is a chart archive, and what dodo reads of it without running it.
type Chart struct {
	Archive []byte
	Digest  string

	Name, Version, AppVersion, Description string
	HasNotes                               bool
	// Defined means that the chart has a Definition.
	Defined bool
	Definition
	Inputs *Schema
	// Compose is set if it is a folder with a compose file, and no Helm chart.
	Compose *composefile.Project
	// defaults is values.yaml.
	defaults []byte
}

// OpenChart reads a chart archive, as helm package makes it.
func OpenChart(archive []byte) (*Chart, error) {
	if len(archive) > MaxChartSize {
		return nil, errs.Limit.Errorf("the chart is larger than the limit of %d MiB", MaxChartSize>>20)
	}
	wanted := []string{"Chart.yaml", "dodo.yaml", "values.yaml", "values.schema.json", notesPath}
	files, err := unpack(archive, func(name string) bool { return slices.Contains(wanted, name) })
	if err != nil {
		return nil, err
	}
	if files["Chart.yaml"] == nil && holdsComposeFile(archive) {
		return openCompose(archive)
	}
	c := &Chart{
		Archive:  archive,
		Digest:   store.Digest(archive),
		HasNotes: files[notesPath] != nil,
		Defined:  files["dodo.yaml"] != nil,
		Inputs:   new(Schema),
		defaults: files["values.yaml"],
	}
	if err := c.readMetadata(files["Chart.yaml"]); err != nil {
		return nil, err
	}
	// Only hints are taken from the schema here. It is enforced, and a broken
	// one reported, when the chart is rendered.
	if schema, err := text.Decode(files["values.schema.json"]); err == nil {
		_ = json.Unmarshal([]byte(schema), c.Inputs)
	}
	return c, c.readDefinition(files["dodo.yaml"])
}

func (c *Chart) readDefinition(file []byte) error {
	definition, err := yamldoc.Parse("dodo.yaml", file)
	if err != nil {
		return err
	}
	return definition.Decode(&c.Definition)
}

// readMetadata reads Chart.yaml.
func (c *Chart) readMetadata(file []byte) error {
	if file == nil {
		return errs.Invalid.Errorf("the chart has no Chart.yaml in its top folder").Hint("pack it with `helm package`")
	}
	if err := checkNotPointer("the chart's Chart.yaml", file); err != nil {
		return err
	}
	doc, err := yamldoc.Parse("Chart.yaml", file)
	if err != nil {
		// Not wrapped, as a command shows no place of an error in the repository's own files.
		report := errs.ReportOf(err)
		return errs.Invalid.Errorf("the chart's %s", report.Error).Hint("%s", report.Hint)
	}
	if doc.Text("name") == "" {
		return errs.Invalid.Errorf("the chart's Chart.yaml has no name").Hint("add a line such as `name: wiki`")
	}
	c.Name, c.Description = doc.Text("name"), doc.Text("description")
	c.Version, c.AppVersion = doc.Text("version"), doc.Text("appVersion")
	return nil
}

// IsNewerThan compares the chart's version with another.
func (c *Chart) IsNewerThan(version string) bool {
	if c.Compose != nil {
		return c.Version != version
	}
	own, err := semver.NewVersion(c.Version)
	other, otherErr := semver.NewVersion(version)
	return err == nil && otherErr == nil && own.GreaterThan(other)
}

// Values returns the chart's values.yaml. For a compose file, that has the defaults of its variables.
func (c *Chart) Values() (string, error) { return text.Decode(c.defaults) }

// Readme returns the chart's.
func (c *Chart) Readme() (string, error) {
	files, err := c.Folder()
	if err != nil {
		return "", err
	}
	for _, name := range files.Names() {
		if slices.Contains([]string{"readme.md", "readme.txt", "readme", "metadata/description.md"},
			strings.ToLower(name)) {
			return text.Decode(files[name].Data)
		}
	}
	return "", errs.NotFound.Errorf("it has no README").Hint("see its values with: ssh dodo chart values")
}
