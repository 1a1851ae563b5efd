package apps

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Upstream is its makers' chart, which a catalogue app refers to and does not hold.
// It becomes the app's subchart, so all its values are there under its name.
type Upstream struct {
	Repo    string `yaml:"repo"`
	Chart   string `yaml:"chart"`
	Version string `yaml:"version"`
	// Inputs name the values of that chart that each of the app's inputs sets.
	Inputs map[string][]string `yaml:"inputs"`
}

// GivesStorage reports whether an infrastructure app brings a default storage class.
func (d Definition) GivesStorage() bool { return slices.Contains(d.Gives, NeedStorage) }

// NeedStorage is the one need that is no app's name.
const NeedStorage = "storage"

// WithUpstream returns the chart with its makers' archive inside.
func (c *Chart) WithUpstream(archive []byte) (*Chart, error) {
	files, err := Unpack(c.Archive)
	if err != nil {
		return nil, err
	}
	// Helm heeds the conditions on a subchart's own subcharts only if that one is declared.
	var meta map[string]any
	if err := yaml.Unmarshal(files["Chart.yaml"], &meta); err != nil {
		return nil, err
	}
	declared, _ := meta["dependencies"].([]any)
	upstream := map[string]string{"name": c.Upstream.Chart, "version": c.Upstream.Version}
	meta["dependencies"] = append(declared, upstream)
	files["Chart.yaml"], err = yaml.Marshal(meta)
	if err != nil {
		return nil, err
	}
	files["charts/"+c.Upstream.Chart+".tgz"] = archive
	whole, err := Pack(files)
	if err != nil {
		return nil, err
	}
	return OpenChart(whole)
}

// PassInputs sets in values those of the makers' chart that the inputs stand for.
func (c *Chart) PassInputs(values map[string]any) {
	if c.Upstream == nil {
		return
	}
	for _, input := range c.ListInputs() {
		value, given := values[input.Name]
		if !given {
			value = input.Default
		}
		for _, key := range c.Upstream.Inputs[input.Name] {
			if path, err := ParseKey(key); err == nil && value != nil && !Has(values[c.Upstream.Chart], path) {
				values[c.Upstream.Chart] = Put(values[c.Upstream.Chart], path, value)
			}
		}
	}
}
