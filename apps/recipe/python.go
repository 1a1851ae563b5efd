package recipe

import (
	"cmp"
	"regexp"
)

var (
	pythonVersion  = regexp.MustCompile(`\A\s*(?:python-)?(3\.\d{1,2})\b`)
	requiresPython = regexp.MustCompile(`(?m)^(?:requires-)?python\s*=\s*["']([^"']+)`)
	// localRequirement is a line that may lead to another file of the code.
	localRequirement = regexp.MustCompile(`(?m)(^\s*[-.]|^[^#\n]*(/|file:|\.whl))`)
	// nativeDriver is compiled against a library that the slim image lacks.
	nativeDriver = regexp.MustCompile(`(?im)(?:^|["'])(psycopg2?|mysqlclient|mariadb)\s*(?:[=<>~!;"'#]|$)`)
)

type pythonProject struct {
	Version string
	// Runtime ends the tag of the image that the app runs on.
	Runtime string
	// Tool installs the dependencies: pip, poetry or uv.
	Tool               string
	IsLocked, IsDjango bool
	// Inputs are all that pip reads.
	Inputs  string
	Command []string
}

func writePython(p project) (string, any, error) {
	pinned, err := p.findIn(pythonVersion, ".python-version", "runtime.txt")
	if err != nil {
		return "", nil, err
	}
	allowed, err := p.findIn(requiresPython, "pyproject.toml")
	if err != nil {
		return "", nil, err
	}
	driver, err := p.findIn(nativeDriver, "requirements.txt", "pyproject.toml")
	if err != nil {
		return "", nil, err
	}
	py := pythonProject{
		Version: cmp.Or(pinned, chooseVersion(allowed, "3.13", "3.14", "3.12", "3.11", "3.10", "3.9")),
		Tool:    "uv", IsLocked: p.has("uv.lock"), IsDjango: p.has("manage.py"),
	}
	if driver == "" {
		py.Runtime = "-slim"
	}
	switch {
	case py.IsLocked:
	case p.has("requirements.txt"):
		py.Tool, py.Inputs = "pip", "requirements.txt"
		if local, _ := p.findIn(localRequirement, "requirements.txt"); local != "" { // it has been read
			py.Inputs = "."
		}
	case p.has("poetry.lock"):
		py.Tool = "poetry"
	}
	if main := p.first("main.py", "app.py", "server.py"); main != "" {
		py.Command = []string{"python", main}
	} else if !p.HasCommand {
		return "", nil, p.needsProcfile("no main.py, app.py or server.py", "gunicorn --bind :$PORT mysite.wsgi")
	}
	return "python", py, nil
}
