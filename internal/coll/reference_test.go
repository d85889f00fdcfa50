package coll_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/pml"
)

// affine is the map x -> A*x + B, after N compositions. Composition is associative
// and does not commute, and the size is no power of two.
type affine struct{ A, B, N uint32 }

const affineSize = 12

func compose(acc, in []affine) {
	for i, g := range in {
		acc[i] = affine{acc[i].A * g.A, acc[i].B*g.A + g.B, acc[i].N + g.N}
	}
}

// input returns elements lo to lo+n-1 of a rank's data, which has no end.
func input(rank, lo, n int) []affine {
	s := make([]affine, n)
	for i := range s {
		h := (uint64(rank)<<32 + uint64(lo+i) + 1) * 0x9e3779b97f4a7c15
		s[i] = affine{uint32(h>>32) | 1, uint32(h >> 11), 1}
	}
	return s
}

// folded is the serial reduction of that part of the first ranks' data.
func folded(ranks, lo, n int) []affine {
	acc := input(0, lo, n)
	for rank := 1; rank < ranks; rank++ {
		compose(acc, input(rank, lo, n))
	}
	return acc
}

// junk is what an output holds beforehand.
func junk(n int) []affine { return slices.Repeat([]affine{{7, 7, 7}}, n) }

// trial is one rank's view of one call.
type trial struct {
	ctx        context.Context
	c          *coll.Group
	rank, size int
	n, root    int
	inPlace    bool
	varying    bool // blocks differ in length
	salt       int  // makes the data differ from that of other calls
	// wait, if it is not nil, asks for the nonblocking form, and is given its request.
	wait func(pml.Request) error
}

func (t trial) input(rank, lo, n int) []affine   { return input(rank, lo+t.salt<<24, n) }
func (t trial) folded(ranks, lo, n int) []affine { return folded(ranks, lo+t.salt<<24, n) }

func (t trial) String() string {
	return fmt.Sprintf("length %d, root %d, in place %t", t.n, t.root, t.inPlace)
}

func (t trial) count(rank int) int {
	if t.varying {
		return t.n + rank%3
	}
	return t.n
}

func (t trial) start(rank int) (sum int) {
	for r := range rank {
		sum += t.count(r)
	}
	return sum
}

func each[T any](t trial, f func(rank int) T) []T {
	s := make([]T, t.size)
	for rank := range s {
		s[rank] = f(rank)
	}
	return s
}

func (t trial) counts() []int            { return each(t, t.count) }
func (t trial) own(rank int) []affine    { return t.input(rank, 0, t.count(rank)) }
func (t trial) mine(s []affine) []affine { return s[t.start(t.rank):t.start(t.rank+1)] }

// onRoot returns v on the root, and nothing elsewhere.
func onRoot[T any](t trial, v []T) []T {
	if t.rank != t.root {
		return nil
	}
	return v
}

var errWrong = errors.New("wrong result")

// check runs call, and compares dst with want and src with what it was.
func (t trial) check(dst, src, want []affine, call func() error) error {
	before := slices.Clone(src)
	if err := call(); err != nil {
		return err
	}
	if !slices.Equal(dst, want) {
		return errWrong
	}
	if !t.inPlace && !slices.Equal(src, before) {
		return fmt.Errorf("%w: src was written", errWrong)
	}
	return nil
}

// buffers returns a dst and src of n elements.
func (t trial) buffers(n int) (dst, src []affine) {
	if src = t.input(t.rank, 0, n); t.inPlace {
		return src, src
	}
	return junk(n), src
}

func (t trial) gathering(call func(dst, src []affine) error, rooted bool) error {
	dst, src, want := junk(t.start(t.size)), t.own(t.rank), slices.Concat(each(t, t.own)...)
	if t.inPlace {
		src = append(t.mine(dst)[:0], src...)
	}
	if rooted {
		dst, want = onRoot(t, dst), onRoot(t, want)
	}
	return t.check(dst, src, want, func() error { return call(dst, src) })
}

func (t trial) scattering(src, want []affine, call func(dst, src []affine) error) error {
	dst := junk(t.count(t.rank))
	if t.inPlace && src != nil {
		dst = t.mine(src)
	}
	return t.check(dst, src, want, func() error { return call(dst, src) })
}

