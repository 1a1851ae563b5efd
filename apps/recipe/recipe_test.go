package recipe

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"dodo/apps"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

type files map[string]string

func (f files) List() []string { return slices.Sorted(maps.Keys(f)) }

func (f files) Read(name string) ([]byte, error) {
	content, ok := f[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return []byte(content), nil
}

const (
	startScript = `{"scripts": {"start": "node ."}}`
	goMain      = "package main\n"
)

var projects = []struct {
	name string
	code files
	kind string
	want []string
}{
	{"Go at the top", files{"go.mod": "module miniflux.app/v2\n\ngo 1.27.1\n", "main.go": goMain},
		"Go", []string{"FROM golang:1.27-trixie", `CMD ["miniflux.app"]`}},
	{"Go in cmd", files{"go.mod": "module x", "lib.go": "package x", "cmd/shop/a.go": goMain, "cmd/tool/a.go": goMain},
		"Go", []string{"golang:1.26", "./cmd/shop ./cmd/tool\n", `CMD ["shop"]`}},
	{"npm", files{"package.json": startScript, "package-lock.json": "{}", ".nvmrc": "v22.3.0\n"},
		"Node.js", []string{"FROM node:22 ", "COPY package.json package-lock.json ./", "npm ci",
			`CMD ["npm","start"]`}},
	{"an engine", files{"package.json": `{"engines": {"node": "^18 || ^20"}}`, "server.js": ""},
		"Node.js", []string{"FROM node:20 ", "npm install\n", `CMD ["node","server.js"]`}},
	{"an install that reads the code", files{"package.json": `{"scripts": {"postinstall": "x"}}`, "app.js": ""},
		"Node.js", []string{"COPY . ./"}},
	{"pnpm", files{"package.json": startScript, "pnpm-lock.yaml": ""},
		"Node.js", []string{"--force pnpm@10\n", "pnpm install --frozen-lockfile"}},
	{"a newer Yarn", files{"package.json": startScript, "yarn.lock": "# x\n\n__metadata:\n"},
		"Node.js", []string{"@yarnpkg/cli-dist@4", "yarn install --immutable"}},
	{"a bundled site", files{"package.json": `{"scripts": {"build": "vite build"}}`, "index.html": ""},
		"Node.js", []string{"npm run build", "FROM nginxinc/"}},
	{"pip", files{"requirements.txt": "flask\npsycopg2==2.9\n", "runtime.txt": "python-3.11.4\n", "app.py": ""},
		"Python", []string{"COPY requirements.txt ./", "\nFROM python:3.11\n", `CMD ["python","app.py"]`}},
	{"uv", files{"pyproject.toml": "requires-python = \">=3.10,<3.13\"\n", "uv.lock": "", "main.py": ""},
		"Python", []string{"python:3.12-slim", "uv sync --no-dev --locked"}},
	{"Poetry", files{"pyproject.toml": "python = \"^3.14\"\n", "poetry.lock": "", "main.py": ""},
		"Python", []string{"python:3.14-slim", "poetry install"}},
	{"PHP", files{"composer.json": `{"require": {"php": "~8.2.0", "ext-intl": "*"}}`, "package.json": "{}",
		"web/index.php": ""},
		"PHP", []string{"php:8.2-apache", "docker-php-ext-install intl ", "/var/www/html/web\n", "composer install"}},
	{"Laravel", files{
		"composer.json": `{"require": {"laravel/framework": "^12"}}`, "package.json": `{"scripts": {"build": "vite"}}`,
		"composer.lock": `"ext-gd": "*", "ext-zip": "Needed for archives"`,
		"Procfile":      "web: vendor/bin/heroku-php-nginx -C nginx.conf htdocs/",
	}, "PHP", []string{"install gd pdo_mysql pdo_pgsql &&", "npm run build", "/var/www/html/htdocs\n"}},
	{"Django", files{"pyproject.toml": `requires-python = "~=3.12.0"`, "manage.py": "", "Procfile": "web: gunicorn"},
		"Python", []string{"python:3.12 ", "manage.py collectstatic"}},
	{"Prisma", files{"package.json": startScript, "prisma/schema.prisma": ""}, "Node.js", []string{"\nFROM node:24\n"}},
	{"an older Hugo", files{"config.toml": "", "content/a.md": "", "themes/t/x": "", "package.json": ""},
		"Hugo", []string{"npm install", `"--baseURL", "https://shop.test/"`}},
	{"a site", files{"public/index.html": ""}, "a static site", []string{"COPY public /site"}},
	{"its own", files{"Containerfile": "FROM scratch\n", "go.mod": ""}, ownKind, []string{"FROM scratch\n"}},
}

var shop = Options{App: "shop", URL: "https://shop.test"}

func TestEachKindOfCodeGetsItsDockerfile(t *testing.T) {
	for _, p := range projects {
		t.Run(p.name, func(t *testing.T) {
			r, err := Find(p.code, shop)
			expect.Must(t, err)
			expect.Equal(t, "the kind", r.Kind, p.kind)
			expect.Contains(t, string(r.Dockerfile), p.want...)
		})
	}
}

func TestCodeFromWindowsAndInAFolderIsBuiltAlike(t *testing.T) {
	for _, p := range projects {
		want, err := Find(p.code, shop)
		expect.Must(t, err)
		moved, opts := files{"index.html": "", "api-docs/go.mod": ""}, shop
		for name, content := range p.code {
			moved["api/"+name] = "\ufeff" + strings.ReplaceAll(content, "\n", "\r\n")
		}
		opts.Dir = "api"
		got, err := Find(moved, opts)
		expect.Must(t, err)
		expect.Equal(t, p.name, string(got.Dockerfile), string(want.Dockerfile))
	}
}

func TestAWrittenDockerfileGetsTheArgumentsAndSecrets(t *testing.T) {
	opts := shop
	opts.Args, opts.Secrets = map[string]string{"MODE": "fast\nRUN x"}, map[string]string{"NPM_TOKEN": "token"}
	r, err := Find(files{"package.json": startScript}, opts)
	expect.Must(t, err)
	expect.Contains(t, string(r.Dockerfile), "\nARG MODE\n", "--mount=type=secret,id=NPM_TOKEN,env=NPM_TOKEN")
	if strings.Contains(string(r.Dockerfile), "fast") {
		t.Errorf("a value is in the Dockerfile:\n%s", r.Dockerfile)
	}
}

func TestADockerfileHasItsOwnIgnoreFileFirst(t *testing.T) {
	code := files{"api/.dockerignore": "a", "docker/api": "FROM x", "docker/api.dockerignore": "b", "api/x": ""}
	r, err := Find(code, Options{Build: apps.Build{Dir: "api", Dockerfile: "docker/api"}})
	expect.Must(t, err)
	expect.Equal(t, "the rules", string(r.Ignore), "b\n")
}

func TestAProcfileIsReadAsPeopleWriteIt(t *testing.T) {
	procfile := "\ufeff# processes\r\n\r\nweb:gunicorn a:b\r\n  celery_beat :  celery beat  \r\nrelease: ./migrate"
	r, err := Find(files{"requirements.txt": "", "Procfile": procfile}, shop)
	expect.Must(t, err)
	expect.Equal(t, "the processes", r.Procfile,
		map[string]string{"web": "gunicorn a:b", "celery-beat": "celery beat", "release": "./migrate"})
}

func TestCodeThatCannotBeBuiltIsToldWhy(t *testing.T) {
	for reason, code := range map[string]files{
		"dodo looked for:\n  Dockerfile\n  hugo.toml": {"README.md": ""},
		"package.json is not valid JSON":              {"package.json": "{,}"},
		"no start or build script":                    {"package.json": "{}", "Procfile": "release: x"},
		"no main.py, app.py or server.py":             {"requirements.txt": ""},
		"no package main at its top":                  {"go.mod": "", "cmd/a/a.go": goMain, "cmd/b/b.go": goMain},
		"Procfile:2: this line is not NAME: COMMAND":  {"Procfile": "web: a\nnode server.js"},
		"Procfile:2: the process web is given twice":  {"Procfile": "web: a\nWeb: b"},
		"dodo would ignore Procfile.txt":              {"Procfile.txt": "web: a"},
	} {
		_, err := Find(code, shop)
		expect.Refused(t, err, errs.Invalid, reason)
	}
	for reason, build := range map[string]apps.Build{
		"the commit has no folder ap":     {Dir: "ap"},
		"the commit has no api/prod.file": {Dir: "api", Dockerfile: "prod.file"},
	} {
		_, err := Find(files{"api/Dockerfile": ""}, Options{Build: build})
		expect.Refused(t, err, errs.NotFound, reason)
	}
}

// Whatever a project's files hold, they add no instruction to its Dockerfile.
func FuzzFind(f *testing.F) {
	for _, p := range projects {
		for name, content := range p.code {
			f.Add(name, content)
		}
	}
	f.Add("package.json", `{"main": "a\nRUN evil", "packageManager": "pnpm@1\nRUN evil"}`)
	f.Fuzz(func(t *testing.T, name, content string) {
		r, err := Find(files{"index.html": "", "main.go": goMain, "app.py": "", "app.js": "", name: content}, shop)
		if err == nil && r.IsWritten() && strings.Contains(string(r.Dockerfile), "\nRUN evil") {
			t.Errorf("got:\n%s", r.Dockerfile)
		}
	})
}
