package coll

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
)

// call is the checked arguments of one collective, without their element type. Records are
// reused, so a field has a meaning only if the check of that kind of call sets it.
//
// A reduction's operator is passed beside the record. In it, the closure of a blocking call
// would move to the heap.
type call struct {
	kind      kind
	dst, src  []byte
	buf       datatype.Buffer   // of a broadcast, or this rank's own beside buffers
	buffers   []datatype.Buffer // a copy of the call's list, or of its dst and then its src
	root      int
	length    int // of a reduction's src, in elements
	reduction *reduction
	// The blocks of a call with counts. They are copies, so the program may reuse its slices.
	dstOffsets, srcOffsets offsets
}

// forget drops the record's references to the program's memory.
func (c *call) forget() {
	c.dst, c.src, c.buf = nil, nil, datatype.Buffer{}
	if len(c.buffers) > 0 {
		clear(c.buffers)
		c.buffers = c.buffers[:0]
	}
}

// call runs a blocking collective, if check accepts its arguments and fills in the record.
func (g *Group) call(ctx context.Context, k kind, op operator, check func(*call) error) error {
	if err := g.begin(ctx, k); err != nil {
		return err
	}
	defer g.release()
	refusal := check(&g.blocking)
	if refusal == nil {
		g.execute(&g.blocking, op)
	}
	return g.end(k, refusal)
}

// execute takes the steps of a call, for its blocking and its nonblocking form alike.
func (g *Group) execute(c *call, op operator) {
	if g.record != nil {
		g.describe(g.record, c)
	}
	if !g.neverShares && g.executeShared(c, op) {
		return
	}
	switch c.kind {
	case barrier:
		g.barrier()
	case bcast:
		g.bcast(c.buf, c.root)
	case reduce:
		g.agreeOnReduction(c.reduction)
		g.reduce(op, c.dst, c.src, c.length, c.root)
	case allreduce:
		g.agreeOnReduction(c.reduction)
		g.allreduce(op, c.dst, c.src, c.length)
	case scan, exscan:
		g.agreeOnReduction(c.reduction)
		g.scan(op, c.kind, c.dst, c.src, c.length)
	case reduceScatter:
		g.agreeOnReduction(c.reduction)
		g.reduceScatter(op, c.dst, c.src, c.length, blocks{each: len(c.dst)})
	case reduceScatterv:
		g.agreeOnReduction(c.reduction)
		g.reduceScatter(op, c.dst, c.src, c.length, c.srcOffsets.blocks())
	case gather:
		g.gather(c.dst, c.src, c.root)
	case gathervInto:
		g.agreeOn(c.root)
		g.gatherDirect(c.dstOffsets.blocks().over(c.dst), datatype.Slice(c.src), c.root)
	case gatherw:
		g.agreeOn(c.root)
		g.gatherDirect(parts{list: c.buffers}, c.buf, c.root)
	case scatter:
		g.scatter(c.dst, c.src, c.root)
	case scattervInto:
		g.agreeOn(c.root)
		g.scatterDirect(datatype.Slice(c.dst), c.srcOffsets.blocks().over(c.src), c.root)
	case scatterw:
		g.agreeOn(c.root)
		g.scatterDirect(c.buf, parts{list: c.buffers}, c.root)
	case allgather:
		g.allgather(c.dst, c.src, blocks{each: len(c.src)})
	case allgathervInto:
		g.allgather(c.dst, c.src, c.dstOffsets.blocks())
	case allgatherw:
		g.allgatherw(c)
	case alltoall:
		g.alltoall(c.dst, c.src)
	case alltoallvInto:
		g.alltoallDirect(c.dstOffsets.blocks().over(c.dst), c.srcOffsets.blocks().over(c.src))
	case alltoallw:
		g.alltoallDirect(parts{list: c.buffers[:g.size]}, parts{list: c.buffers[g.size:]})
	case neighborExchange:
		g.neighborExchange(c.buffers)
	}
}
