package coll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// Limits are the switch points between algorithms, in bytes. All ranks use the same.
type Limits struct {
	Short   int // the longest vector that is reduced whole
	Segment int // how much a pipeline moves at once
	Block   int // the most per rank that a gather or scatter relays through other ranks
	Bruck   int // the most per pair that an all-to-all relays
	Sharing Sharing
}

// DefaultLimits returns the switch points that programs get.
func DefaultLimits() Limits {
	return Limits{Short: 32 << 10, Segment: 256 << 10, Block: 4 << 10, Bruck: 256, Sharing: defaultSharing()}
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
	// Contexts counts the context ids that this rank has made.
	Contexts *atomic.Uint32
	// Builtins are the operations that ranks can tell apart.
	Builtins *Builtins
	// MaxAlloc is the most bytes that one call may return in new slices.
	MaxAlloc int64
	Limits   Limits

	areas *atomic.Int32 // counts the areas of shared memory that this rank holds.
}

// Group runs the collectives of one communicator on one rank. A nil *Group
// refuses every call.
type Group struct {
	cfg        Config
	comm       *pml.Comm
	library    *pml.Comm // comm, with tags that the program cannot match
	rank, size int

	// state holds the number of calls so far, and the busy bit that guards the fields
	// below. They share a word so that a call is counted and admitted in one step.
	state atomic.Uint64

	place    *placement // found on first use, and shared with duplicates
	derived  int        // how many communicators were made from this one and its ancestors
	unusable bool       // a collective has begun, and has not ended well
	broken   error      // the error of that collective, if it returned
	blocking call       // the record of the blocking call
	execution
	scratch
	sharing
}

// These are the parts of [Group.state].
const (
	busy    = 1
	oneCall = 2
)

// New returns the group of a communicator.
func New(cfg Config, comm *pml.Comm) *Group {
	if cfg.areas == nil {
		cfg.areas = new(atomic.Int32)
	}
	return &Group{cfg: cfg, comm: comm, library: comm.Library(), rank: comm.Rank(), size: comm.Size()}
}

// Comm returns the group's communicator.
func (g *Group) Comm() *pml.Comm { return g.comm }

func (g *Group) host(rank int) int { return g.cfg.Host(g.comm.WorldRank(rank)) }

var (
	errNilComm    = errs.Invalid("the communicator is nil")
	errNilContext = errs.Invalid("ctx is nil")
	errInProgress = errs.Invalid("another collective is in progress on this communicator; give each goroutine its own Dup")
	errAbandoned  = errors.New("its operation panicked or ended its goroutine")
)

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
	number, admitted := g.admit()
	if !admitted {
		return k.wrap(errInProgress)
	}
	if ctx == nil || g.unusable || g.place == nil || g.size == 1 {
		if err := g.prepare(ctx, k); err != nil {
			g.release()
			return k.wrap(err)
		}
	}
	g.ctx, g.unusable, g.terms = ctx, true, terms{} // It stays unusable if end is never reached.
	g.blocking.kind = k
	g.agreeOn(number*len(kindNames) + int(k))
	return nil
}

// prepare does the checks and the setup that most calls do not need.
func (g *Group) prepare(ctx context.Context, k kind) error {
	switch {
	case ctx == nil:
		return errNilContext
	case g.unusable:
		return fmt.Errorf("an earlier collective on this communicator failed: %w", cmp.Or(g.broken, errAbandoned))
	case g.place == nil:
		g.place = newPlacement(g.rank, g.size, g.host)
	}
	if g.size == 1 { // A lone rank takes no step that would notice an ended context or a closed job.
		if _, err := g.library.Recv(ctx, datatype.Buffer{}, pml.ProcNull, 0); err != nil {
			g.unusable, g.broken = true, k.wrap(err)
			return err
		}
	}
	return nil
}

func (g *Group) end(k kind, refusal error) error {
	if g.unusable = g.err != nil; !g.unusable && refusal == nil {
		return nil
	}
	return g.failure(k, refusal)
}

func (g *Group) failure(k kind, refusal error) error {
	if g.ok() {
		return k.wrap(refusal)
	}
	g.broken = k.wrap(g.err)
	return g.broken
}

// admit counts a call and returns its number. It reports whether the group was free,
// in which case the caller must release it.
func (g *Group) admit() (number int, admitted bool) {
	for {
		if old := g.state.Load(); g.state.CompareAndSwap(old, (old+oneCall)|busy) {
			return int(old/oneCall) + 1, old&busy == 0
		}
	}
}

func (g *Group) release() {
	g.ctx = nil
	g.blocking.forget()
	g.state.And(^uint64(busy))
}
