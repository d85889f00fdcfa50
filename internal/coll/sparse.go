package coll

import (
	"cmp"
	"context"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
	"github.com/weft-hpc/weft/pml"
)

// AlltoallSparse sends parts[r] to each rank r that it names, and returns the parts that were
// sent to this one. The ranks first learn what they will be sent, so every receive names its
// source and its size.
func AlltoallSparse[T any](ctx context.Context, g *Group, parts map[int][]T) (result map[int][]T, err error) {
	err = g.run(ctx, alltoallSparse, func() error {
		if err := checkType[T](); err != nil {
			return err
		}
		notices := g.notices[:0]
		for to, part := range parts {
			if err := g.checkPeer("a key of parts", to); err != nil {
				return err
			}
			if to != pml.ProcNull {
				g.address(g.record, to, len(raw.Bytes(part)))
				notices = append(notices, notice{int32(g.rank), int32(to), len(raw.Bytes(part))})
			}
		}
		var o openings
		partFor := func(rank int) []byte { return raw.Bytes(parts[rank]) }
		g.notices, g.heard = notices, append(g.heard[:0], notices...)
		if g.goesDirect() {
			o = g.swapNotices(partFor)
		} else {
			g.heard = g.route(g.heard)
		}
		result = receiveNoticed[T](g, &o, partFor)
		return nil
	})
	return result, err
}

// swapNotices is [Group.route] for a group that goes direct, in one step.
func (g *Group) swapNotices(partFor func(rank int) []byte) openings {
	sizes := g.borrowSizes(g.size)
	for rank := range sizes {
		sizes[rank] = absent
	}
	for _, n := range g.notices {
		sizes[n.to] = n.size
	}
	o := g.swapOpenings(sizes, partFor)
	g.heard = g.heard[:0]
	for from, size := range sizes {
		if size != absent {
			g.heard = append(g.heard, notice{int32(from), int32(g.rank), size})
		}
	}
	return o
}

// receiveNoticed moves the parts that no opening has carried, and returns all that this rank has heard of.
func receiveNoticed[T any](g *Group, o *openings, partFor func(rank int) []byte) map[int][]T {
	sizes := g.borrowSizes(len(g.heard))
	for i, n := range g.heard {
		sizes[i] = n.size
	}
	var got received[T]
	if !got.allocate(g, sizes) {
		return nil
	}
	for _, n := range g.notices {
		if to := int(n.to); to != g.rank && !o.carries(n.size) {
			g.addSend(to, datatype.Slice(partFor(to)))
		}
	}
	for i, n := range g.heard {
		if from, room := int(n.from), got.blocks.of(got.bytes, i); from == g.rank {
			copy(room, partFor(from))
		} else {
			g.addRestRecv(o, from, n.size, room)
		}
	}
	g.transfer()
	result := make(map[int][]T, len(g.heard))
	for i, n := range g.heard {
		result[int(n.from)] = got.part(g, i)
	}
	if !g.ok() {
		return nil
	}
	return result
}

func (g *Group) checkPeer(name string, rank int) error {
	if uint(rank) >= uint(g.size) && rank != pml.ProcNull {
		return errs.Invalid("%s is %d, which is not a rank from 0 to %d or ProcNull", name, rank, g.size-1)
	}
	return nil
}

// notice tells a rank how much another will send it.
type notice struct {
	from, to int32
	size     int
}

// firstNotices is the message of each step of [Group.route]. Notices that do not fit follow in a second.
type firstNotices struct {
	count int
	first [14]notice
}

// route delivers every rank's notices, and returns those for this one in the order of their
// senders. As in Bruck's all-to-all, a notice takes one hop for each bit of the distance to its rank.
func (g *Group) route(held []notice) []notice {
	t, messages := &g.place.flat.leaders, make([]firstNotices, 2)
	var leaving []notice
	for d := 1; d < g.size; d *= 2 {
		leaving = leaving[:0]
		held = slices.DeleteFunc(held, func(n notice) bool {
			hops := (int(n.to)-g.rank+g.size)%g.size&d != 0
			if hops {
				leaving = append(leaving, n)
			}
			return hops
		})
		out, in := &messages[0], &messages[1]
		out.count = len(leaving)
		rest := leaving[copy(out.first[:], leaving):]
		if g.step(t.around(d), datatype.Value(out), t.around(-d), datatype.Value(in)); !g.ok() {
			continue
		}
		held = append(held, in.first[:min(in.count, len(in.first))]...)
		more := make([]notice, max(0, in.count-len(in.first)))
		g.exchange(unlessEmpty(t.around(d), len(rest)), raw.Bytes(rest), unlessEmpty(t.around(-d), len(more)), raw.Bytes(more))
		held = append(held, more...)
	}
	slices.SortFunc(held, func(a, b notice) int { return cmp.Compare(a.from, b.from) })
	return held
}
