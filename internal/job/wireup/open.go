package wireup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/internal/link/nic"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/internal/sys/affinity"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
	"github.com/weft-hpc/weft/portals"
	"github.com/weft-hpc/weft/shm"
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
	Link      *mux.Link // is what the transport matches over. It is nil if the provider matches.
	JobID     string    // is the same on all ranks, and on no rank of another job.
	Name      string    // of each link, joined by "+"
	Device    string    // is what the network link runs on, if there is one.
	// Host returns a number that ranks share if they are on one host and in one network
	// namespace. It gives the same answers on every rank, and never blocks.
	Host    func(rank int) int
	Waiting progress.Mode
}

// opener holds one rank's state while it turns a request into a transport.
type opener struct {
	Request
	choice    choice // of the transport
	between   choice // of the network link
	info      peerInfo
	jobID     string
	neighbors []int // the ranks that the launcher puts on this host
	isLocal   func(rank int) bool
	host      func(rank int) int

	local, network mtl.Link // network serves every peer that local does not
	tagged         matching.Transport

	hardware  hardware
	placement nic.Placement
	openLink  func(choice, mtl.Config, *mesh.Listener) (mtl.Link, error)
	automatic bool     // the job spans hosts, and nobody has named the link between them
	candidate mtl.Link // the RDMA link that awaits its trial, or nil

	listener *mesh.Listener // on the interfaces that lead out of this namespace, or nil
	bindErr  error          // why a job on one host has no listener
	mailbox  *mailbox       // nil unless a neighbor may be in another namespace
}

// Open is collective: it returns once every rank has published its addresses.
func Open(ctx context.Context, r Request) (Opened, error) { return newOpener(r).open(ctx) }

func newOpener(r Request) *opener {
	here := r.Boot.Host(r.Boot.Rank())
	o := &opener{
		Request: r, info: newPeerInfo(), neighbors: r.Boot.Neighbors(), host: r.Boot.Host,
		isLocal: func(rank int) bool { return r.Boot.Host(rank) == here }, hardware: hardware{os.DirFS("/sys")},
	}
	o.openLink = o.openRealLink
	o.placement = nic.Placement{Sysfs: o.hardware.sysfs, LocalRank: slices.Index(o.neighbors, r.Boot.Rank())}
	o.placement.CPUs, _ = affinity.Get(0) // After a failure no card is nearer than another.
	return o
}

func (o *opener) open(ctx context.Context) (Opened, error) {
	defer o.release()
	err := o.openLinks()
	if err == nil {
		err = o.join(ctx)
	}
	opened := o.assemble()
	if err != nil {
		return Opened{}, errors.Join(err, opened.Transport.Close())
	}
	return opened, nil
}

func (o *opener) spansHosts() bool { return len(o.neighbors) < o.Boot.Size() }

// openLinks opens the links that the launcher's hosts call for.
func (o *opener) openLinks() (err error) {
	o.choice, o.between, err = choose(o.Settings)
	if o.Link == nil && err == nil && o.choice.kind == auto {
		o.Link = o.AutoLink
	}
	switch kind := o.choice.kind; {
	case o.Link != nil:
		return o.openGivenLink()
	case err != nil:
		return err
	case kind == sharedMemory && o.spansHosts():
		return errs.Invalid("transport shm reaches only this host, which has %d of the job's %d ranks: use auto", len(o.neighbors), o.Boot.Size())
	case kind == sharedMemory, kind == auto && (len(o.neighbors) > 1 || o.Boot.Size() == 1):
		if err := o.openShm(); err != nil {
			return err
		}
	}
	if o.spansHosts() {
		if err := o.prepareForHosts(); err != nil {
			return err
		}
	}
	if o.candidate == nil && (o.spansHosts() || o.local == nil) {
		if err := o.openNetwork(o.config(o.networkAddress)); err != nil {
			return err
		}
	}
	return o.prepareForNamespaces()
}

func (o *opener) prepareForHosts() (err error) {
	if o.listener, err = o.listen(o.config(o.networkAddress)); err != nil || o.between.kind != auto {
		return err
	}
	return o.openCandidate()
}

