// Package coll holds the collective algorithms, written over pml's blocking
// calls alone, so that no buffer is still lent when a collective returns.
//
// Three rules hold throughout.
//
// Rank order. Only the results of adjacent runs of ranks are combined, the lower
// run on the left. The bracketing depends on the length, the number of ranks and
// their hosts, never on timing.
//
// Every message is checked. Its tag holds a digest of what the ranks must agree
// on. A rank that finds a difference does not leave: it takes its remaining
// steps with empty messages that say so, and its peers fail instead of waiting.
//
// Long algorithms begin like short ones. Ranks that disagree on a length may
// choose differently, so a long algorithm first walks the short one's pattern
// with empty messages, and goes on only if every rank chose alike.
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

// limits are the switch points between algorithms, in bytes.
type limits struct {
	short   int // the longest vector that is reduced whole
	segment int // what a pipeline moves at once
	block   int // the most per rank that a gather or scatter relays through other ranks
	bruck   int // the most per pair that an all-to-all relays
}

var defaultLimits = limits{short: 32 << 10, segment: 256 << 10, block: 4 << 10, bruck: 256}

// scratch is the most that an algorithm asks of one scratch slot, unless a single
// element is larger.
func (l limits) scratch() int { return 4 * l.segment }

// Job is what a communicator needs to know of its job.
type Job struct {
	Size int
	// Host returns a number that the world ranks of one host share.
	Host func(rank int) int
	// Contexts counts the context ids that this rank has made.
	Contexts *atomic.Uint32
	// Symmetric lists operations whose operands can be swapped with no change to
	// any bit of the result. One that is not listed only costs a copy.
	Symmetric []Code
	// MaxAlloc is the most bytes that one call may return in new slices.
	MaxAlloc int64
}

// Group runs the collectives of one communicator on one rank. A nil *Group
// refuses every call.
type Group struct {
	job        Job
	comm       *pml.Comm
	wire       *pml.Comm // comm, with the library's tags
	rank, size int
	limits     limits

	pairedOff atomic.Bool // this rank is known to be in a butterfly, and to act for no other
	busy      atomic.Bool // guards the rest

	place   *placement // found on first use, and shared with duplicates
	calls   int        // collectives begun, refused ones included
	derived int        // communicators made from this one and its ancestors
	ready   bool       // the last one left the group usable
	broken  error      // why no more collectives can run
	call
	scratch
}

// New returns the group of a communicator.
func New(job Job, comm *pml.Comm) *Group {
	return &Group{job: job, comm: comm, wire: comm.Library(), rank: comm.Rank(), size: comm.Size(), limits: defaultLimits}
}

// Comm returns the group's communicator.
func (g *Group) Comm() *pml.Comm { return g.comm }

var errAbandoned = errors.New("its operation panicked or ended its goroutine")

// run makes body the group's one collective in progress. Body returns an error
// only to refuse the call with no message left over; its steps leave theirs in g.err.
//
// A refusal leaves the group usable, but counts as a call: if the other ranks
// went ahead, their messages cannot pass for those of this rank's next one.
func (g *Group) run(ctx context.Context, k kind, body func() error) error {
	if err := g.begin(ctx, k); err != nil {
		return err
	}
	defer g.release()
	return g.end(k, body())
}

// begin, release and end are the parts of run. After a nil from begin, the other two must follow.
func (g *Group) begin(ctx context.Context, k kind) error {
	if g == nil || ctx == nil || !g.busy.CompareAndSwap(false, true) {
		return k.wrap(g.whyNotFree(ctx))
	}
	g.ctx = ctx
	if !g.ready {
		if err := g.prepare(); err != nil {
			g.release()
			return k.wrap(err)
		}
	}
	g.calls++
	g.digest, g.long, g.ready = uint64(k)<<32, false, false // stays so if the body never returns
	g.agreeOn(g.calls)
	if g.err = g.ctx.Err(); g.err == nil && g.size == 1 {
		_, g.err = g.wire.Recv(g.ctx, datatype.Buffer{}, pml.ProcNull, 0) // no step would find a closed job
	}
	if g.err != nil {
		err := g.failure(k, nil)
		g.release()
		return err
	}
	return nil
}

func (g *Group) whyNotFree(ctx context.Context) error {
	switch {
	case g == nil:
		return errs.Invalid("the communicator is nil")
	case ctx == nil:
		return errs.Invalid("ctx is nil")
	}
	return errs.Invalid("another collective is in progress on this communicator; give each goroutine its own Dup")
}

// prepare comes before the first collective, and after one that did not end well.
func (g *Group) prepare() error {
	if g.calls > 0 {
		return fmt.Errorf("an earlier collective on this communicator failed: %w", cmp.Or(g.broken, errAbandoned))
	}
	if g.place == nil {
		g.place = locate(g.rank, g.size, g.host)
	}
	g.pairedOff.Store(g.place.ordered.local.size == 1 && g.place.ordered.butterfly.twin == nobody)
	return nil
}

func (g *Group) end(k kind, refusal error) error {
	if g.ready = g.err == nil; g.ready && refusal == nil {
		return nil
	}
	return g.failure(k, refusal)
}

func (g *Group) failure(k kind, refusal error) error {
	if g.err == nil {
		return k.wrap(refusal)
	}
	g.broken = k.wrap(g.err)
	return g.broken
}

func (g *Group) release() {
	g.ctx = nil
	g.busy.Store(false)
}

func (g *Group) host(rank int) int { return g.job.Host(g.comm.WorldRank(rank)) }

// kind tells one collective from another.
type kind uint8

const (
	barrier kind = iota
	bcast
	reduce
	allreduce
	scan
	exscan
	reduceScatter
	reduceScatterv
	gather
	gatherv
	gathervInto
	scatter
	scatterv
	scattervInto
	allgather
	allgatherv
	allgathervInto
	alltoall
	alltoallv
	alltoallvInto
	dup
	split
	splitShared
)

var kindNames = [...]string{
	barrier: "Barrier", bcast: "Bcast",
	reduce: "Reduce", allreduce: "Allreduce", scan: "Scan", exscan: "Exscan",
	reduceScatter: "ReduceScatter", reduceScatterv: "ReduceScatterv",
	gather: "Gather", gatherv: "Gatherv", gathervInto: "GathervInto",
	scatter: "Scatter", scatterv: "Scatterv", scattervInto: "ScattervInto",
	allgather: "Allgather", allgatherv: "Allgatherv", allgathervInto: "AllgathervInto",
	alltoall: "Alltoall", alltoallv: "Alltoallv", alltoallvInto: "AlltoallvInto",
	dup: "Dup", split: "Split", splitShared: "SplitShared",
}

// wrap names the collective in err.
func (k kind) wrap(err error) error { return fmt.Errorf("%s: %w", kindNames[k], err) }
