package wireup

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/tcp"
	"github.com/weft-hpc/weft/verbs"
)

// localAddresser is a boot client that knows the address by which its rank reached rank 0.
type localAddresser interface{ LocalAddr() netip.Addr }

// bind reserves the ports at which peers on other hosts reach this rank.
func (o *opener) bind(cfg mtl.Config) (*mesh.Listener, error) {
	var known netip.Addr
	if client, ok := o.Boot.(localAddresser); ok {
		known = client.LocalAddr()
	}
	return mesh.Bind(cfg, o.Settings.Interface, known)
}

// networkEndpoint returns the open network link or tagged transport, or nil.
func (o *opener) networkEndpoint() mtl.Endpoint {
	if o.tagged != nil {
		return o.tagged
	}
	return o.network
}

// openNetwork opens the chosen network link, in place of one that is open already.
func (o *opener) openNetwork(cfg mtl.Config) (err error) {
	if old := o.networkEndpoint(); old != nil {
		if o.network, o.tagged, err = nil, nil, old.Close(); err != nil {
			return err
		}
	}
	switch o.between.kind {
	case tcpLink, tlsLink:
		o.network, err = o.openTCP(cfg)
	case fabricLink:
		o.network, err = fabric.Open(cfg, o.fabricOptions())
	case fabricTagged:
		o.tagged, err = fabric.OpenTagged(cfg, o.fabricOptions())
	case verbsLink:
		o.network, err = verbs.Open(cfg, o.verbsOptions())
	default:
		o.network, err = o.openBestNetwork(cfg)
	}
	if err != nil {
		o.network, o.tagged = nil, nil
	}
	return err
}

// rdmaLinks are libfabric's providers for networks that are faster than TCP.
var rdmaLinks = []string{"fabric:cxi", "fabric:efa", "fabric:opx", "fabric:psm2", "fabric:verbs"}

// hasRDMADevice asks the kernel, which spares most hosts the loading of C libraries.
func hasRDMADevice() bool {
	return slices.ContainsFunc([]string{"infiniband", "cxi"}, func(class string) bool {
		devices, _ := filepath.Glob("/sys/class/" + class + "/*") // The pattern is well formed.
		return len(devices) > 0
	})
}

// openBestNetwork prefers verbs, which has the fewest layers, and leaves other RDMA hardware
// to libfabric. Without such hardware it uses tcp.
func (o *opener) openBestNetwork(cfg mtl.Config) (mtl.Link, error) {
	if !hasRDMADevice() {
		return o.openTCP(cfg)
	}
	link, verbsErr := verbs.Open(cfg, o.verbsOptions())
	if verbsErr == nil {
		return link, nil
	}
	link, fabricErr := fabric.Open(cfg, o.fabricOptions())
	if fabricErr == nil {
		if slices.Contains(rdmaLinks, link.Name()) {
			return link, nil
		}
		fabricErr = link.Close()
	}
	if o.Boot.Rank() == 0 {
		o.Log.Warn("weft: this host's RDMA device cannot be used, so the job uses tcp; WEFT_NETWORK=tcp ends this warning",
			"why", errors.Join(verbsErr, fabricErr))
	}
	return o.openTCP(cfg)
}

func (o *opener) openTCP(cfg mtl.Config) (mtl.Link, error) {
	return tcp.Open(cfg, tcp.Options{Encrypt: o.between.kind == tlsLink, Interface: o.Settings.Interface, Listener: o.listener})
}

func (o *opener) fabricOptions() fabric.Options {
	return fabric.Options{
		Bound: o.bound(), Provider: o.between.detail, Interface: o.Settings.Interface, Listener: o.listener,
		LocalRank: slices.Index(o.Boot.Neighbors(), o.Boot.Rank()), Namespace: boot.Namespace(),
	}
}

func (o *opener) verbsOptions() verbs.Options {
	s := o.Settings
	return verbs.Options{
		Device: o.between.detail, Interface: s.Interface, Listener: o.listener, Port: int(max(s.VerbsPort, 0)), GID: int(s.VerbsGID),
		PKey: uint16(max(s.VerbsPKey, 0)), ServiceLevel: int(s.VerbsSL), TrafficClass: int(s.VerbsTrafficClass),
	}
}

// splitConfig describes a job on one host to a network link that must leave this namespace.
func (o *opener) splitConfig() mtl.Config {
	cfg := o.config(o.reservedAddress)
	cfg.Neighbors = 1
	return cfg
}

// joinNamespaces opens a network link at the reserved address. Every rank of the job calls it.
func (o *opener) joinNamespaces(ctx context.Context) error {
	switch {
	case o.choice.kind == sharedMemory:
		return errs.Invalid("transport shm reaches only one: use auto")
	case o.bindErr != nil:
		return o.bindErr
	}
	if err := o.listener.Listen(); err != nil {
		return err
	}
	// A refused connection means a dead peer, so nobody may dial until all are listening. The
	// info is the same as before, and so it does not matter which copy the launcher keeps.
	if err := o.exchange(ctx); err != nil {
		return err
	}
	if _, err := o.findRoute(ctx); err != nil {
		return err
	}
	return o.openNetwork(o.splitConfig())
}

// useWorkingInterface moves the network link if its interface is not the one that reaches other
// hosts. A provider over TCP is bound to one interface, and cannot try others for each peer.
func (o *opener) useWorkingInterface(ctx context.Context) error {
	changed, err := o.findRoute(ctx)
	if err != nil || !changed {
		return err
	}
	return o.openNetwork(o.config(o.networkAddress))
}

// findRoute tries the interfaces on the next rank that is on another host.
func (o *opener) findRoute(ctx context.Context) (changed bool, err error) {
	rank := o.Boot.Rank()
	for o.host(rank) == o.host(o.Boot.Rank()) {
		rank = (rank + 1) % o.Boot.Size()
	}
	if changed, err = o.listener.FindRoute(ctx, mtl.Peer(rank)); err != nil {
		return false, fmt.Errorf("rank %d: %w", rank, err)
	}
	return changed, nil
}