func (o *opener) openGivenLink() error {
	link, err := o.Link(o.config(o.networkAddress))
	if err != nil {
		return err
	}
	if o.network = link; link == nil {
		return errs.Invalid("the function given to WithLink returned no link and no error")
	}
	return nil
}

func (o *opener) openShm() (err error) {
	if !o.SharedProcess {
		shm.TrustLauncher(boot.LauncherPID())
	}
	o.local, err = shm.Open(o.config(o.localAddress))
	return mesh.ExplainFileLimit(err)
}

// prepareForNamespaces makes what this rank must publish in case its neighbors are in other
// namespaces. In a job on one host, that includes an address on which nothing listens yet.
func (o *opener) prepareForNamespaces() (err error) {
	if o.SharedProcess || len(o.neighbors) == 1 {
		return nil
	}
	if o.mailbox, err = openMailbox(); err != nil {
		return err
	}
	o.info.mailbox = string(o.mailbox.id[:])
	if !o.spansHosts() && o.choice.kind != sharedMemory {
		if o.listener, o.bindErr = o.bind(o.splitConfig()); o.bindErr == nil {
			o.info.reserved = string(o.listener.Address())
		}
	}
	return nil
}

// join exchanges addresses with the other ranks, and suits the links to what that shows.
func (o *opener) join(ctx context.Context) error {
	wait := o.Settings.InitTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("not all called Init within %v (WEFT_INIT_TIMEOUT): %w", wait, context.DeadlineExceeded))
	defer cancel()
	o.describe()
	if err := o.exchange(ctx); err != nil {
		return err
	}
	split, err := o.findNamespaces(ctx)
	if err != nil {
		return err
	}
	if err := o.compare(); err != nil {
		return err
	}
	switch {
	case split && !o.spansHosts():
		if err := o.joinNamespaces(ctx); err != nil {
			return fmt.Errorf("this host's ranks are in several network namespaces: %w", err)
		}
	case o.spansHosts() && o.listener != nil:
		return o.joinHosts(ctx)
	}
	return nil
}

// release frees what only start-up needs. A link that uses the listener holds it too.
func (o *opener) release() {
	if o.listener != nil {
		o.listener.Release()
	}
	if o.candidate != nil {
		o.candidate.Close()
	}
	if o.mailbox != nil {
		o.mailbox.conn.Close()
	}
}

func (o *opener) config(lookup func(mtl.Peer) ([]byte, error)) mtl.Config {
	return mtl.Config{
		Self: mtl.Peer(o.Boot.Rank()), Size: o.Boot.Size(), Neighbors: len(o.neighbors),
		Lookup: lookup, Timeout: o.Settings.PeerTimeout, Log: o.Log,
	}
}

// assemble puts the links that did open under one matcher.
func (o *opener) assemble() Opened {
	opened := Opened{Transport: o.tagged, Host: o.host, JobID: o.jobID}
	if o.tagged == nil {
		opened.Link = mux.New(mux.Config{
			Self: mtl.Peer(o.Boot.Rank()), Local: o.local, Network: o.network,
			IsLocal: func(p mtl.Peer) bool { return o.isLocal(int(p)) },
		})
		opened.Transport = portals.New(opened.Link, o.bound())
	}
	if opened.Name = opened.Transport.Name(); o.local != nil && o.network != nil {
		opened.Name += "+" + o.network.Name()
	}
	if named, ok := o.networkEndpoint().(interface{ Device() string }); ok {
		opened.Device = named.Device()
	}
	switch {
	case o.SharedProcess && o.Link != nil:
		opened.Waiting = progress.SharedProcessFastWake
	case o.SharedProcess:
		opened.Waiting = progress.SharedProcessSlowWake
	}
	return opened
}

// bound is what a peer that keeps the rules can leave unmatched.
func (o *opener) bound() (b portals.Bound) {
	b.Messages, b.Bytes = pml.Allowance(o.Settings)
	return b
}
