# One setting for every target, so that they share Go's build cache.
export CGO_ENABLED := 0

VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
SCRIPTS := $(shell git grep -lE '^\#(!.*sh$$| shellcheck shell)' -- ':!*.go' ':!*.txtar' ':!*.yaml' ':!*.md' 2>/dev/null)

E2E := dodo/cmd/dodo/e2e
PACKAGES = $(filter-out $(E2E),$(shell go list ./...))
# Building Kubernetes a second time, with -race, would take too long. So a package that imports it, even in its
# tests, is tested without.
KUBERNETES = $(shell go list -test -f '{{.ImportPath}} {{join .Deps " "}}' ./... | \
	awk '/ k8s\.io\// { sub(/\.test$$/, "", $$1); print $$1 }')
# These have files behind the build tags faults and remake.
TAGGED = $(sort $(dir $(shell git grep -lE '^//go:build .*(faults|remake)' -- '*.go')))

# The tests' cluster has programs of its own.
PARTS_MODULE := deploy/localcluster/parts

# Only the soak tests these apps of the catalogue. It alone makes their images.
SOAK_APPS = $(shell sed -n 's/^recipe_\(.*\)().*/\1/p' deploy/localcluster/catalog-soak.sh)

PREFIX ?= /usr/local
ARCHES ?= amd64 arm64

.PHONY: demo-gitea demo-push reference build install dist test-quick test fuzz soak lint bench demo demo-stop

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/dodo ./cmd/dodo

# sudo leaves Go off the PATH. This then installs what `make build` has made.
install: $(if $(shell command -v go),build)
	deploy/packaging/install bin/dodo '$(PREFIX)' '$(DESTDIR)'

dist:
	deploy/packaging/dist dist '$(VERSION)' $(ARCHES)

# This needs no root and no cluster. Go cannot tell that dodo has changed under the end-to-end tests, hence -count=1.
test-quick:
	@go test -vet=off $(PACKAGES)
	@go test -vet=off -count=1 -short $(E2E)

test:
	@deploy/localcluster/test-tools
	CGO_ENABLED=1 go test -race $(filter-out $(KUBERNETES),$(PACKAGES))
	go test -count=1 -timeout 45m $(filter $(KUBERNETES),$(PACKAGES)) $(E2E)

fuzz:
	@.ci/fuzz

reference:
	go test ./sshapp -run TestTheReferenceIsCurrent -update

soak:
	@deploy/localcluster/test-tools miniflux
	DODO_TEST_SOAK=1 go test -count=1 -timeout 120m -v -run TestFaults $(E2E)
	DODO_TEST_SOAK=1 go test -count=1 -timeout 60m -v -run 'TestBootstrap|TestCode/(boundaries|languages|miniflux)' $(E2E)
	DODO_TEST_SOAK=1 go test -count=1 -timeout 60m -v -run 'TestBootstrap|TestMoveToAnotherAddress' $(E2E)
	@deploy/localcluster/cluster install && deploy/localcluster/cluster build $(SOAK_APPS)
	DODO_TEST_SOAK=1 go test -count=1 -timeout 60m -parallel 2 -v -run 'TestBootstrap|TestScript/wordpress|TestCatalog/(rendering|$(shell echo $(SOAK_APPS) | tr ' ' '|'))' $(E2E)
	@deploy/localcluster/debian build
	DODO_TEST_SOAK=1 go test -count=1 -timeout 60m -v -run 'TestDebian|TestFreshClone' $(E2E)

lint:
	go vet ./...
	golangci-lint run ./...
	cd $(PARTS_MODULE) && go vet ./... && golangci-lint run ./...
	golangci-lint run --build-tags faults,remake $(addprefix ./,$(TAGGED))
	shellcheck -x $(SCRIPTS)

bench: build
	@deploy/localcluster/bench $(PARTS)

demo: build
	@deploy/localcluster/demo start

demo-gitea:
	@deploy/localcluster/demo gitea

demo-push: build
	@deploy/localcluster/demo push

demo-stop:
	@deploy/localcluster/demo stop
