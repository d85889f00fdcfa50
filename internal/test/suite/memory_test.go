package suite_test

import (
	"bytes"
	"context"
	"runtime"
	"runtime/debug"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
)

var memoryScenarios = []scenario{
	{
		name: "MemoryComesBackAfterABurst", ranks: 2, run: memoryComesBackAfterABurst, own: settings{},
		only: func(c config) bool { return c.unforced() && c.transport == "memory" },
	},
	{name: "SendBuffersMayBeReadOnly", ranks: 2, run: sendBuffersMayBeReadOnly},
	{name: "StackBuffersSurviveAGrowingStack", ranks: 2, run: stackBuffersSurviveAGrowingStack},
	{name: "DroppedRequestsCompleteAndAreFreed", ranks: 2, run: droppedRequestsCompleteAndAreFreed},
	{name: "AllocatedMemoryCarriesMessages", ranks: 2, run: allocatedMemoryCarriesMessages, own: settings{}},
	{name: "SmallMessagesAllocateNothing", ranks: 2, run: smallMessagesAllocateNothing, only: config.unforced},
}

// Each kind of burst fills another structure, and a receive that stays pending must not keep it large.
func memoryComesBackAfterABurst(ctx context.Context, t *T, world *mpi.Comm) {
	const burst, mostKept = 300_000, 24 << 20 // The pools of both ranks keep some records.
	before := liveHeap()
	standing := world.Irecv(mpi.Join(), mpi.AnySource, burst)
	for _, kind := range []struct{ receiverFirst, reversed bool }{{true, false}, {true, true}, {false, true}} {
		t.at("%+v", kind)
		reqs := make([]mpi.Request, burst)
		t.startInOrder(kind.receiverFirst, world.Rank() == 0, func() {
			for i := range reqs {
				switch {
				case world.Rank() == 0:
					reqs[i] = world.Isend(mpi.Join(), 1, i)
				case kind.reversed:
					reqs[i] = world.Irecv(mpi.Join(), 0, burst-1-i)
				default:
					reqs[i] = world.Irecv(mpi.Join(), 0, i)
				}
			}
		})
		t.ok(mpi.WaitAll(ctx, reqs...))
		t.barrier()
	}
	if t.barrier(); world.Rank() == 0 {
		require.Less(t, liveHeap()-before, mostKept)
	}
	standing.Cancel()
}