func (t trial) scatter(call func(dst, src []affine) error) error {
	return t.scattering(onRoot(t, t.input(t.root, 0, t.start(t.size))), t.input(t.root, t.start(t.rank), t.count(t.rank)), call)
}

func (t trial) reduceScatter(call func(dst, src []affine) error) error {
	return t.scattering(t.input(t.rank, 0, t.start(t.size)), t.folded(t.size, t.start(t.rank), t.count(t.rank)), call)
}

// pair is what one rank sends another in an all-to-all of varying blocks.
func (t trial) pair(from, to int) []affine { return t.input(from, 1000*to, t.count(from+2*to+from*to)) }
func (t trial) outgoing() [][]affine {
	return each(t, func(to int) []affine { return t.pair(t.rank, to) })
}
func (t trial) incoming() [][]affine {
	return each(t, func(from int) []affine { return t.pair(from, t.rank) })
}

func sameParts(want [][]affine) func([][]affine, error) error {
	return func(got [][]affine, err error) error {
		if err == nil && !slices.EqualFunc(got, want, func(a, b []affine) bool { return slices.Equal(a, b) && cap(a) == len(a) }) {
			return errWrong
		}
		return err
	}
}

// laidOut is buffers of which some have gaps, with the memory under them and what it must come to hold.
type laidOut struct {
	buffers      []datatype.Buffer
	memory, want [][]affine
}

// layOut returns a buffer for each part, which holds that part already if filled is true.
func (t trial) layOut(parts [][]affine, filled bool) (l laidOut) {
	for i, part := range parts {
		stride := 1 + (i+t.rank/2+t.n)%2
		if filled {
			stride = 1 + (i/2+t.root)%2
		}
		memory, want := junk(stride*len(part)), junk(stride*len(part))
		for i, v := range part {
			want[stride*i] = v
		}
		if filled {
			copy(memory, want)
		}
		l.buffers = append(l.buffers, datatype.View(memory, datatype.Vector(len(part), 1, stride, datatype.Of[affine]()), 1))
		l.memory, l.want = append(l.memory, memory), append(l.want, want)
	}
	return l
}

func (l laidOut) check(err error) error {
	if err == nil && !slices.EqualFunc(l.memory, l.want, slices.Equal) {
		return errWrong
	}
	return err
}

type traits int

const (
	rooted       traits = 1 << iota
	varying             // takes blocks of different lengths
	findsLengths        // finds the lengths out, so ranks cannot disagree on them
)

// collective makes one call and holds its result against a serial reference.
type collective struct {
	name string
	traits
	call func(trial) error
}

func (c collective) trial(ctx context.Context, comm *coll.Group, n, root int, inPlace bool) trial {
	return trial{ctx, comm, comm.Comm().Rank(), comm.Comm().Size(), n, root, inPlace, c.traits&varying != 0, 0, nil}
}

func (c collective) try(ctx context.Context, comm *coll.Group, n, root int, inPlace bool) error {
	t := c.trial(ctx, comm, n, root, inPlace)
	if err := c.call(t); err != nil {
		return fmt.Errorf("%s, %v: %w", c.name, t, err)
	}
	return nil
}

