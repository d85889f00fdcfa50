//go:build cgo

package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
)

// preference lists providers best first; any others follow. Before libfabric 1.18, tcp
// needs the rxm layer and net does not; since then net is tcp. psm3 also offers itself
// on plain Ethernet, and where there is RDMA, verbs is there too.
var preference = []string{"cxi", "efa", "opx", "psm2", "verbs", "net", "tcp", "psm3", "sockets", "shm"}

// provider is one of libfabric's, with its layers, and the query that finds it.
type provider struct{ ofi.Query }

// name is the core provider's, which is what users type.
func (p provider) name() string {
	core, _, _ := strings.Cut(p.Provider, ";")
	return core
}

func (p provider) overRxm() bool { return strings.HasSuffix(p.Provider, ";ofi_rxm") }

func (p provider) overTCP() bool { return slices.Contains([]string{"tcp", "net", "sockets"}, p.name()) }

func (p provider) oneHost() bool { return p.name() == "shm" || p.name() == "sm2" }

// flushesByRead reports a provider that ignores FI_DELIVERY_COMPLETE: verbs completes a write
// once the peer's device has the data, and rxm passes that on. It does order a read after a
// write, which others do not, so reading a byte back shows that the data is in memory.
func (p provider) flushesByRead() bool { return p.name() == "verbs" }

// frameSize is the longest message that the provider carries with no protocol of its own.
func (p provider) frameSize() uint64 {
	switch {
	case p.oneHost():
		return 4 << 10
	case p.overTCP() && !p.overRxm() && !p.Tagged:
		return 64 << 10
	}
	return 16 << 10
}

// priority orders providers, the best lowest.
func (p provider) priority() int {
	place := slices.Index(preference, p.name())
	if place < 0 {
		place = len(preference)
	}
	if p.overRxm() {
		return 2*place + 1
	}
	return 2 * place
}

// usable leaves out the layers other than rxm, which are experimental, and for tagged
// messages the providers that break MPI's rules: without rxm, tcp and net stop reading a
// connection after a few unmatched messages, and shm spins for ever on a long one.
func (p provider) usable() bool {
	if p.Provider != p.name() {
		return p.overRxm()
	}
	return !p.Tagged || !p.oneHost() && p.name() != "tcp" && p.name() != "net"
}

// providers returns the usable ones, best first.
func providers(size int, namespace string, tagged bool) ([]provider, error) {
	if err := ofi.Load(environment(size, namespace, os.LookupEnv)); err != nil {
		return nil, err
	}
	var found []provider
	for _, rma := range []bool{true, false} {
		infos, free, err := ofi.Discover(ofi.Query{RMA: rma, Tagged: tagged})
		if err != nil {
			return nil, err
		}
		free()
		for _, info := range infos {
			p := provider{ofi.Query{Provider: info.Provider, Tagged: tagged}}
			p.RMA = rma && !p.oneHost() // shm checks no key, so it would serve any process
			if p.usable() && !slices.ContainsFunc(found, func(q provider) bool { return q.Provider == p.Provider }) {
				found = append(found, p)
			}
		}
	}
	return bestFirst(found), nil
}

func bestFirst(all []provider) []provider {
	slices.SortStableFunc(all, func(a, b provider) int { return cmp.Compare(a.priority(), b.priority()) })
	return all
}

func names(all []provider) []string {
	var list []string
	for _, p := range all {
		if !slices.Contains(list, p.name()) {
			list = append(list, p.name())
		}
	}
	return list
}

func version() string {
	major, minor := ofi.Version()
	return fmt.Sprintf("%d.%d", major, minor)
}

func listProviders() (string, []string, error) {
	all, err := providers(0, "", false)
	if err != nil {
		return "", nil, err
	}
	return version(), names(all), nil
}

// pick returns the provider that the user named, or the best that reaches other hosts.
func pick(all []provider, typed string, tagged, oneHost bool) (provider, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	for _, p := range all {
		switch named := name == p.name() || name == p.Provider; {
		case named && p.oneHost() && !oneHost:
			return provider{}, errs.Invalid("libfabric's provider %s stays on one host, and this job spans several", name)
		case named, name == "" && !p.oneHost():
			return p, nil
		}
	}
	what := fmt.Sprintf("no usable provider %q", typed)
	if name == "" {
		what = "no provider that reaches other hosts"
	}
	if tagged {
		what += " for tagged messages, which need directed receive"
	}
	if filter := os.Getenv("FI_PROVIDER"); filter != "" {
		what += fmt.Sprintf(" (FI_PROVIDER=%q hides the rest)", filter)
	}
	return provider{}, errs.Invalid("libfabric %s has %s; the choices here are: %s",
		version(), what, cmp.Or(strings.Join(names(all), ", "), "none"))
}

// discover describes the provider's best endpoint. One over TCP listens on the interface at.
func (p provider) discover(at mesh.Interface, o Options) (info ofi.Info, free func(), err error) {
	query := p.Query
	if p.overTCP() {
		query.Source = at.Addr
	}
	infos, free, err := ofi.Discover(query)
	if err != nil {
		return ofi.Info{}, nil, err
	}
	if info, err = p.choose(infos, at, o); err != nil {
		free()
		return ofi.Info{}, nil, err
	}
	return info, free, nil
}

// choose takes one of the devices that o names, if it names any. Among devices with IP addresses,
// o.Interface comes next.
func (p provider) choose(infos []ofi.Info, at mesh.Interface, o Options) (ofi.Info, error) {
	// Asking for a core provider also yields the layers over it.
	infos = slices.DeleteFunc(infos, func(i ofi.Info) bool { return i.Provider != p.Provider })
	names := nic.Names(o.Device)
	switch {
	case len(infos) == 0 && p.overTCP() && !at.Addr.IsLoopback():
		return ofi.Info{}, fmt.Errorf("it has no endpoint on %v; set WEFT_INTERFACE to another interface", at)
	case len(infos) == 0:
		return ofi.Info{}, errors.New("it has no endpoint")
	case p.overTCP() && len(names) > 0:
		return ofi.Info{}, errs.Invalid("it runs over TCP, and so has no device %q; choose with WEFT_INTERFACE", o.Device)
	case p.overTCP():
		return infos[0], nil
	}
	infos, err := onCards(names, infos)
	if err != nil {
		return ofi.Info{}, err
	}
	if len(names) < 2 {
		wanted, _ := mesh.ExternalInterfaces(o.Interface) // if it finds none, it has no say
		for _, w := range wanted {
			if i := slices.IndexFunc(infos, func(i ofi.Info) bool { return i.Source == w.Addr }); i >= 0 {
				return infos[i], nil
			}
		}
	}
	return chooseNIC(o.Placement, p.name(), infos, len(names) > 0), nil
}
