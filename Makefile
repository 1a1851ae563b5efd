# One setting for every target, so that they share Go's build cache.
export CGO_ENABLED := 0

VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
SCRIPTS := $(shell git grep -lE '^\#(!.*sh$$| shellcheck shell)' -- ':!*.go' ':!*.txtar' ':!*.yaml' ':!*.md' 2>/dev/null)
# These import no Kubernetes library, so a second build with -race is quick.
RACE := ./store/... ./provision/task/... ./apps/...

PREFIX ?= /usr/local
ARCHES ?= amd64 arm64

.PHONY: demo-gitea reference build install dist test fuzz soak lint bench demo demo-stop

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/dodo ./cmd/dodo

install: build
	deploy/packaging/install bin/dodo '$(PREFIX)' '$(DESTDIR)'

dist:
	deploy/packaging/dist dist '$(VERSION)' $(ARCHES)

test:
	@deploy/localcluster/test-tools
	CGO_ENABLED=1 go test -race $(RACE)
	go test -count=1 -timeout 30m ./deploy/... ./provision ./sshapp/... ./cmd/...

fuzz:
	@.ci/fuzz

reference:
	go test ./sshapp -run TestTheReferenceIsCurrent -update

soak:
	DODO_TEST_SOAK=1 go test -count=1 -timeout 60m -v -run TestFaults ./cmd/dodo/e2e

lint:
	go vet ./...
	golangci-lint run ./...
	golangci-lint run --build-tags faults ./provision/task
	golangci-lint run --build-tags remake ./cmd/dodo/e2e
	shellcheck -x $(SCRIPTS)

bench: build
	@deploy/localcluster/bench $(PARTS)

demo: build
	@deploy/localcluster/demo start

demo-gitea:
	@deploy/localcluster/demo gitea

demo-stop:
	@deploy/localcluster/demo stop
