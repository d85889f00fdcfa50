# Each target installs the Debian packages that it lacks, saying so first.
# CONTRIBUTING.md describes the lanes.

HEADERS := libfabric-dev libfabric1 libibverbs-dev libpmix-dev iproute2

# These are what the other lanes ask ci/need for. test-all installs them before any test
# starts, so that no library or provider appears while a test is looking at the machine.
PACKAGES := $(HEADERS) git qemu-user ibverbs-providers libfabric-bin pkg-config \
	openmpi-bin libopenmpi-dev mpich libmpich-dev slurmctld slurmd slurm-client munge \
	buildah gettext-base openssl procps

# Lanes start in this order, so the long ones come first.
LANES := test-race test-unit lint
ALL_LANES := test-container $(LANES) test-libfabric2 test-install test-launchers test-kubernetes test-peers test-huge

# All lanes build with the same flags, and so share Go's build cache. The lint lane runs
# go vet, which "go test" would run again for each set of build tags. Programs link faster with no DWARF.
LANE_FLAGS := -vet=off -ldflags=-w
export GOFLAGS := $(filter-out $(LANE_FLAGS),$(shell go env GOFLAGS)) $(LANE_FLAGS)

.PHONY: demo test test-all prepare prepare-all headers $(ALL_LANES) test-rxe soak fuzz compare

demo:
	@ci/demo

test:
	@ci/lanes prepare $(LANES)

test-all:
	@ci/lanes prepare-all $(ALL_LANES)

prepare:
	@ci/prepare $(HEADERS)

prepare-all:
	@ci/prepare $(PACKAGES)

headers:
	@ci/need $(HEADERS)

lint: headers
	ci/lint

test-unit: headers
	go mod download
	go -C bench/compare mod download
	ci/isolated go test -timeout 15m ./...
	ci/isolated go -C bench/compare test ./...

# The flags are in the environment so that they also reach the programs that tests build.
# The benchmarks, and the examples as whole programs, are left to test-unit.
test-race: headers
	go mod download
	GOFLAGS='$(GOFLAGS) -race' GOEXPERIMENT=cgocheck2 GORACE=atexit_sleep_ms=0 ci/isolated go test -short -timeout 15m \
		$$(go list ./... | grep -vE '/bench/|/examples$$')

test-huge: headers
	go mod download
	ci/isolated go test -tags huge -run Huge -timeout 15m ./internal/test/suite

test-peers: headers
	ci/datatype-peers
	ci/compare -quick

test-libfabric2 test-launchers test-kubernetes test-rxe test-container test-install: headers
	ci/$(@:test-%=%)

soak fuzz compare:
	ci/$@ $(ARGS)

.NOTPARALLEL:
