package recipe

import (
	"cmp"
	"path"
	"regexp"
	"slices"
)

var (
	nodeVersion    = regexp.MustCompile(`\A\s*v?(\d{2})\b`)
	packageManager = regexp.MustCompile(`^(npm|pnpm|yarn)@(\d+)([\d.]*)`)
	localPackage   = regexp.MustCompile(`"(workspaces"|(?:file|link|portal|workspace):)`)
	berryLock      = regexp.MustCompile(`(?m)^(__metadata):`)
)

type packageJSON struct {
	Main           string            `json:"main"`
	Scripts        map[string]string `json:"scripts"`
	Engines        map[string]string `json:"engines"`
	PackageManager string            `json:"packageManager"`
}

type nodeProject struct {
	// Runtime ends the tag of the image that the app runs on.
	Version, Runtime string
	// Tool is the package manager, and Setup the npm package that brings it, if the image has none.
	Tool, Setup, Install string
	// Inputs are all that the install reads.
	Inputs   []string
	HasBuild bool
	Command  []string
	// IsSite means that the build writes files to be served.
	IsSite bool
}

func writeNode(p project) (string, any, error) {
	var manifest packageJSON
	if err := p.readJSON("package.json", &manifest); err != nil {
		return "", nil, err
	}
	pinned, err := p.findIn(nodeVersion, ".nvmrc", ".node-version")
	if err != nil {
		return "", nil, err
	}
	n := nodeProject{
		Version:  cmp.Or(pinned, chooseVersion(manifest.Engines["node"], "24", "26", "22", "20", "18", "16")),
		HasBuild: manifest.Scripts["build"] != "",
	}
	// Prisma's engine needs an OpenSSL, which the slim image lacks.
	if len(p.below("prisma")) == 0 {
		n.Runtime = "-slim"
	}
	p.chooseTool(&n, manifest.PackageManager)
	n.Inputs = p.nodeInputs(manifest)
	main := p.first(path.Clean(cmp.Or(manifest.Main, "server.js")), "server.js", "index.js", "app.js")
	switch {
	case manifest.Scripts["start"] != "":
		n.Command = []string{n.Tool, "start"}
	case p.HasCommand:
	case n.HasBuild && (main == "" || p.has("index.html")):
		n.IsSite = true
	case main != "":
		n.Command = []string{"node", main}
	case p.first("index.html", "public/index.html") != "":
		return writeStatic(p)
	default:
		return "", nil, p.needsProcfile("no start or build script in package.json, and no server.js", "node FILE")
	}
	return "node", n, nil
}

// chooseTool goes by the field packageManager, or else by the lock file.
func (p project) chooseTool(n *nodeProject, declared string) {
	var major, version string
	if match := packageManager.FindStringSubmatch(declared); match != nil {
		n.Tool, major, version = match[1], match[2], match[2]+match[3]
	}
	locked := func(file, command string) string {
		if p.has(file) {
			return command
		}
		return n.Tool + " install"
	}
	switch {
	case n.Tool == "pnpm" || n.Tool == "" && p.has("pnpm-lock.yaml"):
		n.Tool, n.Setup = "pnpm", "pnpm@"+cmp.Or(version, "10")
		n.Install = locked("pnpm-lock.yaml", "pnpm install --frozen-lockfile")
	case n.Tool == "yarn" || n.Tool == "" && p.has("yarn.lock"):
		n.Tool, n.Setup = "yarn", "yarn@"+cmp.Or(version, "1")
		n.Install = locked("yarn.lock", "yarn install --frozen-lockfile")
		// A lock file can be too large to read, and a newer Yarn has its own settings file as a rule.
		mark, _ := p.findIn(berryLock, "yarn.lock")
		if major != "1" && (major != "" || mark != "" || p.has(".yarnrc.yml")) {
			n.Setup = "@yarnpkg/cli-dist@" + cmp.Or(version, "4")
			n.Install = locked("yarn.lock", "yarn install --immutable")
		}
	default:
		n.Tool = "npm"
		n.Install = locked(cmp.Or(p.first("npm-shrinkwrap.json"), "package-lock.json"), "npm ci")
	}
}

// nodeInputs lets a change to the code alone install nothing, unless the install may read the code.
func (p project) nodeInputs(manifest packageJSON) []string {
	local, _ := p.findIn(localPackage, "package.json") // it has been read
	hasScript := func(name string) bool { return manifest.Scripts[name] != "" }
	if local != "" || slices.ContainsFunc([]string{"preinstall", "install", "postinstall", "prepare"}, hasScript) ||
		p.has("pnpm-workspace.yaml") || len(p.below(".yarn"))+len(p.below("patches"))+len(p.below("prisma")) > 0 {
		return []string{"."}
	}
	return slices.DeleteFunc([]string{
		"package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock",
		".npmrc", ".yarnrc", ".yarnrc.yml",
	}, func(name string) bool { return !p.has(name) })
}
