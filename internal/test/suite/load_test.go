package suite_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

const floodSize = 1024

// peakMiB returns the most memory that this process has held.
func (t *T) peakMiB() int { return t.statusMiB("VmHWM") }

// statusMiB returns one of the kernel's counts of this process's memory.
func (t *T) statusMiB(name string) int {
	status, err := os.ReadFile("/proc/self/status")
	t.ok(err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+)`).FindSubmatch(status)[1]))
	t.ok(err)
	return kib >> 10
}

// flood sends at a receiver that sleeps first, and prints both ranks' peak memory.
func flood(ctx context.Context, t *T, world *mpi.Comm) {
	buf := make([]int, floodSize/8)
	t.barrier()
	before := t.peakMiB()
	if world.Rank() == 1 {
		time.Sleep(time.Duration(count(2000)) * time.Millisecond)
	}
	for i := range argument() {
		if world.Rank() == 0 {
			buf[0] = i
			t.ok(world.Send(ctx, mpi.Slice(buf), 1, 0))
		} else if t.ok(errOf(world.Recv(ctx, mpi.Slice(buf), 0, 0))); buf[0] != i {
			require.Equal(t, i, buf[0])
		}
	}
	require.Less(t, t.peakMiB()-before, 64, "MiB of growth")
	peaks := make([]int, 2)
	t.ok(mpi.Gather(ctx, world, peaks, []int{t.peakMiB()}, 0))
	if world.Rank() == 0 {
		fmt.Printf(floodReport, peaks[0], peaks[1])
	}
}

const floodReport = "peak MiB: sender %d, receiver %d\n"

func TestAFloodLeavesBothProcessesSmall(t *testing.T) {
	onEach(t, func(t *testing.T, transport string) {
		n := count(200000)
		if transport == "fabric:sockets" {
			n /= 2 // still past the bound on growth, in half the time
		}
		processJob{program: "flood", transport: transport, argument: n}.run(t)
	})
}

// BenchmarkFlood sends 1 GB in small messages at a receiver that first sleeps for 2 s.
func BenchmarkFlood(b *testing.B) {
	for _, transport := range processTransports() {
		b.Run(transport, func(b *testing.B) {
			var sender, receiver int
			for b.Loop() {
				o := processJob{program: "flood", transport: transport, argument: count(1 << 30 / floodSize)}.try(b)
				require.NoError(b, o.err, o.stderr)
				require.NoError(b, errOf(fmt.Sscanf(o.stdout, floodReport, &sender, &receiver)))
			}
			b.ReportMetric(float64(sender), "sender-MiB")
			b.ReportMetric(float64(receiver), "receiver-MiB")
		})
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// BenchmarkPending queues receives or unexpected messages, each on its own tag,
// and matches them newest first. A third of the receives name AnySource; one with
// AnyTag, for a rank that stays silent, stands ahead of every hundred.
func BenchmarkPending(b *testing.B) {
	for _, queue := range []string{"posted", "unexpected"} {
		for _, n := range []int{count(100_000), count(1_000_000)} {
			b.Run(fmt.Sprint(queue, "/", n), func(b *testing.B) {
				var cost pendingCost
				for b.Loop() {
					j := startJob(b, config{"shm", auto}, 3)
					j.each(b, cost.measure(n, queue == "posted"))
					j.close(b)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(cost.time.Nanoseconds())/float64(b.N*n), "ns/message")
				b.ReportMetric(float64(cost.bytes)/float64(b.N*n), "B/pending")
			})
		}
	}
}

type pendingCost struct {
	time  time.Duration
	bytes int
}

func (c *pendingCost) measure(n int, receiverFirst bool) body {
	return func(ctx context.Context, t *T, world *mpi.Comm) {
		memory, reqs, silent := make([]int, n), make([]mpi.Request, n), make([]mpi.Request, 0, n/100+1)
		start := func(i, tag int) {
			switch buf := mpi.Value(&memory[tag]); world.Rank() {
			case 0:
				memory[tag] = tag
				reqs[tag] = world.Isend(buf, 1, tag)
			case 1:
				if i%100 == 0 {
					silent = append(silent, world.Irecv(mpi.Join(), 2, mpi.AnyTag))
				}
				reqs[tag] = world.Irecv(buf, []int{0, 0, mpi.AnySource}[i%3], tag)
			}
		}
		// phase times f on all ranks, and returns how the heap has grown.
		phase := func(f func()) (growth int) {
			t.barrier()
			before := liveHeap()
			t.barrier()
			began := time.Now()
			f()
			if t.barrier(); world.Rank() == 1 {
				c.time += time.Since(began)
			}
			return liveHeap() - before
		}
		first := (world.Rank() == 1) == receiverFirst
		growth := phase(func() {
			for i := 0; i < n && first; i++ {
				start(i, i)
			}
		})
		phase(func() {
			for i := 0; i < n && !first; i++ {
				start(i, n-1-i)
			}
			t.ok(mpi.WaitAll(ctx, reqs...))
		})
		if world.Rank() == 1 {
			c.bytes += growth
			for tag, got := range memory {
				if got != tag {
					require.Equal(t, tag, got)
				}
			}
		}
		for _, r := range silent {
			r.Cancel()
			t.is(errOf(r.Wait(ctx)), mpi.ErrCanceled)
		}
	}
}
