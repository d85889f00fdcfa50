//go:build cgo

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// A read may register memory at both ends, which costs tens of microseconds, so
// packets serve well past the eager limit.
var limits = mtl.Limits{Packet: frameSize - mesh.Overhead, Eager: 32 << 10, Read: 256 << 10}

type link struct {
	device   *device
	mesh     *mesh.Mesh
	pool     pool
	registry registry
	prober   *prober
	sink     mtl.Sink
	log      *slog.Logger
	warned   bool
	broken   error // why the device serves no peer any more

	ackTimeout time.Duration // as in [Options]

	conns      map[mtl.Peer]*conn
	pairs      map[uint32]*queuePair // by queue pair number
	stalled    []*queuePair          // those with transfers that wait for room
	stopped    []ibv.QP              // of lost peers
	slotsTaken int                   // in all send queues together

	published  keyring
	flushByte  []byte // what the reads that end writes fill
	flushLease *lease // of flushByte; nil until the first write

	batch   [ibv.Batch]ibv.Completion
	taken   []ibv.Completion // taken by Arm, for the next Poll
	reposts []ibv.Work       // receives to post again

	// The notifiers' and timers' goroutines use only started, eventsDue, and the sink once started.
	completions, events *mesh.Notifier
	started, eventsDue  atomic.Bool
}

// Open opens one rank's link. An error says what devices there are and why none serves.
func Open(cfg mtl.Config, o Options) (mtl.Link, error) {
	l := &link{
		log:   cmp.Or(cfg.Log, slog.Default()),
		conns: make(map[mtl.Peer]*conn),
		pairs: make(map[uint32]*queuePair),

		ackTimeout: o.AckTimeout,
	}
	if err := l.open(cfg, o); err != nil {
		return nil, fmt.Errorf("verbs: %w", errors.Join(err, l.Close()))
	}
	return l, nil
}

func (l *link) open(cfg mtl.Config, o Options) error {
	listener, err := mesh.Listen(o.Listener, cfg, o.Interface)
	if err != nil {
		return err
	}
	defer listener.Release()
	if l.device, err = openDevice(o, addressesOf(o.Interface), cfg.Size); err != nil {
		return err
	}
	l.registry.open(l.device.domain, l.wake)
	l.prober = newProber(l.wake)
	l.pool.newSlab = func() (slab, error) { return newSlab(l.device.domain, slabFrames) }
	if err := l.pool.grow(time.Now()); err != nil {
		return l.device.explain(err)
	}
	for i := range l.device.depth {
		l.receiveInto(i)
	}
	if l.broken != nil {
		return l.broken
	}
	if l.completions, err = mesh.NewNotifier(l.wake, l.device.channel.FD); err != nil {
		return err
	}
	if l.events, err = mesh.NewNotifier(l.noteEvents, l.device.context.EventFD()); err != nil {
		return err
	}
	l.eventsDue.Store(true) // so that the first Poll arms that notifier
	l.mesh = mesh.New(listener, limits, l.newPair)
	return nil
}

func (l *link) Name() string    { return "verbs" }
func (l *link) Address() []byte { return l.mesh.Address() }
func (l *link) Flush()          { l.mesh.Flush() }

// Device names the port and its address.
func (l *link) Device() string {
	return fmt.Sprintf("%v, %s", l.device.portInfo, describeGID(l.device.gid))
}

func (l *link) Start(sink mtl.Sink) {
	l.sink = sink
	l.started.Store(true)
	l.mesh.Start(revokingSink{sink, l})
}

// revokingSink ends a peer's exposures before it reports the loss.
type revokingSink struct {
	mtl.Sink
	link *link
}

func (s revokingSink) Lost(peer mtl.Peer, why error) {
	if c := s.link.conns[peer]; c != nil {
		c.exposed.endAll()
	}
	s.Sink.Lost(peer, why)
}

func (l *link) Connect(to mtl.Peer) mtl.Conn {
	c := &conn{Conn: l.mesh.Connect(to), link: l}
	l.conns[to] = c
	return c
}

// hasFrame reports whether a send buffer is free, adding some if it may.
func (l *link) hasFrame() bool {
	if len(l.pool.free) == 0 {
		if err := l.pool.grow(time.Now()); err != nil {
			_ = l.cannotRegister(err) // the buffers in use will come back
		}
	}
	return len(l.pool.free) > 0
}

// Close also undoes an open that failed halfway.
func (l *link) Close() error {
	l.started.Store(false)
	if l.mesh != nil {
		l.mesh.Close(l.discard)
	}
	for _, notifier := range []*mesh.Notifier{l.completions, l.events} {
		if notifier != nil {
			notifier.Close()
		}
	}
	if l.device == nil {
		return nil
	}
	l.prober.timer.Stop()
	var errs []error
	for _, qp := range l.stopped {
		errs = append(errs, qp.Close())
	}
	for _, c := range l.conns {
		c.exposed.endAll()
	}
	l.published.endAll()
	if l.flushLease != nil {
		l.flushLease.end()
	}
	errs = append(errs, l.registry.close(), l.pool.close(), l.device.close())
	l.mesh, l.completions, l.events, l.device = nil, nil, nil, nil
	return errors.Join(errs...)
}
