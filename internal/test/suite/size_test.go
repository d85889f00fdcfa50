package suite_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

var sizeScenarios = []scenario{
	{name: "EverySizeNearAThresholdArrives", ranks: 2, run: everySizeNearAThresholdArrives},
	{name: "LayoutModeArrivalAndRoomAllCombine", ranks: 2, run: layoutModeArrivalAndRoomAllCombine},
	{name: "LargeMessagesCrossEachOther", ranks: 2, run: largeMessagesCrossEachOther},
	{name: "TruncationFillsTheBufferAndNoMore", ranks: 2, run: truncationFillsTheBufferAndNoMore},
	{name: "EveryReceiveReportsTruncation", ranks: 2, run: everyReceiveReportsTruncation},
	{name: "EveryWaitReportsTruncation", ranks: 2, run: everyWaitReportsTruncation},
	{name: "EmptyMessagesAreReal", ranks: 2, run: emptyMessagesAreReal},
	{name: "MessagesAreBytes", ranks: 2, run: messagesAreBytes},
}

// Thresholds lie at powers of two, less some header.
func everySizeNearAThresholdArrives(_ context.Context, t *T, world *mpi.Comm) {
	step := 1
	if testing.Short() {
		step = 8
	}
	for edge := 128; edge <= 128<<10; edge *= 2 {
		for size := edge - 96; size <= edge+step; size += step {
			if t.at("%d bytes", size); world.Rank() == 0 {
				t.send(1, 0, size, size)
			} else {
				t.expect(0, 0, size, size)
			}
		}
	}
}

// A layout spreads a message of n bytes over memory of 2n+8.
type layout struct {
	name   string
	buffer func(memory []byte, n int) mpi.Buffer
	place  func(i, n int) int // where byte i lies
}

var layouts = []layout{
	{
		"contiguous",
		func(memory []byte, n int) mpi.Buffer { return mpi.Slice(memory[3:][:n]) },
		func(i, _ int) int { return 3 + i },
	},
	{
		"strided",
		func(memory []byte, n int) mpi.Buffer {
			return mpi.View(memory, datatype.Vector(n, 1, 2, datatype.Of[byte]()), 1)
		},
		func(i, _ int) int { return 2 * i },
	},
	{
		"joined",
		func(memory []byte, n int) mpi.Buffer {
			return mpi.Join(mpi.Slice(memory[n:][:n/3]), mpi.Join(), mpi.Slice(memory[:n-n/3]))
		},
		func(i, n int) int {
			if i < n/3 {
				return n + i
			}
			return i - n/3
		},
	},
}

// spread returns memory for n bytes that holds as much of data as fits.
//
//go:norace
func (l layout) spread(data []byte, n int) []byte {
	memory := blank(2*n + 8)
	for i, b := range data[:min(n, len(data))] {
		memory[l.place(i, n)] = b
	}
	return memory
}

// A transfer is one message from rank 0 to rank 1.
type transfer struct {
	size, room    int
	from, to      layout
	mode          mode
	receiverFirst bool
}

func (x transfer) run(t *T) {
	t.at("%d bytes %s into %d %s, %s, receiver first %v", x.size, x.from.name, x.room, x.to.name, x.mode.name, x.receiverFirst)
	data := payload(x.size+x.room, x.size)
	var req mpi.Request
	if t.world.Rank() == 0 {
		memory := x.from.spread(data, x.size)
		t.startInOrder(x.receiverFirst, true, func() { req = x.mode.isend(t.world, x.from.buffer(memory, x.size), 1, 4) })
		t.wait(req)
		overwrite(memory)
		return
	}
	memory := x.to.spread(nil, x.room)
	t.startInOrder(x.receiverFirst, false, func() { req = t.world.Irecv(x.to.buffer(memory, x.room), 0, 4) })
	status, err := req.Wait(t.ctx)
	if x.room < x.size {
		t.is(err, mpi.ErrTruncated, x.size, x.room)
	} else {
		t.ok(err)
	}
	t.status(status, 0, 4, x.size)
	require.Equal(t, min(x.size, x.room), mpi.Count[byte](status))
	t.same(x.to.spread(data, x.room), memory)
}

func layoutModeArrivalAndRoomAllCombine(_ context.Context, t *T, _ *mpi.Comm) {
	var all []transfer
	for _, size := range []int{9, 20001, 140003} {
		for _, room := range []int{size, size + 5, size / 2} {
			for i := range len(layouts) * len(layouts) {
				for _, m := range []mode{standard, synchronous, buffered} {
					all = append(all, transfer{size, room, layouts[i/3], layouts[i%3], m, true},
						transfer{size, room, layouts[i/3], layouts[i%3], m, false})
				}
			}
		}
	}
	seeded(1).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	for _, x := range all[:count(len(all))] {
		x.run(t)
	}
}

func largeMessagesCrossEachOther(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 9<<20 + 13
	me, in := world.Rank(), make([]byte, size)
	status, err := world.Sendrecv(ctx, mpi.Slice(payload(me, size)), 1-me, 0, mpi.Slice(in), 1-me, 0)
	t.ok(err)
	t.status(status, 1-me, 0, size)
	t.same(payload(1-me, size), in)
}

