package suite_test

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weft-hpc/weft/mpi"
)

// settings are those of [mpi.WithSetting].
type settings map[string]string

func (s settings) options() (opts []mpi.Option) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		opts = append(opts, mpi.WithSetting(name, s[name]))
	}
	return opts
}

// A protocol is one way to force how messages travel.
type protocol struct {
	name     string
	force    string
	credit   int
	fragment int
}

const defaultCredit = 1 << 20

var (
	auto       = protocol{name: "auto", force: "auto", credit: defaultCredit}
	eager      = protocol{name: "eager", force: "eager", credit: 64 << 20}
	fragmented = protocol{name: "fragmented", force: "eager", credit: 5 << 20, fragment: 3001}
	stream     = protocol{name: "stream", force: "stream", credit: defaultCredit}
	read       = protocol{name: "read", force: "read", credit: defaultCredit}
)

// A config is where and how a scenario runs.
type config struct {
	transport string
	protocol
}

func (c config) String() string { return c.transport + "/" + c.name }

func (c config) options() []mpi.Option {
	s := settings{"PROTOCOL": c.force, "CREDIT": strconv.Itoa(c.credit)}
	if c.fragment > 0 {
		s["FRAGMENT"] = strconv.Itoa(c.fragment)
	}
	transport := c.transport
	if !c.crossesProcesses() {
		transport = "auto" // the launcher of the job decides what that is
	}
	if c.twoHosts() {
		s["INTERFACE"] = "lo"
	}
	return append(s.options(), mpi.WithTransport(transport))
}

func (c config) unforced() bool   { return c.protocol == auto }
func (c config) rendezvous() bool { return c.protocol == stream || c.protocol == read }
func (c config) local() bool      { return c.transport == "memory" || c.transport == "shm" }

// crossesProcesses reports whether the transport can join ranks in separate processes.
func (c config) crossesProcesses() bool { return c.transport != "memory" && !c.twoHosts() }

// count shrinks a number of rounds for -short.
func count(n int) int {
	if testing.Short() {
		return max(n/10, min(n, 5))
	}
	return n
}

// large shrinks a size for -short, to one that is still no link's eager size.
func large(size int) int {
	if testing.Short() {
		return min(size, 300000)
	}
	return size
}

// bulkCount shrinks a very large count wherever a message costs system calls or a round trip.
func (c config) bulkCount(n int) int {
	if c.local() && !c.rendezvous() {
		return count(n)
	}
	return count(n / 20)
}

// chosenTransports returns the transports in WEFT_TEST_TRANSPORTS, if any.
func chosenTransports() []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(os.Getenv("WEFT_TEST_TRANSPORTS")), ",", " "))
}

// forcedTransports returns those on which every protocol is forced. Between them they take each
// way through pml, so the other transports run the scenarios only with the protocols that they choose.
func forcedTransports() []string {
	if names := chosenTransports(); len(names) > 0 {
		return names
	}
	if testing.Short() {
		return []string{"memory", "shm", "tcp", hostsTogether}
	}
	return []string{"memory", "shm", "tcp", hostsApart, hostsTogether}
}

// transports returns those that also run the tests that are not scenarios.
func transports() []string {
	if names := chosenTransports(); len(names) > 0 {
		return names
	}
	return append(forcedTransports(), fabrics[:min(1, len(fabrics))]...)
}

// processTransports returns those of transports that join separate processes.
func processTransports() []string {
	return slices.DeleteFunc(transports(), func(name string) bool { return !config{transport: name}.crossesProcesses() })
}

func configs() (all []config) {
	for _, transport := range forcedTransports() {
		protocols := []protocol{auto, eager, fragmented, stream, read}
		if testing.Short() && transport != "memory" && len(chosenTransports()) == 0 {
			protocols = []protocol{auto, read}
		}
		for _, p := range protocols {
			all = append(all, config{transport, p})
		}
	}
	if len(chosenTransports()) == 0 {
		for _, transport := range append([]string{"tls"}, fabrics...) {
			if testing.Short() && transport != "tls" && !strings.HasSuffix(transport, ":tcp") {
				continue
			}
			all = append(all, config{transport, auto})
		}
	}
	return all
}
