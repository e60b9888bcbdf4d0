LINT_VERSION := v2.15.0
LINT := bin/golangci-lint-$(LINT_VERSION)/golangci-lint
HELM_VERSION := v4.3.2
HELM := bin/helm-$(HELM_VERSION)/helm

# Narrows test, test-all and lint: make test PKG=./internal/store
PKG := ./...

# What the race detector watches: whole sales, and the packages whose goroutines share memory.
CONCURRENT := ./e2e/sale ./e2e/notices $(patsubst %,./internal/%/...,kit ledger lock notify privacy sale stock)

# The seeds that soak tries, and the model test's steps for each: make soak SEED=101 SEEDS=20
SEED := 1
SEEDS := 100
STEPS := 1000

# Allows or denies INFO to the programs throughout chaos or soak: make chaos INFO=denied
INFO :=

.PHONY: run test test-all race lint bench chaos soak upgrade chart examples dist servers

run:
	go build -o bin/doorbuster ./cmd/doorbuster
	exec bin/doorbuster dev --stop-with-parent

test:
	go run ./tools/test $(PKG)

test-all: test
	go run ./tools/test -extras $(PKG)

race: servers
	go run ./tools/install cc
	GORACE=atexit_sleep_ms=0 go test -race $(CONCURRENT)

lint: $(LINT)
	go vet $(PKG)
	$(LINT) run $(PKG)
	go run ./tools/install luacheck node
	luacheck --quiet lua
	go run ./tools/imports
	go run ./tools/js

bench: servers
	go run ./bench

chaos: servers
	go test -count=1 -timeout=30m -tags chaos ./e2e/chaos -info=$(INFO)

soak: servers
	go test -count=1 -timeout=0 ./e2e/model -seed $(SEED) -seeds $(SEEDS) -steps $(STEPS)
	go test -count=1 -timeout=0 -tags chaos ./e2e/chaos -run TestSoak -parallel 3 -seed $(SEED) -seeds $(SEEDS) -info=$(INFO)

upgrade: servers
	go test -count=1 -tags upgrade ./e2e/upgrade/...

chart: servers $(HELM)
	go run ./tools/install node
	PATH="$(CURDIR)/$(dir $(HELM)):$$PATH" go test -count=1 -tags chart ./e2e/platform -run Chart

examples: servers
	go run ./tools/install node
	go test -count=1 -v -tags examples ./e2e/examples

dist:
	go run ./tools/dist

servers:
	go run ./tools/install redis postgres

$(LINT):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(HELM):
	GOBIN="$(CURDIR)/$(@D)" go install helm.sh/helm/v4/cmd/helm@$(HELM_VERSION)