func truncationFillsTheBufferAndNoMore(ctx context.Context, t *T, world *mpi.Comm) {
	const guard = 64
	for _, size := range []int{9, 64 << 10, large(4 << 20)} {
		for _, room := range []int{0, size / 2, size - 1} {
			for _, receiverFirst := range bothWays {
				t.at("%d bytes into %d, receiver first %v", size, room, receiverFirst)
				var req mpi.Request
				if world.Rank() == 0 {
					t.startInOrder(receiverFirst, true, func() { req = world.Isend(mpi.Slice(payload(1, size)), 1, 0) })
					t.send(1, 0, 2, min(size, 100000))
					t.wait(req)
					continue
				}
				in := blank(guard + room + guard)
				t.startInOrder(receiverFirst, false, func() { req = world.Irecv(mpi.Slice(in[guard:][:room]), 0, 0) })
				status, err := req.Wait(ctx)
				t.is(err, mpi.ErrTruncated, size, room)
				t.status(status, 0, 0, size)
				t.expect(0, 0, 2, min(size, 100000))
				t.same(slices.Concat(blank(guard), payload(1, room), blank(guard)), in)
			}
		}
	}
}

func everyReceiveReportsTruncation(ctx context.Context, t *T, world *mpi.Comm) {
	for _, recv := range allRecvCalls {
		for _, size := range []int{100, 100000} {
			if t.at("%s of %d bytes", recv.name, size); world.Rank() == 0 {
				t.ok(world.Ssend(ctx, mpi.Slice(payload(1, size)), 1, 2))
				continue
			}
			in := blank(size)
			status, err := recv.call(ctx, world, mpi.Slice(in[:size-3]), mpi.AnySource, mpi.AnyTag)
			t.is(err, mpi.ErrTruncated, size, size-3)
			t.status(status, 0, 2, size)
			t.same(slices.Concat(payload(1, size-3), blank(3)), in)
		}
	}
}

func everyWaitReportsTruncation(ctx context.Context, t *T, world *mpi.Comm) {
	check := func(i int, status mpi.Status, err error) {
		if t.status(status, 0, i, 100); i == 1 {
			t.is(err, mpi.ErrTruncated, 100, 37)
		} else {
			t.ok(err)
		}
	}
	byWaitAny := func(reqs []mpi.Request) {
		for range reqs {
			check(mpi.WaitAny(ctx, reqs...))
		}
	}
	byTest := func(reqs []mpi.Request) {
		for i, r := range reqs {
			t.until(func() bool {
				status, done, err := r.Test()
				if done {
					check(i, status, err)
				}
				return done
			})
		}
	}
	byWaitAll := func(reqs []mpi.Request) { t.is(mpi.WaitAll(ctx, reqs...), mpi.ErrTruncated, 100, 37) }
	for _, collect := range []func([]mpi.Request){byWaitAny, byTest, byWaitAll} {
		var reqs []mpi.Request
		in := [][]byte{blank(100), blank(37), blank(100)}
		for tag := range in {
			if world.Rank() == 0 {
				t.send(1, tag, tag, 100)
			} else {
				reqs = append(reqs, world.Irecv(mpi.Slice(in[tag]), 0, tag))
			}
		}
		if world.Rank() == 1 {
			collect(reqs)
			for tag := range in {
				t.same(payload(tag, len(in[tag])), in[tag])
			}
		}
	}
}

func emptyMessagesAreReal(ctx context.Context, t *T, world *mpi.Comm) {
	empties := []mpi.Buffer{
		mpi.Slice[byte](nil), mpi.Slice([]int64{}), mpi.Join(), mpi.View([]int32{1}, datatype.Of[int32](), 0),
	}
	for tag, empty := range empties {
		for i, send := range sendCalls() {
			t.at("buffer %d, %s", tag, send.name)
			if world.Rank() == 0 {
				t.barrier()
				t.ok(send.call(ctx, world, empty, 1, tag))
				continue
			}
			in := blank(8)
			var req mpi.Request
			if (i+tag)%2 == 0 {
				req = world.Irecv(mpi.Slice(in), mpi.AnySource, mpi.AnyTag)
				t.pending(req)
				t.barrier()
			} else {
				t.barrier()
				t.status(t.probe(mpi.AnySource, mpi.AnyTag), 0, tag, 0)
				req = world.Irecv(mpi.Slice(in), 0, tag)
			}
			t.status(t.wait(req), 0, tag, 0)
			t.same(blank(8), in)
		}
	}
}

func messagesAreBytes(ctx context.Context, t *T, world *mpi.Comm) {
	type point struct{ X, Y, Z int32 }
	if world.Rank() == 0 {
		t.ok(world.Send(ctx, mpi.Value(&point{1, 2, 3}), 1, 0))
		return
	}
	in := []uint32{9, 9, 9, 9}
	status, err := world.Recv(ctx, mpi.Slice(in), 0, 0)
	t.ok(err)
	require.Equal(t, []uint32{1, 2, 3, 9}, in)
	require.Equal(t, []int{12, 3, 1, 1},
		[]int{status.Bytes, mpi.Count[uint32](status), mpi.Count[point](status), mpi.Count[int64](status)})
}
