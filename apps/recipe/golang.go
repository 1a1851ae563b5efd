package recipe

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// goMinor is that of the Go which builds all code that asks for no newer one.
const goMinor = 26

var (
	goVersion   = regexp.MustCompile(`(?m)^go\s+1\.(\d{1,3})\b`)
	goModule    = regexp.MustCompile(`(?m)^module\s+"?(?:\S*?/)??([\w.-]+?)(?:/v\d+)?"?\s*(?://.*)?$`)
	mainPackage = regexp.MustCompile(`(?m)^package (main)\b`)
	ignoredFile = regexp.MustCompile(`(?m)^//go:build (ignore|tools)\b`)
	goCommand   = regexp.MustCompile(`^cmd/(\w[\w.-]*)/[^/]+\.go$`)
)

type goProject struct {
	Minor int
	// Packages are those to build, and Command the program to start, if there is no doubt.
	Packages []string
	Command  string
}

func writeGo(p project) (string, any, error) {
	minor, err := p.findIn(goVersion, "go.mod")
	if err != nil {
		return "", nil, err
	}
	asked, _ := strconv.Atoi(minor) // with no line it is 0
	g := goProject{Minor: max(asked, goMinor)}
	programs := p.goCommands()
	for _, program := range programs {
		g.Packages = append(g.Packages, "./cmd/"+program)
	}
	if p.hasMainPackage() {
		g.Packages = append(g.Packages, ".")
		g.Command, err = p.findIn(goModule, "go.mod")
		return "go", g, err
	}
	likely := []string{p.App, "server", "web"}
	if len(programs) == 1 {
		likely = programs
	}
	for _, name := range likely {
		if slices.Contains(programs, name) {
			g.Command = name
			return "go", g, nil
		}
	}
	if len(programs) == 0 {
		g.Packages = []string{"./..."}
	}
	if p.HasCommand {
		return "go", g, nil
	}
	return "", nil, p.needsProcfile("no package main at its top, and not just one folder in cmd", "bin/NAME")
}

func (p project) goCommands() (names []string) {
	for _, file := range p.below("cmd") {
		if match := goCommand.FindStringSubmatch(file); match != nil {
			names = append(names, match[1])
		}
	}
	return slices.Compact(names)
}

// hasMainPackage goes by the first Go file at the top that is part of its package.
func (p project) hasMainPackage() bool {
	const maxTried = 10
	files := slices.DeleteFunc(p.below(""), func(name string) bool {
		return strings.Contains(name, "/") || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go")
	})
	for _, name := range files[:min(len(files), maxTried)] {
		if content, err := p.read(name); err == nil && !ignoredFile.MatchString(content) {
			return mainPackage.MatchString(content)
		}
	}
	return false
}
