// Package pml is the point-to-point messaging layer. It is not offered to programs, and may
// change in any release.
//
// It holds MPI's point-to-point rules, written once for every transport: send modes, the
// eager and rendezvous protocols, probes, requests and the collective close. An [Engine] is
// one rank. The lock of its [progress.Driver] guards all of its state. Its invariants are these:
//
//   - A pending send, receive or probe has an id in the engine's slots. A complete one has none,
//     so the engine keeps no request alive that the program has dropped.
//   - Envelopes to a peer leave in the order in which their sends began. Credit decides how
//     a message travels, and never holds back its envelope.
//   - An id, length or offset from a peer is checked before it is used. A bad one drops that peer.
package pml

import (
	"log/slog"
	"time"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
)

// Config is what an engine needs besides its transport.
type Config struct {
	Rank, Size int
	Settings   settings.Settings
	Progress   progress.Config
	Log        *slog.Logger
	// PeerError makes the error for a lost rank of the world. It is called under the
	// engine's lock, before the program hears of the loss, and must not block.
	PeerError func(rank int, why error) error
	// Number, if it is not nil, returns what the launcher calls a world rank or a foreign peer, or [hang.Elsewhere].
	Number func(rank int) int
	// Activity says whether any goroutine of the program could go on without a message
	// arriving. It is called seldom, and without the engine's lock.
	Activity func() hang.Activity
	// Aborted, if it is not nil, is called on a goroutine of its own when the news of another
	// rank's [Engine.Abort] has come.
	Aborted func(rank, status int)
	// Profile, if it is not nil, records the program's calls until the engine ends. It needs Host,
	// which returns a number that the world ranks of one host share.
	Profile *profile.Recorder
	Host    func(rank int) int
}

// Engine is one rank's end of all its messages.
type Engine struct {
	driver    progress.Driver
	transport matching.Transport
	cfg       Config
	world     *Comm
	peers     paged.Table[peer] // by rank in the world
	backlog   list.List[peer]   // peers with something that waits for room
	losses    []*peer           // in the order in which they were lost
	anyGone   bool              // Some peer is lost, has parted, or has left some collectives.

	foreignPeers int // This counts all that have joined.

	slots      slots
	spareOps   spareOps
	extensions pool.Records[extension]
	assemblies pool.Records[assembly]
	bytes      pool.Bytes
	buffered   int64 // bytes of the Bsend pool in use

	waits      list.List[wait] // calls that are blocked
	spareWaits pool.Records[wait]
	claims     list.List[op]   // messages that a matched probe has taken, and no call has received
	tasks      list.List[Task] // those that are pending
	deferrals  list.List[Deferral]
	unreported unreportedErrors
	sleepers   []*op // the probes of calls that sleep on a flag

	taskSleepers int // calls that sleep until a task ends

	profile     *profile.Recorder
	taskWaiters map[uint32]*profile.Call // the recorded calls that wait for tasks, by context id
	clock       clockState

	waitPredictor waitPredictor
	watch         lossWatch
	oneSidedState
	abandonState
	survivalState
	closeState
	counters
	contexts contextTable
}

// New starts an engine, which from now on owns the transport.
func New(t matching.Transport, cfg Config) *Engine {
	e := &Engine{cfg: cfg, transport: t, profile: cfg.Profile}
	if cfg.Settings.Trace {
		e.transport = tracedTransport{t, tracer{cfg.Log, &e.contexts}}
	}
	e.world = newComm(e, 0, &group{size: cfg.Size, rank: cfg.Rank})
	e.contexts.labels = map[uint32]*contextLabel{}
	e.contexts.enter(e.world)
	e.driver.Init(e.transport, (*upcalls)(e), cfg.Progress)
	e.transport.Start((*upcalls)(e))
	if cfg.Settings.KeepGoing {
		e.watchAtOnce()
	}
	go e.driver.Run()
	return e
}

// World returns the communicator of all ranks.
func (e *Engine) World() *Comm { return e.world }

// Register prepares long-lived memory outside the heap for transfers.
func (e *Engine) Register(b []byte) error {
	e.driver.Enter()
	defer e.driver.Leave()
	if e.closing {
		return errClosed
	}
	if r, ok := untraced(e.transport).(mtl.Registrar); ok {
		return r.Register(b)
	}
	return nil
}

// upcalls is the engine as the layers below see it: a [matching.Handler] and a [progress.Client].
type upcalls Engine

func (u *upcalls) Packet(from mtl.Peer, p []byte) { (*Engine)(u).peer(int(from)).onControl(p) }
func (u *upcalls) Lost(from mtl.Peer, why error)  { (*Engine)(u).peer(int(from)).onLost(why) }
func (u *upcalls) Missed(id mtl.ID)               { (*Engine)(u).onMissed(id) }
func (u *upcalls) Wake()                          { u.driver.Wake() }
func (u *upcalls) Retry() int                     { return (*Engine)(u).drainBacklog() }

func (u *upcalls) Done(id mtl.ID, err error) {
	if isTransferID(id) {
		u.oneSided.Done(id, err)
	} else {
		(*Engine)(u).onReadDone(id, err)
	}
}

func (u *upcalls) Review(now time.Time) (again bool) {
	e := (*Engine)(u)
	e.slots.shrinkAfterBurst()
	e.endAbandonedWaits(now)
	if e.closed { // That may have happened while the lock was released.
		return false
	}
	e.discardUnwanted()
	again = e.oneSided != nil && e.oneSided.Review(now)
	again = e.dropUnconfirmed(now) || again
	return e.watchIfDue(now) || again
}
