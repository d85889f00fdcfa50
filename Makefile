# Each target installs the Debian packages that it lacks, saying so first.
# CONTRIBUTING.md describes the lanes.

FABRIC := libfabric-dev libfabric1
HEADERS := $(FABRIC) libibverbs-dev libpmix-dev

.PHONY: demo test lint test-unit test-race test-huge test-peers test-libfabric2 test-launchers \
	test-rxe test-container test-install test-all soak fuzz compare headers

demo:
	@ci/demo

test: lint test-unit test-race

test-all: test test-huge test-peers test-libfabric2 test-launchers test-install test-container

headers:
	@ci/need $(HEADERS) iproute2

lint: headers
	ci/lint

test-unit: headers
	go mod download
	go -C bench/compare mod download
	ci/isolated go test -timeout 15m ./...
	ci/isolated go -C bench/compare test ./...

test-race: headers
	go mod download
	GOEXPERIMENT=cgocheck2 ci/isolated go test -race -short -timeout 15m ./...

test-huge: headers
	go mod download
	ci/isolated go test -tags huge -run Huge -timeout 15m ./internal/test/suite

test-peers:
	ci/datatype-peers
	ci/compare -quick

test-libfabric2 test-launchers test-rxe test-container test-install: headers
	ci/$(@:test-%=%)

soak fuzz compare:
	ci/$@ $(ARGS)

.NOTPARALLEL:
