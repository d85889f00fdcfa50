package coll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/pml"
)

// Limits are the switch points between algorithms, in bytes but for Direct. All ranks use the same.
type Limits struct {
	Short   int // the longest vector that ranks swap whole in a reduction
	Segment int // how much a pipeline moves at once
	Block   int // the most per rank that a gather or scatter relays through other ranks
	Bruck   int // the most per pair that an all-to-all relays
	// Direct is the largest group in which relaying blocks saves too few messages to pay for its steps.
	Direct  int
	Sharing Sharing
}

// DefaultLimits returns the switch points that programs get.
func DefaultLimits() Limits {
	return Limits{Short: 32 << 10, Segment: 256 << 10, Block: 4 << 10, Bruck: 256, Direct: 8, Sharing: defaultSharing()}
}

// scratch is the most that an algorithm asks of one scratch slot, unless a single
// element is larger.
func (l *Limits) scratch() int { return 4 * l.Segment }

// Config is what a group needs besides its communicator. Derived groups inherit it.
type Config struct {
	// WorldSize is the number of ranks in the job.
	WorldSize int
	// Host returns a number that the world ranks of one host share.
	Host func(rank int) int
	// Builtins are the operations that ranks can tell apart.
	Builtins *Builtins
	// MaxAlloc is the most bytes that one call may return in new slices.
	MaxAlloc int64
	Limits   Limits

	areas  *atomic.Int32 // counts the areas of shared memory that this rank holds.
	ids    *usedIDs
	joined *Joined // It is nil unless the group is joined.
}

// Group runs the collectives of one communicator on one rank. A nil *Group
// refuses every call.
type Group struct {
	cfg        Config
	comm       *pml.Comm
	library    *pml.Comm // comm, with tags that the program cannot match
	rank, size int
	traced     bool

	pattern *Pattern // of a neighborhood

	// state holds the number of calls so far, and the bits that say who may use the fields
	// below. They share a word so that a call is counted and admitted in one step.
	state    atomic.Uint64
	queue    queue
	blocking call          // belongs to the blocking call.
	record   *profile.Call // is that call's, in a profile.

	// These belong to the collective that is running.
	place    *placement // found on first use, and shared with duplicates
	derived  int        // how many communicators were made from this one and its ancestors
	unusable bool       // a collective has begun, and has not ended well
	broken   error      // the error of that collective, if it returned
	execution
	transfers
	scratch
	sharing
}

// These are the parts of [Group.state].
const (
	busy    = 1 // A blocking call runs, or waits for its turn.
	queued  = 2 // The queue has calls, or its goroutine runs one. It changes only under the queue's lock.
	oneCall = 4
)

// New returns the group of a communicator. Outside this package it is called once for a rank, with its world.
func New(cfg Config, comm *pml.Comm) *Group {
	if cfg.areas == nil {
		cfg.areas, cfg.ids = new(atomic.Int32), new(usedIDs)
	}
	return &Group{
		cfg: cfg, comm: comm, library: comm.Library(), rank: comm.Rank(), size: comm.Size(), traced: comm.Traced(),
		sharing: sharing{neverShares: cfg.Limits.Sharing.After == 0},
	}
}

// Comm returns the group's communicator.
func (g *Group) Comm() *pml.Comm { return g.comm }

func (g *Group) host(rank int) int { return g.cfg.Host(g.comm.WorldRank(rank)) }

var (
	errNilComm    = errs.Invalid("the communicator is nil")
	errNilContext = errs.Invalid("ctx is nil")
	errAbandoned  = errors.New("its operation panicked or ended its goroutine")
)

// onThis places an error on the group's communicator.
func (g *Group) onThis() string { return cmp.Or(g.comm.OnNamed(), " on this communicator") }

func (g *Group) inProgressError() error {
	return errs.Invalid("another blocking collective is in progress%s; use the nonblocking forms, or give each goroutine its own Dup", g.onThis())
}

// run makes body the group's one collective in progress. Body returns an error only to
// refuse the call, with no message left over, and the group then stays usable. A step
// that fails leaves its error in g.err, and no later collective can run.
func (g *Group) run(ctx context.Context, k kind, body func() error) error {
	if err := g.begin(ctx, k); err != nil {
		return err
	}
	defer g.release()
	return g.end(k, body())
}

// begin is the first part of run. If it returns nil, end and release must follow.
func (g *Group) begin(ctx context.Context, k kind) error {
	if g == nil {
		return k.wrap(errNilComm)
	}
	if g.comm.MustRecord(ctx) {
		return g.recordBegin(ctx, k)
	}
	state := g.state.Load()
	number := int(state/oneCall) + 1
	if state&(busy|queued) != 0 || !g.state.CompareAndSwap(state, state+oneCall+busy) {
		var err error
		if number, err = g.admitBehindQueue(ctx, k); err != nil {
			return err
		}
	}
	if ctx == nil || g.unusable || g.place == nil || g.size == 1 {
		if err := g.prepare(ctx, k); err != nil {
			g.release()
			return err
		}
	}
	g.blocking.kind = k
	g.open(ctx, k, number)
	return nil
}

// prepare does the checks and the setup that most calls do not need.
func (g *Group) prepare(ctx context.Context, k kind) error {
	switch {
	case ctx == nil:
		return k.wrap(errNilContext)
	case g.unusable && g.comm.Revocation() != nil:
		return k.wrap(g.comm.Revocation())
	case g.unusable:
		return k.wrap(fmt.Errorf("an earlier collective%s failed: %w", g.onThis(), cmp.Or(g.broken, errAbandoned)))
	case g.place == nil:
		g.place = newPlacement(g.rank, g.size, g.host)
	}
	if g.size == 1 {
		g.broken = k.wrap(g.checkOpen(ctx))
		g.unusable = g.broken != nil
	}
	return g.broken
}

// checkOpen notices an ended context or a closed job, for a rank that takes no step that would.
func (g *Group) checkOpen(ctx context.Context) error {
	_, err := g.library.Recv(ctx, datatype.Buffer{}, pml.ProcNull, 0)
	return err
}

// open begins the execution of a call.
func (g *Group) open(ctx context.Context, k kind, number int) {
	g.ctx, g.unusable, g.terms = ctx, true, terms{} // It stays unusable if end is never reached.
	g.agreeOn(number*len(kindNames) + int(k))
	if g.traced {
		g.library.TraceCollective(kindNames[k])
	}
}

func (g *Group) end(k kind, refusal error) error {
	if g.unusable = g.err != nil; !g.unusable && refusal == nil {
		return nil
	}
	return g.failure(k, refusal)
}

func (g *Group) failure(k kind, refusal error) error {
	if g.ok() {
		return k.wrapOn(g.comm, refusal)
	}
	if errors.Is(g.err, errs.ErrPeerLost) || errors.Is(g.err, errs.ErrRevoked) {
		g.library.Depart()
	}
	g.broken = k.wrapOn(g.comm, g.err)
	return g.broken
}

// count counts a call and sets a bit of the state. It returns the call's number, and the bits as they were.
func (g *Group) count(bit uint64) (number int, before uint64) {
	for {
		if old := g.state.Load(); g.state.CompareAndSwap(old, (old+oneCall)|bit) {
			return int(old/oneCall) + 1, old % oneCall
		}
	}
}

// release ends a blocking call, and starts the nonblocking ones that were made meanwhile.
func (g *Group) release() {
	g.ctx = nil
	g.blocking.forget()
	if g.record != nil {
		g.record.End()
		g.record = nil
	}
	if g.state.Add(^uint64(busy-1))&queued != 0 {
		g.resumeQueue(nil)
	}
}
