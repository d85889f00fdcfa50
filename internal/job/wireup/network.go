package wireup

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/monitor"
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

// listen is bind for a listener that accepts peers at once.
func (o *opener) listen(cfg mtl.Config) (*mesh.Listener, error) {
	listener, err := o.bind(cfg)
	if err != nil {
		return nil, err
	}
	if err := listener.Listen(); err != nil {
		listener.Release()
		return nil, err
	}
	return listener, nil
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
	if o.between.kind == auto {
		if o.network = o.openBest(cfg, o.listener); o.network != nil {
			return nil
		}
	}
	if o.between.kind == fabricTagged {
		o.tagged, err = fabric.OpenTagged(cfg, o.fabricOptions(o.between.detail, o.listener))
	} else {
		o.network, err = o.openLink(o.between, cfg, o.listener)
	}
	if err != nil {
		o.network, o.tagged = nil, nil
	}
	return err
}

func (o *opener) openRealLink(c choice, cfg mtl.Config, l *mesh.Listener) (mtl.Link, error) {
	switch c.kind {
	case fabricLink:
		return fabric.Open(cfg, o.fabricOptions(c.detail, l))
	case verbsLink:
		return verbs.Open(cfg, o.verbsOptions(c.detail, l))
	}
	return tcp.Open(cfg, tcp.Options{Encrypt: c.kind == tlsLink, Interface: o.Settings.Interface, Listener: l})
}

func (o *opener) fabricOptions(detail string, l *mesh.Listener) fabric.Options {
	provider, device, _ := strings.Cut(detail, ":")
	return fabric.Options{
		Bound: o.bound(), Provider: provider, Device: device, Interface: o.Settings.Interface, Listener: l,
		Placement: o.placement, Namespace: cmp.Or(boot.Namespace(), boot.KVSName(o.Boot)),
	}
}

func (o *opener) verbsOptions(device string, l *mesh.Listener) verbs.Options {
	s := o.Settings
	return verbs.Options{
		Device: device, Placement: o.placement, Interface: s.Interface, Listener: l, Port: int(max(s.VerbsPort, 0)), GID: int(s.VerbsGID),
		PKey: uint16(max(s.VerbsPKey, 0)), ServiceLevel: int(s.VerbsSL), TrafficClass: int(s.VerbsTrafficClass), AckTimeout: s.VerbsAckTimeout,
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

// joinHosts opens the network link if it had to wait for a trial. It moves one that is open if
// its interface is not the one that reaches other hosts, since a provider over TCP is bound to
// one interface, and cannot try others for each peer.
func (o *opener) joinHosts(ctx context.Context) error {
	if o.candidate != nil {
		if err := o.tryCandidate(ctx); err != nil {
			return err
		}
	}
	changed, err := o.findRoute(ctx)
	if err != nil || !changed && o.networkEndpoint() != nil {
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
		monitor.NoteLost(rank) // It may have failed first.
		return false, fmt.Errorf("rank %d: %w", rank, err)
	}
	return changed, nil
}
