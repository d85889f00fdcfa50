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
// sent to this one. The ranks first route notices of what they will send, so every receive
// names its source and its size.
func AlltoallSparse[T any](ctx context.Context, g *Group, parts map[int][]T) (result map[int][]T, err error) {
	err = g.run(ctx, alltoallSparse, func() error {
		if err := checkType[T](); err != nil {
			return err
		}
		var notices []notice
		for to, part := range parts {
			if err := g.checkPeer("a key of parts", to); err != nil {
				return err
			}
			if to != pml.ProcNull {
				g.address(g.record, to, len(raw.Bytes(part)))
				notices = append(notices, notice{int32(g.rank), int32(to), len(raw.Bytes(part))})
			}
		}
		notices = g.route(notices)
		sizes := make([]int, len(notices))
		for i, n := range notices {
			sizes[i] = n.size
		}
		var got received[T]
		if !got.allocate(g, sizes) {
			return nil
		}
		for to, part := range parts {
			if to != pml.ProcNull && to != g.rank {
				g.addSend(unlessEmpty(to, len(raw.Bytes(part))), datatype.Slice(part))
			}
		}
		g.receiveNoticed(notices, got.blocks.over(got.bytes), raw.Bytes(parts[g.rank]))
		if got.divide(g); g.ok() {
			result = make(map[int][]T, len(notices))
			for i, n := range notices {
				result[int(n.from)] = got.parts[i]
			}
		}
		return nil
	})
	return result, err
}

// receiveNoticed adds a receive for each notice to the step, and takes it.
func (g *Group) receiveNoticed(notices []notice, in parts, own []byte) {
	for i, n := range notices {
		if from := int(n.from); from == g.rank {
			in.of(i).UnpackAt(own, 0)
		} else {
			g.addRecv(unlessEmpty(from, n.size), in.of(i))
		}
	}
	g.transfer()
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
