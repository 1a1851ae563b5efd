package recipe

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"dodo/apps"
)

var (
	phpExtensions = []string{
		"bcmath", "exif", "gd", "intl", "mysqli", "pcntl", "pdo_mysql", "pdo_pgsql", "pgsql", "sockets", "zip",
	}
	// databasePackage leaves the choice of a driver to its user, and so requires none.
	databasePackage = regexp.MustCompile(`"(laravel/framework|doctrine/(?:orm|dbal)|ext-pdo)"`)
	// herokuServer is the web process of PHP on Heroku. It may end with the folder to serve.
	herokuServer = regexp.MustCompile(`heroku-php-(?:apache2|nginx)\b(?:\s+-\w\s+\S+)*(?:\s+(\w[\w/.-]*))?`)
)

type phpProject struct {
	Version string
	// HasAssets means that npm builds its scripts and styles.
	HasComposer, HasAssets bool
	// Extensions are those that it needs, and the image can compile.
	Extensions []string
	// Root is the folder that is served.
	Root string
}

func writePHP(p project) (string, any, error) {
	var composer struct {
		Require map[string]string `json:"require"`
	}
	var assets packageJSON
	if err := errors.Join(p.readJSON("composer.json", &composer), p.readJSON("package.json", &assets)); err != nil {
		return "", nil, err
	}
	database, _ := p.findIn(databasePackage, "composer.json") // it has been read
	locked, _ := p.read("composer.lock")                      // one that is too large adds nothing
	isUnneeded := func(extension string) bool {
		if strings.HasPrefix(extension, "pdo_") && (database != "" || p.HasLinks) {
			return false
		}
		// A package's suggestions have words in the place of a version.
		required := regexp.MustCompile(`"ext-` + extension + `":\s*"[*^>~\d]`)
		return composer.Require["ext-"+extension] == "" && !required.MatchString(locked)
	}
	return "php", phpProject{
		Extensions:  slices.DeleteFunc(slices.Clone(phpExtensions), isUnneeded),
		Version:     chooseVersion(composer.Require["php"], "8.4", "8.5", "8.3", "8.2", "8.1"),
		HasComposer: p.has("composer.json"), HasAssets: assets.Scripts["build"] != "",
		Root: cmp.Or(p.webRoot, path.Dir(p.first("public/index.php", "web/index.php", "index.php"))),
	}, nil
}

// replaceHerokuServer has Apache serve in the place of Heroku's own program, and returns the folder that this names.
func replaceHerokuServer(procfile map[string]string) (webRoot string) {
	match := herokuServer.FindStringSubmatch(procfile[apps.WebProcess])
	if match == nil {
		return ""
	}
	procfile[apps.WebProcess] = "apache2-foreground"
	return path.Clean(match[1])
}
