package apps

import (
	"cmp"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

// These folders of a repository have its own charts, and its compose files.
const (
	ChartDir   = "charts/"
	ComposeDir = "compose/"
)

// Spec is the content of apps/NAME.yaml.
type Spec struct {
	// Source is a catalogue name, charts/NAME, compose/NAME, an oci:// reference, or a chart's name in Repo.
	Source string `yaml:"source"`
	Repo   string `yaml:"repo"`
	// Credentials names a secret that holds USER:PASSWORD for the chart's server.
	Credentials string `yaml:"credentials"`
	Version     string `yaml:"version"`
	// Digest pins the very chart, so that neither a newer dodo nor its server changes the app.
	Digest  string         `yaml:"digest"`
	Stopped bool           `yaml:"stopped"`
	Values  yamldoc.Values `yaml:"values"`
	// Secrets name the secret that fills each of some values, by the value's key.
	Secrets map[string]string `yaml:"secrets"`
	// Websites and Ports, if left out, are those of the chart's Definition.
	Websites *[]Website   `yaml:"websites"`
	Ports    *[]Published `yaml:"ports"`
	// PortsWhenPublic keeps the Ports that an app had before it was made private.
	PortsWhenPublic *[]Published `yaml:"portsWhenPublic"`
	// Network is public or private. Auth and OIDC, if left out, are the Definition's too.
	Network    string    `yaml:"network"`
	Auth       string    `yaml:"auth"`
	Groups     []string  `yaml:"groups"`
	AuthExempt []string  `yaml:"authExempt"`
	OIDC       *[]string `yaml:"oidc"`
	// Build is set for an app that is built from code, and Image for any whose image dodo keeps.
	Build *Build           `yaml:"build"`
	Image *store.KeptImage `yaml:"image"`
	// Preview is set for the app of a branch.
	Preview *Preview `yaml:"preview"`
	// Links name the variable that gets the URL of the app's database, by the app that serves it.
	Links map[string]string `yaml:"links"`
	// Mounts are the shared volumes that it has.
	Mounts []Mount `yaml:"mounts"`
	// Backup, if left out, is the Definition's.
	Backup *Hook `yaml:"backup"`
	// SleepAfter is how long it is idle before it is scaled to zero.
	SleepAfter string `yaml:"sleepAfter"`
	// Clusters and Needs are an infrastructure app's: a selector, and apps that must be ready first.
	Clusters string   `yaml:"clusters"`
	Needs    []string `yaml:"needs"`
}

// IsOwn reports whether the chart is in the repository.
func (s Spec) IsOwn() bool {
	return (strings.HasPrefix(s.Source, ChartDir) || strings.HasPrefix(s.Source, ComposeDir)) && s.Repo == ""
}

// IsRemote reports whether the chart comes from a server.
func (s Spec) IsRemote() bool { return s.Repo != "" || strings.Contains(s.Source, "://") }

// Origin says in one word where the chart comes from.
func (s Spec) Origin() string {
	if s.Repo != "" {
		return strings.TrimSuffix(s.Repo, "/") + "/" + s.Source
	}
	return s.Source
}

// WebsitesWith returns the app's websites: its own if it lists any, or else its chart's. Code that
// has a web process gets one by itself.
func (s Spec) WebsitesWith(c *Chart) []Website {
	if s.Websites == nil && s.Build != nil && s.HasWeb() {
		return []Website{{}}
	}
	return *cmp.Or(s.Websites, &c.Websites)
}

// PortsWith does the same for its published ports. A private app has only those that it lists.
func (s Spec) PortsWith(c *Chart) []Published {
	if s.Ports == nil && s.IsPrivate() {
		return nil
	}
	return *cmp.Or(s.Ports, s.PortsWhenPublic, &c.Ports)
}

// File is an app's file, parsed and still editable.
type File struct {
	Spec
	Doc *yamldoc.Doc
}

// Parse reads an app's file.
func Parse(path string, data []byte) (*File, error) {
	doc, err := yamldoc.Parse(path, data)
	if err != nil {
		return nil, err
	}
	f := &File{Doc: doc}
	if err := doc.Decode(&f.Spec); err != nil {
		return nil, err
	}
	if f.Source == "" {
		return nil, doc.Wrap(nil, errs.Invalid.Errorf("source is missing").Hint("add a line such as `source: hello`"))
	}
	return f, nil
}
