// Package pml holds MPI's point-to-point rules, written once for every transport:
// send modes, the eager and rendezvous protocols, probes, requests, progress and
// the collective close.
//
// An [Engine] is one rank. It has one lock, which guards all of its state and
// every call on its transport, and one background goroutine. Its invariants:
//
//   - A pending operation has an id in the engine's slots; a complete one has
//     none, so the engine keeps no dropped request alive.
//   - Envelopes to a peer leave in the order their sends began. Credit decides
//     how a message travels, never whether its envelope does.
//   - While a goroutine waits, one waiter polls, or one has been woken to do so,
//     or the transport is armed and the background goroutine answers it.
//   - An id, length or offset from a peer is checked before it is used. A bad
//     one drops that peer.
package pml

import (
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Config is what an engine needs besides its transport.
type Config struct {
	Rank, Size int
	Settings   settings.Settings
	Log        *slog.Logger
	// PeerError makes the error for a lost rank of the world.
	PeerError func(rank int, why error) error
	Waiting   Waiting
	// Manual leaves all progress to the caller's own calls, until Close.
	Manual bool
}

// Engine is one rank's end of all its messages.
type Engine struct {
	mu      sync.Mutex
	lockers atomic.Int32 // goroutines waiting for mu, which the poller must let in

	cfg       Config
	transport matching.Transport
	world     *Comm
	peers     paged.Table[peer]
	backlog   list.List[peer] // peers with something waiting for room
	losses    []*peer         // in the order lost
	held      bool            // a packet awaits Flush

	slots      slots
	spareOp    *op // the first of a chain
	spareRoom  int // for more in that chain
	assemblies pool.Records[assembly]
	transfers  pool.Records[transfer]
	bytes      pool.Bytes
	buffered   int64 // bytes of the Bsend pool in use
	unwaited   unwaited
	claims     list.List[op] // matched by a probe and not yet received

	waiting
	progress
	stalls
	closure
	counters
}

// New starts an engine, which from now on owns the transport.
func New(t matching.Transport, cfg Config) *Engine {
	e := &Engine{cfg: cfg, transport: t, spareRoom: maxSpareOps}
	if cfg.Settings.Trace {
		e.transport = trace(t, cfg.Log)
	}
	e.world = newComm(e, 0, &group{size: cfg.Size, rank: cfg.Rank})
	e.pacer.waiting = cfg.Waiting
	e.procs.init(cfg.Waiting, runtime.NumCPU())
	e.prepareBackground()
	e.transport.Start((*upcalls)(e))
	go e.background()
	return e
}

// World returns the communicator of all ranks.
func (e *Engine) World() *Comm { return e.world }

// Register prepares long-lived memory outside the heap for transfers.
func (e *Engine) Register(b []byte) error {
	e.enter()
	defer e.leave()
	if e.closing {
		return errClosed
	}
	if r, ok := untraced(e.transport).(mtl.Registrar); ok {
		return r.Register(b)
	}
	return nil
}

// lock queues for the lock, and has the poller step aside.
func (e *Engine) lock() {
	e.lockers.Add(1)
	e.mu.Lock()
	e.lockers.Add(-1)
}

// enter and leave bracket every call that may touch the transport.
func (e *Engine) enter() {
	if at := e.tryEnter(); at != inside {
		e.enterFrom(at)
	}
}

// entry is how far tryEnter came.
type entry uint8

const (
	outside entry = iota
	locked
	inside
)

// tryEnter is the part of enter that is small enough to inline. The calls for short
// messages spell enter out, which keeps their arguments in registers.
func (e *Engine) tryEnter() entry {
	if !e.mu.TryLock() {
		return outside
	}
	if e.resting {
		return locked
	}
	e.stirred = true
	return inside
}

func (e *Engine) enterFrom(at entry) {
	if at == outside {
		e.lock()
	}
	if e.stirred = true; e.resting {
		e.resume()
	}
}

func (e *Engine) leave() {
	if !e.parked.Empty() || e.selectors > 0 {
		e.handOver()
	}
	e.mu.Unlock()
}

// poll makes progress once, and returns zero if nothing moved.
func (e *Engine) poll() int {
	if e.closed {
		return 0
	}
	events := e.transport.Poll()
	if !e.backlog.Empty() {
		events += e.drainBacklog()
	}
	if events > 0 {
		e.moves++
		e.nudgeCloser()
	}
	return events
}

func (e *Engine) flush() {
	if e.held {
		e.held = false
		e.transport.Flush()
	}
}

// upcalls is the engine as its transport sees it.
type upcalls Engine

func (u *upcalls) Packet(from mtl.Peer, p []byte) { (*Engine)(u).peer(int(from)).onControl(p) }
func (u *upcalls) Done(id mtl.ID, err error)      { (*Engine)(u).onRead(id, err) }
func (u *upcalls) Lost(from mtl.Peer, why error)  { (*Engine)(u).peer(int(from)).onLost(why) }
func (u *upcalls) Missed(id mtl.ID)               { (*Engine)(u).onMissed(id) }
func (u *upcalls) Wake()                          { u.ring() }
