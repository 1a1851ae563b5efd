package recipe

import (
	"path"
)

// olderHugoSettings returns the file that makes a folder a Hugo site, if that has one of the names that others use too.
func (p project) olderHugoSettings() string {
	if len(p.below("content")) == 0 || len(p.below("layouts"))+len(p.below("themes"))+len(p.below("archetypes")) == 0 {
		return ""
	}
	return p.first("config.toml", "config.yaml", "config/_default/hugo.toml", "config/_default/hugo.yaml",
		"config/_default/config.toml", "config/_default/config.yaml")
}

type hugoSite struct {
	URL string
	// HasPackages means that its styles need npm's, such as PostCSS.
	HasPackages bool
}

func writeHugo(p project) (string, any, error) {
	return "hugo", hugoSite{URL: p.URL + "/", HasPackages: p.has("package.json")}, nil
}

func writeStatic(p project) (string, any, error) {
	return "static", path.Dir(p.first("index.html", "public/index.html")), nil
}
