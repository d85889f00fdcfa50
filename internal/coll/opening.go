package coll

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/datatype"
)

// A collective that returns new slices must learn their lengths first. In a group that is small
// enough to go direct, each rank therefore sends every other an opening: the length of its part
// and, if that is short, the part itself. Short parts then take one step and not two.

const (
	lengthSize = 8
	// maxOpeningPart is the longest part that travels in an opening, at the price of two more copies.
	maxOpeningPart = 2 << 10
	// absent is the length in the opening for a rank that is to get no part at all.
	absent = -1
)

// openings are those that a rank has received. The zero value has brought only the empty parts.
type openings struct {
	bytes   []byte
	maxPart int
}

func (o *openings) from(rank int) []byte {
	return o.bytes[rank*(lengthSize+o.maxPart):][:lengthSize+o.maxPart]
}

// carries reports whether a part of some size needs no message of its own.
func (o *openings) carries(size int) bool { return size <= o.maxPart }

// swapOpenings takes a step. The entries of sizes are at first the lengths of this rank's parts
// for the others, and then those of theirs for this one. The result is valid until the next use
// of the outer scratch memory.
func (g *Group) swapOpenings(sizes []int, partFor func(rank int) []byte) openings {
	maxPart := min(maxOpeningPart, g.cfg.Limits.Block)
	all := g.size * (lengthSize + maxPart)
	in, out := openings{g.borrow(outer, all), maxPart}, g.borrow(partial, all)[:0]
	for peer, size := range sizes {
		if peer == g.rank {
			continue
		}
		out = binary.NativeEndian.AppendUint64(out[len(out):], uint64(size))
		if size > 0 && in.carries(size) {
			out = append(out, partFor(peer)...)
		}
		g.addSend(peer, datatype.Slice(out))
		g.addRecv(peer, datatype.Slice(in.from(peer)))
	}
	g.takesShorter = true
	g.transfer()
	for peer := range sizes {
		if peer != g.rank {
			sizes[peer] = int(binary.NativeEndian.Uint64(in.from(peer)))
		}
	}
	return in
}

// addRestRecv fills room from an opening, or else adds a receive to the step. The room is empty
// if the call has failed, and so size is given too.
func (g *Group) addRestRecv(o *openings, from, size int, room []byte) {
	if !o.carries(size) {
		g.addRecv(from, datatype.Slice(room))
	} else if size > 0 {
		copy(room, o.from(from)[lengthSize:])
	}
}
