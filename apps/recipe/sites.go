package recipe

import (
	"path"
	"slices"
)

var phpExtensions = []string{
	"bcmath", "exif", "gd", "intl", "mysqli", "pcntl", "pdo_mysql", "pdo_pgsql", "pgsql", "sockets", "zip",
}

type phpProject struct {
	Version     string
	HasComposer bool
	// Extensions are those that composer.json asks for, and the image can compile.
	Extensions []string
	// Root is the folder that is served.
	Root string
}

func writePHP(p project) (string, any, error) {
	var composer struct {
		Require map[string]string `json:"require"`
	}
	if err := p.readJSON("composer.json", &composer); err != nil {
		return "", nil, err
	}
	isUnasked := func(extension string) bool { return composer.Require["ext-"+extension] == "" }
	return "php", phpProject{
		Extensions:  slices.DeleteFunc(slices.Clone(phpExtensions), isUnasked),
		Version:     chooseVersion(composer.Require["php"], "8.4", "8.5", "8.3", "8.2", "8.1"),
		HasComposer: p.has("composer.json"),
		Root:        path.Dir(p.first("public/index.php", "web/index.php", "index.php")),
	}, nil
}

// olderHugoSettings returns the file that makes a folder a Hugo site, if that has one of the names that others use too.
func (p project) olderHugoSettings() string {
	if len(p.below("content")) == 0 || len(p.below("layouts"))+len(p.below("themes"))+len(p.below("archetypes")) == 0 {
		return ""
	}
	return p.first("config.toml", "config.yaml", "config/_default/hugo.toml", "config/_default/hugo.yaml",
		"config/_default/config.toml", "config/_default/config.yaml")
}

func writeHugo(p project) (string, any, error) { return "hugo", p.URL + "/", nil }

func writeStatic(p project) (string, any, error) {
	return "static", path.Dir(p.first("index.html", "public/index.html")), nil
}