var collectives = []collective{
	{"Bcast", rooted, func(t trial) error {
		// Some ranks use a layout with gaps, which must stay as they are.
		stride := 2
		if t.inPlace {
			stride = 1
		}
		buf, want := junk(stride*t.n), junk(stride*t.n)
		for i, v := range t.input(t.root, 0, t.n) {
			want[stride*i] = v
		}
		copy(buf, onRoot(t, want))
		view := datatype.View(buf, datatype.Vector(t.n, 1, stride, datatype.Of[affine]()), 1)
		return t.check(buf, nil, want, func() error {
			if t.wait != nil {
				return t.wait(coll.Ibcast(t.c, view, t.root))
			}
			return coll.Bcast(t.ctx, t.c, view, t.root)
		})
	}},
	{"Reduce", rooted, func(t trial) error {
		dst, src := t.buffers(t.n)
		want := slices.Clone(dst)
		copy(want, onRoot(t, t.folded(t.size, 0, t.n)))
		return t.check(dst, src, want, func() error {
			if t.wait != nil {
				return t.wait(coll.Ireduce(t.c, dst, src, compose, t.root))
			}
			return coll.Reduce(t.ctx, t.c, dst, src, compose, t.root)
		})
	}},
	{"Allreduce", 0, func(t trial) error {
		dst, src := t.buffers(t.n)
		return t.check(dst, src, t.folded(t.size, 0, t.n), func() error {
			if t.wait != nil {
				return t.wait(coll.Iallreduce(t.c, dst, src, compose))
			}
			return coll.Allreduce(t.ctx, t.c, dst, src, compose)
		})
	}},
	{"AllreduceValue", findsLengths, func(t trial) error {
		got, err := coll.AllreduceValue(t.ctx, t.c, t.input(t.rank, t.n, 1)[0], compose)
		return sameParts([][]affine{t.folded(t.size, t.n, 1)})([][]affine{{got}}, err)
	}},
	{"Scan", 0, func(t trial) error {
		dst, src := t.buffers(t.n)
		return t.check(dst, src, t.folded(t.rank+1, 0, t.n), func() error {
			if t.wait != nil {
				return t.wait(coll.Iscan(t.c, dst, src, compose))
			}
			return coll.Scan(t.ctx, t.c, dst, src, compose)
		})
	}},
	{"Exscan", 0, func(t trial) error {
		dst, src := t.buffers(t.n)
		want := slices.Clone(dst)
		if t.rank > 0 {
			want = t.folded(t.rank, 0, t.n)
		}
		return t.check(dst, src, want, func() error {
			if t.wait != nil {
				return t.wait(coll.Iexscan(t.c, dst, src, compose))
			}
			return coll.Exscan(t.ctx, t.c, dst, src, compose)
		})
	}},
	{"ReduceScatter", 0, func(t trial) error {
		return t.reduceScatter(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.IreduceScatter(t.c, dst, src, compose))
			}
			return coll.ReduceScatter(t.ctx, t.c, dst, src, compose)
		})
	}},
	{"ReduceScatterv", varying, func(t trial) error {
		return t.reduceScatter(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.IreduceScatterv(t.c, dst, src, t.counts(), compose))
			}
			return coll.ReduceScatterv(t.ctx, t.c, dst, src, t.counts(), compose)
		})
	}},
	{"Gather", rooted, func(t trial) error {
		return t.gathering(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.Igather(t.c, dst, src, t.root))
			}
			return coll.Gather(t.ctx, t.c, dst, src, t.root)
		}, true)
	}},
	{"GathervInto", rooted | varying, func(t trial) error {
		return t.gathering(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.IgathervInto(t.c, dst, src, onRoot(t, t.counts()), t.root))
			}
			return coll.GathervInto(t.ctx, t.c, dst, src, onRoot(t, t.counts()), t.root)
		}, true)
	}},
	{"Gatherv", rooted | varying | findsLengths, func(t trial) error {
		return sameParts(onRoot(t, each(t, t.own)))(coll.Gatherv(t.ctx, t.c, t.own(t.rank), t.root))
	}},
	{"Scatter", rooted, func(t trial) error {
		return t.scatter(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.Iscatter(t.c, dst, src, t.root))
			}
			return coll.Scatter(t.ctx, t.c, dst, src, t.root)
		})
	}},
	{"ScattervInto", rooted | varying, func(t trial) error {
		return t.scatter(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.IscattervInto(t.c, dst, src, onRoot(t, t.counts()), t.root))
			}
			return coll.ScattervInto(t.ctx, t.c, dst, src, onRoot(t, t.counts()), t.root)
		})
	}},
	{"Scatterv", rooted | varying | findsLengths, func(t trial) error {
		got, err := coll.Scatterv(t.ctx, t.c, onRoot(t, each(t, t.own)), t.root)
		return sameParts([][]affine{t.own(t.rank)})([][]affine{got}, err)
	}},
	{"Allgather", 0, func(t trial) error {
		return t.gathering(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.Iallgather(t.c, dst, src))
			}
			return coll.Allgather(t.ctx, t.c, dst, src)
		}, false)
	}},
	{"AllgathervInto", varying, func(t trial) error {
		return t.gathering(func(dst, src []affine) error {
			if t.wait != nil {
				return t.wait(coll.IallgathervInto(t.c, dst, src, t.counts()))
			}
			return coll.AllgathervInto(t.ctx, t.c, dst, src, t.counts())
		}, false)
	}},
	{"Allgatherv", varying | findsLengths, func(t trial) error {
		return sameParts(each(t, t.own))(coll.Allgatherv(t.ctx, t.c, t.own(t.rank)))
	}},
	{"Alltoall", 0, func(t trial) error {
		dst, src := t.buffers(t.size * t.n)
		want := slices.Concat(each(t, func(from int) []affine { return t.input(from, t.rank*t.n, t.n) })...)
		return t.check(dst, src, want, func() error {
			if t.wait != nil {
				return t.wait(coll.Ialltoall(t.c, dst, src))
			}
			return coll.Alltoall(t.ctx, t.c, dst, src)
		})
	}},
	{"AlltoallvInto", varying, func(t trial) error {
		out, in := t.outgoing(), t.incoming()
		src, want := slices.Concat(out...), slices.Concat(in...)
		dst := junk(len(want))
		lengths := func(parts [][]affine) []int { return each(t, func(rank int) int { return len(parts[rank]) }) }
		return t.check(dst, src, want, func() error {
			if t.wait != nil {
				return t.wait(coll.IalltoallvInto(t.c, dst, lengths(in), src, lengths(out)))
			}
			return coll.AlltoallvInto(t.ctx, t.c, dst, lengths(in), src, lengths(out))
		})
	}},
	{"Alltoallv", varying | findsLengths, func(t trial) error {
		return sameParts(t.incoming())(coll.Alltoallv(t.ctx, t.c, t.outgoing()))
	}},
	{"AlltoallSparse", varying | findsLengths, func(t trial) error {
		sends := func(from, to int) bool { return (from+2*to+t.n)%3 != 0 }
		out, want := map[int][]affine{pml.ProcNull: junk(1)}, map[int][]affine{}
		for rank := range t.size {
			if sends(t.rank, rank) {
				out[rank] = t.pair(t.rank, rank)
			}
			if sends(rank, t.rank) {
				want[rank] = t.pair(rank, t.rank)
			}
		}
		got, err := coll.AlltoallSparse(t.ctx, t.c, out)
		if err == nil && !maps.EqualFunc(got, want, slices.Equal) {
			return errWrong
		}
		return err
	}},
	{"Gatherw", rooted | varying, func(t trial) error {
		dst, src := t.layOut(onRoot(t, each(t, t.own)), false), t.layOut([][]affine{t.own(t.rank)}, true)
		if t.wait != nil {
			return dst.check(t.wait(coll.Igatherw(t.c, dst.buffers, src.buffers[0], t.root)))
		}
		return dst.check(coll.Gatherw(t.ctx, t.c, dst.buffers, src.buffers[0], t.root))
	}},
	{"Scatterw", rooted | varying, func(t trial) error {
		dst, src := t.layOut([][]affine{t.own(t.rank)}, false), t.layOut(onRoot(t, each(t, t.own)), true)
		if t.wait != nil {
			return dst.check(t.wait(coll.Iscatterw(t.c, dst.buffers[0], src.buffers, t.root)))
		}
		return dst.check(coll.Scatterw(t.ctx, t.c, dst.buffers[0], src.buffers, t.root))
	}},
	{"Allgatherw", varying, func(t trial) error {
		dst, src := t.layOut(each(t, t.own), false), t.layOut([][]affine{t.own(t.rank)}, true).buffers[0]
		if t.inPlace {
			src = dst.buffers[t.rank]
			src.UnpackAt(bytesOf(t.own(t.rank)), 0)
		}
		if t.wait != nil {
			return dst.check(t.wait(coll.Iallgatherw(t.c, dst.buffers, src)))
		}
		return dst.check(coll.Allgatherw(t.ctx, t.c, dst.buffers, src))
	}},
	{"Alltoallw", varying, func(t trial) error {
		dst, src := t.layOut(t.incoming(), false), t.layOut(t.outgoing(), true)
		if t.wait != nil {
			return dst.check(t.wait(coll.Ialltoallw(t.c, dst.buffers, src.buffers)))
		}
		return dst.check(coll.Alltoallw(t.ctx, t.c, dst.buffers, src.buffers))
	}},
}