func sendBuffersMayBeReadOnly(ctx context.Context, t *T, world *mpi.Comm) {
	const most = 1 << 20
	memory, err := unix.Mmap(-1, 0, most, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	t.ok(err)
	copy(memory, payload(1, most))
	t.ok(unix.Mprotect(memory, unix.PROT_READ))
	var reqs []mpi.Request
	for _, size := range []int{8, 50000, most} {
		for _, m := range modes {
			if world.Rank() == 0 {
				reqs = append(reqs, m.isend(world, mpi.Slice(memory[:size]), 1, 0))
			} else {
				t.expect(0, 0, 1, size)
			}
		}
	}
	t.same(payload(1, most), memory)
	t.ok(mpi.WaitAll(ctx, reqs...))
	t.ok(unix.Munmap(memory))

	const constant = "the linker puts this where nobody may write"
	in := blank(len(constant))
	if t.pass(mpi.Slice(unsafe.Slice(unsafe.StringData(constant), len(constant))), mpi.Slice(in)) {
		require.Equal(t, constant, string(in))
	}
}

//go:noinline
func growStack(depth int) byte {
	var frame [1024]byte
	if frame[depth%len(frame)] = 1; depth > 0 {
		return growStack(depth-1) + frame[0]
	}
	return 0
}

// A buffer that the compiler wrongly left on the stack would move while it is lent.
func stackBuffersSurviveAGrowingStack(_ context.Context, t *T, world *mpi.Comm) {
	inParallel(1, func(int) {
		var out, in [4]int64
		out[3] = 42
		other := 1 - world.Rank()
		recv := world.Irecv(mpi.Slice(in[:]), other, 0)
		growStack(200)
		t.barrier()
		send := world.Issend(mpi.Value(&out), other, 0)
		growStack(800)
		t.wait(send)
		t.wait(recv)
		require.EqualValues(t, 42, in[3])
	})
}

func droppedRequestsCompleteAndAreFreed(_ context.Context, t *T, world *mpi.Comm) {
	other, sizes := 1-world.Rank(), []int{64, 50000, 1 << 20}
	var lent []weak.Pointer[byte]
	lend := func(b []byte) mpi.Buffer {
		lent = append(lent, weak.Make(&b[0]))
		return mpi.Slice(b)
	}
	for i, size := range sizes {
		world.Irecv(lend(blank(size)), other, 1)
		for _, m := range modes[:2] {
			m.isend(world, lend(bytes.Clone(payload(i, size))), other, 0)
		}
	}
	runtime.GC()
	t.barrier()
	for i, size := range sizes {
		t.ok(world.Ssend(t.ctx, lend(bytes.Clone(payload(i, size))), other, 1))
		t.expect(other, 0, i, size)
		t.expect(other, 0, i, size)
	}
	for i, p := range lent {
		t.at("buffer %d is never freed", i)
		t.until(func() bool {
			if p.Value() != nil {
				runtime.GC()
			}
			return p.Value() == nil
		})
	}
}

func allocatedMemoryCarriesMessages(ctx context.Context, t *T, world *mpi.Comm) {
	const n = 2 << 20
	job, other := world.Job(), 1-world.Rank()
	t.is(errOf(mpi.Alloc[byte](job, -1)), mpi.ErrInvalid, -1)
	t.is(errOf(mpi.Alloc[*int](job, 1)), mpi.ErrInvalid, "pointer")
	require.Error(t, errOf(mpi.Alloc[int64](job, 1<<61)))
	none, err := mpi.Alloc[float64](job, 0)
	t.ok(err)
	require.Empty(t, none)

	memory, err := mpi.Alloc[byte](job, 2*n)
	t.ok(err)
	t.same(make([]byte, 2*n), memory)
	for round, size := range []int{8, 100001, n - 5, n - 5} {
		out, in := memory[3:][:size], memory[n+5:][:size]
		copy(out, payload(round+other, size))
		t.ok(errOf(world.Sendrecv(ctx, mpi.Slice(out), other, 0, mpi.Slice(in), other, 0)))
		t.same(payload(round+world.Rank(), size), in)
	}
	t.ok(t.close())
	runtime.GC()
	t.same(payload(3+world.Rank(), n-5), memory[n+5:])
	t.is(errOf(mpi.Alloc[byte](job, 1)), mpi.ErrClosed)
}

// The count is of the whole process, and is rounded down. So there must be far more runs
// than the allocations of a new thread or of the library's periodic work.
func smallMessagesAllocateNothing(ctx context.Context, t *T, world *mpi.Comm) {
	other, runs := 1-world.Rank(), max(t.bulkCount(1000), 300)
	out, in := make([]int64, 1), make([]int64, 1)
	send, recv := world.SendInit(mpi.Slice(out), other, 0), world.RecvInit(mpi.Slice(in), other, 0)
	for _, exchange := range []struct {
		name string
		run  func()
	}{
		{"Send and Recv", func() {
			for turn := range 2 {
				if turn == world.Rank() {
					t.ok(world.Send(ctx, mpi.Slice(out), other, 0))
				} else {
					t.ok(errOf(world.Recv(ctx, mpi.Slice(in), other, 0)))
				}
			}
		}},
		{"Isend and Irecv", func() {
			t.ok(mpi.WaitAll(ctx, world.Irecv(mpi.Slice(in), other, 0), world.Isend(mpi.Slice(out), other, 0)))
		}},
		{"WaitAny and WaitAllStatus", func() {
			var statuses [2]mpi.Status
			recv, send := world.Irecv(mpi.Slice(in), other, 0), world.Isend(mpi.Slice(out), other, 0)
			t.ok(errOf2(mpi.WaitAny(ctx, recv, send)))
			t.ok(mpi.WaitAllStatus(ctx, statuses[:], recv, send))
		}},
		{"Sendrecv", func() { t.ok(errOf(world.Sendrecv(ctx, mpi.Value(&out[0]), other, 0, mpi.Value(&in[0]), other, 0))) }},
		{"Start", func() { t.ok(mpi.WaitAll(ctx, recv.Start(), send.Start())) }},
	} {
		if world.Rank() == 0 {
			require.Zero(t, testing.AllocsPerRun(runs, exchange.run), exchange.name)
			continue
		}
		for range runs + 1 {
			exchange.run()
		}
	}
}

// reusedAddressesCarryNewData would catch a cache of registrations by address.
func reusedAddressesCarryNewData(_ context.Context, t *T, world *mpi.Comm) {
	const size = 8 << 20
	exchange := func(round int, memory []byte) {
		if world.Rank() == 0 {
			copy(memory, payload(round, size))
		}
		if t.pass(mpi.Slice(memory), mpi.Slice(memory)) {
			t.same(payload(round, size), memory)
		}
	}
	for round := range count(100) {
		memory := make([]byte, size)
		if round%10 == 1 { // A link may cache the registration of a slice that it sees again.
			exchange(round+100, memory)
		}
		exchange(round, memory)
		debug.FreeOSMemory()
	}
	// Mapping over the old pages unmaps them, and leaves no gap for another thread to take.
	var address unsafe.Pointer
	flags := unix.MAP_PRIVATE | unix.MAP_ANON
	for round := range count(100) {
		var err error
		address, err = unix.MmapPtr(-1, 0, address, size, unix.PROT_READ|unix.PROT_WRITE, flags)
		t.ok(err)
		flags |= unix.MAP_FIXED
		exchange(round, unsafe.Slice((*byte)(address), size))
	}
	t.ok(unix.MunmapPtr(address, size))
}
