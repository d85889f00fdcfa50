// Package progress decides who polls a rank's transport, and when a goroutine that waits
// spins, yields or sleeps. It knows nothing of messages.
//
// A [Driver] holds the rank's one lock, which guards the driver, its client and every call
// on the transport. All methods need that lock, unless they say otherwise.
//
// Of the goroutines that wait, one polls and completes the operations of the others, which
// are parked. While any goroutine waits, one of three things holds: a waiter polls, a waiter
// has been woken to do so, or the transport is armed and the background goroutine polls when the transport calls Wake.
package progress

import (
	"time"

	"github.com/weft-hpc/weft/internal/job/procs"
	"github.com/weft-hpc/weft/mtl"
)

// Transport is the part of an [mtl.Endpoint] that makes progress.
type Transport interface {
	Poll() int
	Flush()
	Arm() mtl.Rest
}

// Client is the layer whose operations the driver moves. It is called with the lock held.
type Client interface {
	// Retry sends what found no room earlier, and returns the number of packets that left.
	// It follows each poll of the transport while [Driver.SetBacklogged] is on.
	Retry() int
	// Review looks for waits that would otherwise never end. It is called a few times a
	// second while goroutines are parked, and reports whether it needs another call
	// even if none is.
	Review(now time.Time) (again bool)
}

// Mode says what else runs in the rank's process, which decides how a waiter spends the
// time before it sleeps.
type Mode uint8

// Where ranks share a process, a waiter that kept its thread would keep the sender from running.
const (
	OwnProcess            Mode = iota // The rank has its process to itself.
	SharedProcessSlowWake             // It shares a process, but its link is slow to wake it.
	SharedProcessFastWake             // It shares a process, and wakes as quickly as any goroutine.
)

// Config says how a rank waits.
type Config struct {
	Mode Mode
	// Manual leaves all progress to the program's own calls, until [Driver.StartBackgroundProgress].
	Manual bool
	// Share is the rank's share of its host's CPUs.
	Share procs.Share
	// Procs adjusts GOMAXPROCS. If it is nil, GOMAXPROCS is left alone.
	Procs *procs.Policy
}

// Driver makes progress for one rank.
type Driver struct {
	lock       lock
	transport  Transport
	client     Client
	cfg        Config
	held       bool   // a packet awaits Flush
	backlogged bool   // the client has something to send again
	stopped    bool   // the transport is closed
	eventCount uint64 // events that polls have found
	pieces     uint64 // packets of long messages, sent or received

	waiters
	pacer pacer
	background
}

// Init prepares a driver, which from then on may be woken. It needs no lock.
func (d *Driver) Init(t Transport, c Client, cfg Config) {
	d.transport, d.client, d.cfg = t, c, cfg
	d.lock.init()
	d.pacer = newPacer(&machine{procs: cfg.Procs}, cfg.Mode, cfg.Share)
	d.initBackground()
}

// Lock takes the lock, and does not count as a call of the program. A waiter that is polling steps aside.
func (d *Driver) Lock() { d.lock.lock() }

// Unlock undoes Lock. It leaves the fast paths of Enter and Leave open only if they would have
// nothing to do: the program is known to be active already, and nobody needs a poller.
func (d *Driver) Unlock() { d.lock.unlock(d.activity != programActive || d.needPoller > 0) }

// Enter takes the lock for a call of the program, which may leave work for a later poll. It
// tells the background goroutine that the program is active, and disarms the transport.
func (d *Driver) Enter() {
	if !d.lock.state.CompareAndSwap(0, locked) {
		d.enterSlowly()
	}
}

func (d *Driver) enterSlowly() {
	d.Lock()
	d.noteCall()
}

// Leave undoes Enter, and sees that goroutines which still wait have a poller.
func (d *Driver) Leave() {
	if !d.lock.state.CompareAndSwap(locked, 0) {
		d.leaveSlowly()
	}
}

func (d *Driver) leaveSlowly() {
	if d.needPoller > 0 {
		d.handOver()
	}
	d.Unlock()
}

// Poll makes progress once, and returns zero if nothing moved.
func (d *Driver) Poll() int {
	events := d.transport.Poll()
	if d.backlogged || d.untilWaiter != nil {
		events = d.serveClient(events)
	}
	d.eventCount += uint64(events)
	return events
}

func (d *Driver) serveClient(events int) int {
	if d.backlogged {
		events += d.client.Retry()
	}
	if events > 0 {
		d.Recheck()
	}
	return events
}

// NoteHeld records that the transport may be holding a packet back until Flush.
func (d *Driver) NoteHeld() { d.held = true }

// Flush sends the packets that the transport holds.
func (d *Driver) Flush() {
	if d.held {
		d.held = false
		d.transport.Flush()
	}
}

// SetBacklogged says whether [Client.Retry] has work.
func (d *Driver) SetBacklogged(on bool) { d.backlogged = on }

// NotePiece records that a piece of a long message has moved, so that another may soon follow.
func (d *Driver) NotePiece() { d.pieces++ }

// EventCount returns a number that grows whenever a poll finds something.
func (d *Driver) EventCount() uint64 { return d.eventCount }

// StartBackgroundProgress ends [Config.Manual].
func (d *Driver) StartBackgroundProgress() { d.cfg.Manual = false }

// Stop ends all use of the transport. Waits in [Driver.Until] check their condition again,
// and the background goroutine returns once the lock is free.
func (d *Driver) Stop() {
	d.stopped, d.transport, d.backlogged = true, closedTransport{}, false
	d.Recheck()
	d.Wake()
}

// closedTransport stands in for a transport that is closed, so that Poll needs no test for that.
type closedTransport struct{}

func (closedTransport) Poll() int     { return 0 }
func (closedTransport) Flush()        {}
func (closedTransport) Arm() mtl.Rest { return mtl.Busy }
