//go:build cgo

package fabric

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
	"github.com/weft-hpc/weft/mtl"
)

const maxRecvBuffers = 128

// endpoint is the [mtl.Endpoint] inside both the link and the tagged transport.
type endpoint struct {
	self     mtl.Peer
	log      *slog.Logger
	provider provider
	dev      device
	name     []byte // the provider's address for this rank
	mesh     *mesh.Mesh
	sink     mtl.Sink
	notifier *mesh.Notifier // nil if the provider has no descriptor to sleep on
	broken   error          // why the provider failed as a whole, or nil
	stopped  bool           // it was closed early, to end the transfers with a lost peer
	closing  bool

	spuriousWakeups int // since the last completion

	ports      map[mtl.Peer]*port
	stalled    []*port // those with something that the provider refused
	freeFrames []*frame
	memory     memory
}

// open opens an endpoint on the provider that o chooses. adjust, if not nil, may add to
// what the provider requires, or lower its limits.
func open(cfg mtl.Config, o Options, tagged bool, adjust func(*ofi.Info)) (*endpoint, error) {
	listener, err := mesh.Listen(o.Listener, cfg, o.Interface)
	if err != nil {
		return nil, err
	}
	defer listener.Release()
	all, err := providers(cfg.Size, o.Namespace, tagged)
	if err != nil {
		return nil, err
	}
	e := &endpoint{self: cfg.Self, log: cmp.Or(cfg.Log, slog.Default()), ports: make(map[mtl.Peer]*port)}
	if e.provider, err = pick(all, o.Provider, tagged, cfg.Neighbors >= cfg.Size); err != nil {
		return nil, err
	}
	if err := e.openDevice(listener.Primary(), o, adjust); err != nil {
		return nil, e.explain(err)
	}
	if err := e.postRecvBuffers(); err != nil {
		return nil, errors.Join(e.explain(err), e.dev.close())
	}
	e.mesh = mesh.New(listener, e.limits(), e.newPort)
	return e, nil
}

func (e *endpoint) explain(err error) error {
	return fmt.Errorf("libfabric %s, provider %s: %w", version(), e.provider.Provider, mesh.ExplainFileLimit(err))
}

func (e *endpoint) openDevice(at mesh.Interface, o Options, adjust func(*ofi.Info)) error {
	info, free, err := e.provider.discover(at, o)
	if err != nil {
		return err
	}
	defer free()
	if e.provider.name() == "cxi" { // With no cache, it would map and unmap a buffer for every frame.
		info.UseCXIDescriptors()
	}
	if adjust != nil {
		adjust(&info)
	}
	size := min(e.provider.frameSize(), info.MaxMessage)
	if size < 256+mesh.Overhead {
		return fmt.Errorf("its messages of at most %d bytes are too short", size)
	}
	ep, err := ofi.Open(info)
	if err != nil {
		if e.provider.overTCP() || e.provider.oneHost() {
			return err
		}
		return fmt.Errorf("device %s: %w", info.Domain, nic.ExplainLockedMemory(err))
	}
	e.dev = device{Endpoint: ep, info: info, bufferSize: int(size)}
	if e.name, err = ep.Name(); err != nil {
		return errors.Join(err, ep.Close())
	}
	if e.provider.oneHost() {
		e.dev.share()
	}
	return nil
}

func (e *endpoint) limits() mtl.Limits {
	// On a card a read may register memory at both ends, so frames serve well past the eager limit.
	l := mtl.Limits{Packet: e.dev.bufferSize - mesh.Overhead, Eager: 16 << 10, Read: 256 << 10}
	if e.provider.overTCP() {
		// A rendezvous takes three more passes through the kernel, which cost as much as a long copy.
		l.Eager = 128 << 10
		if e.provider.overRxm() { // its frames are short, and each takes such a pass too
			l.Eager = 48 << 10
		}
		l.Read = l.Eager
	}
	if !e.provider.RMA {
		l.Read = math.MaxInt
	}
	return l
}

// recvBuffer is an untagged receive that is kept posted for any peer's next frame.
type recvBuffer struct {
	buffer
	e *endpoint
}

func (e *endpoint) postRecvBuffers() error {
	for range max(1, min(maxRecvBuffers, e.dev.info.Receives/2)) {
		b := &recvBuffer{e: e}
		var err error
		if b.buffer, err = e.dev.newBuffer(b); err != nil {
			return err
		}
		if ok, err := e.dev.Recv(b.bytes, b.region, b.op); err != nil {
			return err
		} else if !ok {
			e.dev.Repost(b.op)
		}
	}
	return nil
}

// A receive that fails does not name its sender. That may be another program whose message is too
// long, or a peer that died in mid-frame, which its control connection reports, or a
// connection that was reset, which a delivery check finds.
func (b *recvBuffer) complete(c ofi.Completion) {
	if c.Code == 0 && c.Len <= len(b.bytes) && !b.e.closing {
		b.e.mesh.Receive(b.bytes[:c.Len])
	}
	b.e.dev.Repost(b.op)
}

func (e *endpoint) start(sink mtl.Sink) {
	e.sink = sink
	if fd, ok := e.dev.WaitFD(); ok {
		e.notifier, _ = mesh.NewNotifier(sink.Wake, fd) // without one, Arm asks for naps
	}
	e.startCache(sink.Wake)
	e.mesh.Start(sink)
}

// Address implements [mtl.Endpoint].
func (e *endpoint) Address() []byte { return e.mesh.Address() }

// Device returns the name that the provider gives its card or network interface.
func (e *endpoint) Device() string { return e.dev.info.Domain }

// Flush implements [mtl.Endpoint].
func (e *endpoint) Flush() { e.mesh.Flush() }

// Poll implements [mtl.Endpoint].
func (e *endpoint) Poll() int {
	if e.memory.cache != nil {
		e.memory.cache.Poll()
	}
	return e.pollDevice() + e.mesh.Poll()
}

func (e *endpoint) pollDevice() int {
	if e.broken != nil {
		return 0
	}
	moved, err := e.dev.poll()
	if err != nil {
		e.failAll(err)
	}
	if moved > 0 {
		e.spuriousWakeups = 0
	}
	if len(e.stalled) > 0 {
		e.stalled = slices.DeleteFunc(e.stalled, func(p *port) bool {
			moved += p.retry()
			return !p.stalled
		})
	}
	return moved
}

// failAll loses every peer, now and to come. The provider is not polled again.
func (e *endpoint) failAll(why error) {
	e.broken = e.explain(why)
	for _, p := range e.ports {
		p.fail(why)
	}
	if e.sink != nil {
		e.sink.Wake()
	}
}

// Close implements [mtl.Endpoint].
func (e *endpoint) Close() error {
	if e.closing {
		return nil
	}
	e.closing = true
	if e.notifier != nil {
		e.notifier.Close()
	}
	e.mesh.Close(func() (sending bool) {
		e.pollDevice()
		for _, p := range e.ports {
			sending = sending || p.conn.Open() && p.Sending()
		}
		return sending
	})
	if err := e.dev.close(); err != nil {
		e.memory.leak()
		return e.explain(err)
	}
	e.memory.unpinAll()
	return nil
}
