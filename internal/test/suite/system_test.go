package suite_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
)

func TestReusedAddressesCarryNewData(t *testing.T) { processJob{program: "reuse"}.runOnEach(t) }

func TestTransfersGoOnWhileTheOnlyThreadComputes(t *testing.T) {
	processJob{program: "compute", env: []string{"GOMAXPROCS=1"}}.runOnEach(t)
}

func computeMeanwhile(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 1 {
		t.probe(0, 0)
		start := time.Now()
		t.expect(0, 0, 0, 8)
		t.expect(0, 0, 1, 8<<20)
		fmt.Printf("8 MiB came from a busy rank in %v\n", time.Since(start).Round(time.Millisecond))
		t.mark("received")
		return
	}
	small, large := world.Isend(mpi.Slice(payload(0, 8)), 1, 0), world.Isend(mpi.Slice(payload(1, 8<<20)), 1, 0)
	var received atomic.Bool
	go func() {
		defer received.Store(true)
		t.awaitMark("received")
	}()
	for !received.Load() { //nolint:revive // this is the computation
	}
	t.ok(mpi.WaitAll(ctx, small, large))
}

func TestRanksThatShareACoreTakeTurns(t *testing.T) {
	var allowed unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(0, &allowed))
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	for _, transport := range processTransports() {
		t.Run(transport, func(t *testing.T) {
			processJob{program: "barriers", transport: transport, ranks: 8, wrapper: []string{"taskset", "-c", strconv.Itoa(core)}}.run(t)
		})
	}
}

func manyBarriers(_ context.Context, t *T, world *mpi.Comm) {
	require.Equal(t, 1, runtime.NumCPU())
	t.barrier()
	start := time.Now()
	for range count(1000) {
		t.barrier()
	}
	if world.Rank() == 0 {
		fmt.Printf("%d barriers took %v\n", count(1000), time.Since(start).Round(time.Millisecond))
	}
}

func TestABlockedRankGivesItsCoreAway(t *testing.T) { processJob{program: "idle"}.runOnEach(t) }

func (t *T) usage() (usage unix.Rusage) {
	t.ok(unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return usage
}

func (t *T) cpuTime() time.Duration {
	usage := t.usage()
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func idleInRecv(_ context.Context, t *T, world *mpi.Comm) {
	const idle = 2 * time.Second
	randomBytes()
	if t.barrier(); world.Rank() == 0 {
		time.Sleep(idle)
		t.send(1, 0, 0, 8)
		return
	}
	before := t.cpuTime()
	t.expect(0, 0, 0, 8)
	used := t.cpuTime() - before
	fmt.Printf("%v in Recv took %v of CPU\n", idle, used)
	require.Less(t, used, idle/2, "the rank spins")
}

func TestSignalsWorkAsInAnyGoProgram(t *testing.T) { processJob{program: "signals"}.runOnEach(t) }

var nilPointer *int

func exchangeUnderSignals(ctx context.Context, t *T, world *mpi.Comm) {
	t.barrier()
	require.Panics(t, func() { *nilPointer = 1 })
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, unix.SIGTERM)
	t.ok(unix.Kill(os.Getpid(), unix.SIGTERM))
	<-terms

	t.ok(pprof.StartCPUProfile(io.Discard))
	defer pprof.StopCPUProfile()
	signaling, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for ; signaling.Err() == nil; time.Sleep(time.Millisecond) {
			threads, _ := os.ReadDir("/proc/self/task")
			for _, thread := range threads {
				id, _ := strconv.Atoi(thread.Name())
				_ = unix.Tgkill(os.Getpid(), id, unix.SIGURG) // it may have ended
			}
		}
	}()
	for i := range count(10000) {
		size := 8
		if i%100 == 0 {
			size = 1 << 20
		}
		for turn := range 2 {
			if turn == world.Rank() {
				t.send(1-turn, 0, i, size)
			} else {
				t.expect(turn, 0, i, size)
			}
		}
	}
}

func TestChildrenInheritNothingOfTheJob(t *testing.T) {
	inherited, err := exec.Command("ls", "/proc/self/fd").Output()
	require.NoError(t, err)
	processJob{program: "spawn", argument: len(strings.Fields(string(inherited)))}.runOnEach(t)
}

func spawnChildren(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 8 << 20
	var spawning atomic.Bool
	spawning.Store(true)
	inParallel(2-world.Rank(), func(g int) {
		if g == 1 {
			defer spawning.Store(false)
			for i := range count(50) {
				spawnChild(t, i%5 == 4)
			}
			return
		}
		in, other := make([]byte, size), 1-world.Rank()
		for round, more := 0, true; more; round++ {
			t.ok(errOf(world.Sendrecv(ctx, mpi.Slice(payload(round, size)), other, 0, mpi.Slice(in), other, 0)))
			t.same(payload(round, size), in)
			more = spawning.Load()
			t.ok(world.Bcast(ctx, mpi.Value(&more), 0))
		}
	})
}

func spawnChild(t *T, callsInit bool) {
	if callsInit {
		child := exec.Command("/proc/self/exe")
		child.Env = append(os.Environ(), programEnv+"=alone")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	output, err := exec.Command("ls", "-l", "/proc/self/fd").Output()
	t.ok(err)
	require.LessOrEqual(t, strings.Count(string(output), " -> "), argument(), "%s", output)
}

func checkJobOfOne(_ context.Context, t *T, world *mpi.Comm) {
	require.Equal(t, 1, world.Size())
	t.wait(t.fromSelf(8))
}
