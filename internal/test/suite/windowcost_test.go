package suite_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

var windowCostScenarios = []scenario{
	{name: "WindowOperationsAllocateNothing", ranks: 2, run: windowOperationsAllocateNothing, only: func(c config) bool {
		return c.unforced() && (c.local() || c.transport == "tcp")
	}},
}

// The count is of the whole process, so it covers the target's side too.
func windowOperationsAllocateNothing(ctx context.Context, t *T, world *mpi.Comm) {
	pair, column := make([]int32, 2), datatype.Vector(2, 1, 2, datatype.Of[int32]())
	for _, kind := range t.windowKinds() {
		w := openWindow[int32](t, kind, 8)
		all := func() {
			t.ok(w.Lock(ctx, 1))
			t.ok(w.Put(pair, 1, 0))
			t.ok(w.PutView(mpi.Slice(pair), 1, 2, column, 1))
			t.ok(mpi.Accumulate(w, pair, 1, 6, mpi.AtomicMax))
			t.ok(w.Flush(ctx, 1))
			t.ok(w.Get(pair, 1, 0))
			t.ok(w.Unlock(ctx, 1))
			fetchAndOp(t, w, 1, 1, 6, mpi.AtomicSum)
			t.ok(errOf(mpi.CompareAndSwap(ctx, w, 0, 1, 1, 7)))
			t.ok(w.PutNotify(pair, 1, 0))
			t.ok(w.WaitNotify(ctx, 1))
			t.ok(w.FlushAll(ctx))
		}
		const runs = 200
		if world.Rank() == 0 {
			require.Zero(t, testing.AllocsPerRun(runs, all), kind)
		}
		for i := 0; i <= runs && world.Rank() == 1; i++ {
			t.ok(w.WaitNotify(ctx, 0))
			t.ok(w.PutNotify(nil, 0, 0))
		}
		t.ok(w.Close(ctx))
	}
}

var networkWindows = flag.Int("windows", 300, "how many windows are made and closed on each network transport")

func TestWindowsLeaveNothingBehind(t *testing.T) {
	onEach(t, func(t *testing.T, transport string) {
		windows := *networkWindows
		if transport == "shm" {
			windows = 10000
		}
		processJob{program: "many windows", transport: transport, argument: count(windows)}.run(t)
	})
}

// A footprint is what a process holds. Sizes are in KiB.
type footprint struct{ heap, resident, pageTables, pinned, mappings, descriptors int }

func (t *T) footprint() footprint {
	debug.FreeOSMemory()
	status, err := os.ReadFile("/proc/self/status")
	t.ok(err)
	kib := func(field string) int {
		n, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]))
		t.ok(err)
		return n
	}
	maps, err := os.ReadFile("/proc/self/maps")
	t.ok(err)
	descriptors, err := os.ReadDir("/proc/self/fd")
	t.ok(err)
	return footprint{
		liveHeap() >> 10, kib("VmRSS"), kib("VmPTE"), kib("VmPin") + kib("VmLck"), strings.Count(string(maps), "\n"), len(descriptors),
	}
}

// makeManyWindows gives each window parts that are long enough to be registered, and uses their memory.
func makeManyWindows(ctx context.Context, t *T, world *mpi.Comm) {
	const size, used = 300000, 20000
	other, memory := 1-world.Rank(), make([]byte, size)
	useWindows := func(n int) {
		for i := range n {
			var w *mpi.Window[byte]
			var err error
			if i%4 == 0 {
				w, err = mpi.WindowOver(ctx, world, memory)
			} else {
				w, err = mpi.NewWindow[byte](ctx, world, size)
			}
			t.ok(err)
			t.ok(w.Put(payload(i, used), other, 0))
			t.ok(w.Close(ctx))
		}
	}
	useWindows(count(300))
	before := t.footprint()
	useWindows(argument())
	after := t.footprint()
	growth := fmt.Sprintf("%d windows: %+v, then %+v", argument(), before, after)
	// The Go runtime may start a few threads meanwhile, and a link may add to its buffers.
	require.Less(t, after.heap-before.heap, 512, growth)
	require.Less(t, after.resident-before.resident, 16<<10, growth)
	require.Less(t, after.pageTables-before.pageTables, 512, growth)
	require.Less(t, after.pinned-before.pinned, 4<<10, growth)
	require.Less(t, after.mappings-before.mappings, 40, growth)
	require.LessOrEqual(t, after.descriptors, before.descriptors, growth)
	if world.Rank() == 0 {
		fmt.Println(growth)
	}
}

// A keyCounter is a link that knows which of its keys have not been withdrawn.
type keyCounter struct {
	mtl.Link
	live map[mtl.Key]bool
}

func (l *keyCounter) Publish(b []byte) (mtl.Key, error) {
	key, err := l.Link.(mtl.Publisher).Publish(b)
	l.live[key] = true
	return key, err
}

func (l *keyCounter) Withdraw(key mtl.Key) {
	l.Link.(mtl.Publisher).Withdraw(key)
	delete(l.live, key)
}

func TestLongTransfersGoByAKeyThatLastsAsLongAsItsWindow(t *testing.T) {
	const size = 100000
	open, links := mtltest.Memory(), make([]keyCounter, 2)
	j := startJob(t, config{"memory", auto}, 2, mpi.WithLink(func(cfg mtl.Config) (mtl.Link, error) {
		link, err := open(cfg)
		links[cfg.Self] = keyCounter{link, map[mtl.Key]bool{}}
		return &links[cfg.Self], err
	}))
	defer j.closeIfFailed(t)
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		other, live := 1-world.Rank(), links[world.Rank()].live
		for i, kind := range []windowKind{allocated, lent} {
			w := openWindow[byte](t, kind, 2*size)
			require.Len(t, live, 1)
			t.ok(w.Put(payload(0, size), other, 0))
			t.ok(w.Get(make([]byte, size), other, size))
			t.ok(w.Close(ctx))
			require.Empty(t, live)
			require.EqualValues(t, 2*size*(i+1), world.Job().Stats().Read.Bytes)
		}
	})
	j.close(t)
}
