package wireup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
	"github.com/weft-hpc/weft/portals"
	"github.com/weft-hpc/weft/shm"
	"github.com/weft-hpc/weft/verbs"
)

// Request is what a rank asks for.
type Request struct {
	Boot     boot.Client
	Settings settings.Settings
	Link     func(mtl.Config) (mtl.Link, error) // if not nil, in place of Settings.Transport
	AutoLink func(mtl.Config) (mtl.Link, error) // if not nil, what the transport "auto" stands for
	Log      *slog.Logger
	// SharedProcess says that all ranks of the job are goroutines of this process.
	SharedProcess bool
}

// Opened is a transport that every rank has, not yet started.
type Opened struct {
	Transport matching.Transport
	Name      string // of each link, joined by "+"
	Waiting   progress.Mode
}

// opener is one rank's way from a request to a transport.
type opener struct {
	Request
	neighbors int
	near, far mtl.Link // far serves every peer that near does not
	tagged    matching.Transport
	mine      card
}

// Open is collective: it returns once every rank has published its addresses.
func Open(ctx context.Context, r Request) (Opened, error) {
	o := &opener{Request: r, neighbors: len(r.Boot.Neighbors())}
	err := o.openLinks()
	opened := o.assemble()
	if err == nil {
		err = o.agree(ctx)
	}
	if err != nil {
		return Opened{}, errors.Join(err, opened.Transport.Close())
	}
	return opened, nil
}

func (o *opener) openLinks() error {
	c, err := parse(o.Settings.Transport)
	if o.Link == nil && err == nil && c.kind == auto {
		o.Link = o.AutoLink
	}
	switch {
	case o.Link != nil:
		if o.far, err = o.Link(o.config(o.lookUpFar)); o.far == nil && err == nil {
			err = errs.Invalid("the function given to WithLink returned no link and no error")
		}
	case err != nil:
	case c.kind == auto:
		err = o.openBest()
	case c.kind == sharedMemory && o.neighbors < o.Boot.Size():
		err = errs.Invalid("transport shm reaches only this host, which has %d of the job's %d ranks: use auto", o.neighbors, o.Boot.Size())
	case c.kind == sharedMemory:
		err = o.openShm()
	case c.kind == fabricLink:
		o.far, err = fabric.Open(o.config(o.lookUpFar), o.fabricOptions(c.detail))
	case c.kind == fabricTagged:
		o.tagged, err = fabric.OpenTagged(o.config(o.lookUpFar), o.fabricOptions(c.detail))
	default:
		o.far, err = verbs.Open(o.config(o.lookUpFar), o.verbsOptions(c.detail))
	}
	if err != nil {
		o.far, o.tagged = nil, nil
	}
	return err
}

func (o *opener) openBest() (err error) {
	if o.neighbors > 1 || o.Boot.Size() == 1 {
		err = o.openShm()
	}
	if err == nil && o.neighbors < o.Boot.Size() {
		o.far, err = o.openNetwork()
	}
	return err
}

// openNetwork prefers verbs, which has the fewest layers, and leaves all other
// hardware, and TCP, to libfabric.
func (o *opener) openNetwork() (mtl.Link, error) {
	link, verbsErr := verbs.Open(o.config(o.lookUpFar), o.verbsOptions(""))
	if verbsErr == nil {
		return link, nil
	}
	link, err := fabric.Open(o.config(o.lookUpFar), o.fabricOptions(""))
	if err != nil {
		return nil, fmt.Errorf("the job spans hosts, and no network link can be had:\n%w", errors.Join(verbsErr, err))
	}
	if devices, _ := verbs.Devices(); len(devices) > 0 && o.Boot.Rank() == 0 {
		o.Log.Warn("weft: there is an RDMA device that verbs cannot use", "using", link.Name(), "why", verbsErr)
	}
	return link, nil
}

func (o *opener) openShm() (err error) {
	if !o.SharedProcess {
		shm.TrustLauncher()
	}
	o.near, err = shm.Open(o.config(o.lookUpNear))
	return err
}

func (o *opener) config(lookup func(mtl.Peer) ([]byte, error)) mtl.Config {
	return mtl.Config{
		Self: mtl.Peer(o.Boot.Rank()), Size: o.Boot.Size(), Neighbors: o.neighbors,
		Lookup: lookup, Timeout: o.Settings.PeerTimeout, Log: o.Log,
	}
}

func (o *opener) fabricOptions(provider string) fabric.Options {
	return fabric.Options{Provider: provider, Interface: o.Settings.Interface, Namespace: boot.Namespace()}
}

func (o *opener) verbsOptions(device string) verbs.Options {
	s := o.Settings
	return verbs.Options{Device: device, Interface: s.Interface, Port: int(max(s.VerbsPort, 0)), GID: int(s.VerbsGID)}
}

// assemble puts the links that did open under one matcher.
func (o *opener) assemble() Opened {
	opened := Opened{Transport: o.tagged}
	if o.tagged == nil {
		here := o.Boot.Host(o.Boot.Rank())
		link := mux.New(mux.Config{
			Self: mtl.Peer(o.Boot.Rank()), Local: o.near, Network: o.far,
			IsLocal: func(p mtl.Peer) bool { return o.Boot.Host(int(p)) == here },
		})
		var bound portals.Bound
		bound.Messages, bound.Bytes = pml.Allowance(o.Settings)
		opened.Transport = portals.New(link, bound)
	}
	if opened.Name = opened.Transport.Name(); o.near != nil && o.far != nil {
		opened.Name += "+" + o.far.Name()
	}
	switch {
	case o.SharedProcess && o.Link != nil:
		opened.Waiting = progress.Park
	case o.SharedProcess:
		opened.Waiting = progress.SpinShort
	}
	return opened
}
