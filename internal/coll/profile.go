package coll

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/internal/sys/raw"
	"github.com/weft-hpc/weft/pml"
)

// A profile has the data of a collective as the program sees it, and not the messages that happen to
// carry it, so it reads the same on every transport.

// recordBegin is [Group.begin] in a profile. [Group.release] ends the record.
func (g *Group) recordBegin(ctx context.Context, k kind) error {
	record := g.comm.Record(&ctx)
	err := g.begin(ctx, k)
	if err != nil {
		record.End()
	} else {
		g.record = record
	}
	return err
}

// describe notes the data of a call whose arguments have been checked.
func (g *Group) describe(record *profile.Call, c *call) {
	switch c.kind {
	case bcast, allgatherw:
		record.Contribute(c.buf.Size())
	case reduce, allreduce, scan, exscan, reduceScatter, reduceScatterv, allgather, allgathervInto:
		record.Contribute(len(c.src))
	case gather, gathervInto:
		g.address(record, c.root, len(c.src))
	case gatherw:
		g.address(record, c.root, c.buf.Size())
	case scatter, scattervInto, scatterw:
		if g.rank == c.root {
			g.addressAll(record, c)
		}
	case alltoall, alltoallvInto, alltoallw:
		g.addressAll(record, c)
	case neighborExchange:
		for i, to := range g.pattern.To {
			g.address(record, to, c.buffers[len(g.pattern.From)+i].Size())
		}
	}
}

// addressAll notes the blocks of a call that has one for each rank.
func (g *Group) addressAll(record *profile.Call, c *call) {
	out := blocks{each: len(c.src) / g.size}
	if c.kind == scattervInto || c.kind == alltoallvInto {
		out = c.srcOffsets.blocks()
	}
	var buffers []datatype.Buffer
	if c.kind == scatterw || c.kind == alltoallw {
		buffers = c.buffers[len(c.buffers)-g.size:]
	}
	for rank := range g.size {
		if buffers != nil {
			g.address(record, rank, buffers[rank].Size())
		} else {
			g.address(record, rank, len(out.of(c.src, rank)))
		}
	}
}

// address notes a block for one rank, if there is a record.
func (g *Group) address(record *profile.Call, rank, bytes int) {
	if record != nil && bytes > 0 && rank != pml.ProcNull {
		record.Address(g.comm.WorldRank(rank), bytes)
	}
}

// addressParts notes a slice for each rank, if the blocking call has a record.
func addressParts[T any](g *Group, parts [][]T) {
	for rank := 0; g.record != nil && rank < len(parts); rank++ {
		g.address(g.record, rank, len(raw.Bytes(parts[rank])))
	}
}
