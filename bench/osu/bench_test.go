package osu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func newShortBenchmark(t *testing.T, name string, o Options) *Benchmark {
	t.Helper()
	o.Iterations, o.Warmup = "4", "1"
	b, err := New(name, o)
	require.NoError(t, err)
	return b
}

// run returns what all ranks wrote, and what each rank's Run returned.
func run(t *testing.T, b *Benchmark, ranks int) (string, []error) {
	t.Helper()
	outputs, errs := make([]bytes.Buffer, ranks), make([]error, ranks)
	mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
		errs[world.Rank()] = b.Run(ctx, world, &outputs[world.Rank()])
		return nil
	})
	for _, other := range outputs[1:] {
		require.Empty(t, other.String(), "only rank 0 reports")
	}
	return outputs[0].String(), errs
}

func output(t *testing.T, b *Benchmark, ranks int) string {
	t.Helper()
	text, errs := run(t, b, ranks)
	require.Equal(t, make([]error, ranks), errs)
	return text
}

var (
	figures   = regexp.MustCompile(` *\d+\.\d\d`)
	transport = regexp.MustCompile(`on transport \S.*`)
)

// shape replaces each figure in a row with an N that ends in the same column.
func shape(text string) string {
	text = transport.ReplaceAllString(text, "on transport T")
	return figures.ReplaceAllStringFunc(text, func(s string) string { return fmt.Sprintf("%*s", len(s), "N") })
}

func TestOutputHasOSUsShape(t *testing.T) {
	const (
		datatype = "# Datatype: MPI_CHAR.\n"
		row      = "8                          N"
		latency  = datatype + "# Size       Avg Latency(us)\n" + row
		overall  = "# Overall = Coll. Init + Compute + MPI_Test + MPI_Wait\n\n"
		next     = "                 N"
		overlap  = overall + datatype + "# Size           Overall(us)       Compute(us)    Pure Comm.(us)        Overlap(%)\n" + row + next + next + next
		bw       = datatype + "# Size      Bandwidth (MB/s)\n" + row
		window   = "# Window creation: MPI_Win_allocate\n# Synchronization: MPI_Win_flush\n"
		oneSided = window + datatype + "# Size          Latency (us)\n"
	)
	eight := Options{Sizes: "8:8"}
	covered := map[string]bool{}
	for _, c := range []struct {
		name, title string
		options     Options
		rest        string
	}{
		{"latency", "Latency", eight, latency},
		{"bw", "Bandwidth", eight, bw},
		{"bibw", "Bi-Directional Bandwidth", eight, bw},
		{"mbw_mr", "Multiple Bandwidth / Message Rate", eight, "# [ pairs: 1 ] [ window size: 64 ]\n" + datatype +
			"# Size                  MB/s        Messages/s\n" + row + "                 N"},
		{"multi_lat", "Multi Latency", eight, latency},
		{"latency_mt", "Multi-threaded Latency", eight, "# Number of Sender threads: 1\n# Number of Receiver threads: 2\n" + latency},
		{"barrier", "Barrier Latency", Options{}, "# Avg Latency(us)\n                N"},
		{"bcast", "Broadcast Latency", eight, latency},
		{"reduce", "Reduce Latency", eight, latency},
		{"allreduce", "Allreduce Latency", eight, latency},
		{"allgather", "Allgather Latency", eight, latency},
		{"alltoall", "All-to-All Personalized Exchange Latency", eight, latency},
		{"gather", "Gather Latency", eight, latency},
		{"scatter", "Scatter Latency", eight, latency},
		{"reduce_scatter", "Reduce_scatter Latency", eight, latency},
		{"ibarrier", "Non-blocking Barrier Latency", Options{}, overall +
			"# Overall(us)       Compute(us)    Pure Comm.(us)        Overlap(%)\n            N" + next + next + next},
		{"ibcast", "Non-Blocking Broadcast Latency", eight, overlap},
		{"iallreduce", "Non-blocking Allreduce Latency", eight, overlap},
		{"ialltoall", "Non-blocking All-to-All Latency", eight, overlap},
		{"put_latency", "_Put Latency", eight, oneSided + row},
		{"get_latency", "_Get latency", eight, oneSided + row},
		{"put_bw", "_Put Bandwidth", eight, window + bw},
		{"get_bw", "_Get Bandwidth", eight, window + bw},
		{"acc_latency", "_Accumulate latency", eight, oneSided + row},
		{"fop_latency", "_Fetch_and_op latency", Options{}, oneSided + "1" + row[1:]},
		{"cas_latency", "_Compare_and_swap latency", eight, "# No effect on cas_latency: -m\n" + oneSided + "1" + row[1:]},

		{"latency", "Latency", Options{Sizes: "8:8", Window: "2", Full: true}, "# No effect on latency: -W -f\n" + latency},
		{"iallreduce", "Non-blocking Allreduce Latency", Options{Sizes: "8:8", Full: true, Validate: true}, overall + datatype +
			"# Size           Overall(us)       Compute(us)    Coll. Init(us)      MPI_Test(us)      MPI_Wait(us)" +
			"    Pure Comm.(us)     Min Comm.(us)     Max Comm.(us)        Overlap(%)        Validation\n" +
			row + strings.Repeat(next, 8) + "              Pass"},
		{"bw", "Bandwidth", Options{Sizes: "8:8", Tails: true}, datatype +
			"# Size      Bandwidth (MB/s) P50 Tail BW(MB/s) P90 Tail BW(MB/s) P99 Tail BW(MB/s)\n" +
			row + "                 N                 N                 N"},
		{"bcast", "Broadcast Latency", Options{Sizes: "8:8", Full: true, Validate: true, Tails: true}, datatype +
			"# Size       Avg Latency(us)   Min Latency(us)   Max Latency(us)        Iterations        Validation" +
			"  P50 Tail Lat(us)  P90 Tail Lat(us)  P99 Tail Lat(us)\n" +
			row + "                 N                 N                 4              Pass" +
			"                 N                 N                 N"},
	} {
		covered[c.name] = true
		t.Run(c.name, func(t *testing.T) {
			want := strings.Replace("# OSU MPI "+c.title, " _", "_", 1) + " Test v7.4\n# This is weft's implementation, on transport T\n" + c.rest + "\n"
			assert.Equal(t, want, shape(output(t, newShortBenchmark(t, "osu_"+c.name, c.options), 2)))
		})
	}
	assert.Len(t, covered, len(Names()))
}

// withData lists the benchmarks that move data of any size, each with the most ranks it is tested on.
func withData() map[*kind]int {
	ranks := map[*kind]int{}
	for _, k := range kinds {
		for n := 2; n <= 5 && k.hasSizes(); n++ {
			if k.ranks.allows(n) {
				ranks[k] = n
			}
		}
	}
	return ranks
}

func TestEveryBenchmarkValidates(t *testing.T) {
	for k, ranks := range withData() {
		t.Run(k.name, func(t *testing.T) {
			b := newShortBenchmark(t, k.name, Options{Sizes: "0:64k", Window: "3", Threads: "3:2", Validate: true})
			assert.Equal(t, 18, strings.Count(output(t, b, ranks), "Pass\n"))
		})
	}
}

// corruptLastMessage damages what arrives in the last iteration of the size 256.
func corruptLastMessage(b *Benchmark, damage func(now, before []byte)) {
	k := *b.kind
	honest := k.workers
	k.workers = func(s setup) []*worker {
		workers := honest(s)
		for _, p := range workers {
			if step := p.step; b.isOneSided() { // The target's step would end before the data has come.
				p.step = func(ctx context.Context, iteration int) error {
					return errors.Join(step(ctx, iteration), s.world.Barrier(ctx))
				}
			}
			if step := p.step; len(p.receives) > 0 && s.size == 256 {
				data, before := p.receives[len(p.receives)-1].data, make([]byte, s.size)
				p.step = func(ctx context.Context, iteration int) error {
					err := step(ctx, iteration)
					if iteration == 4 {
						damage(data, before)
					}
					copy(before, data)
					return err
				}
			}
		}
		return workers
	}
	b.kind = &k
}

func TestValidationCatchesWrongData(t *testing.T) {
	for name, damage := range map[string]func(now, before []byte){
		"OneBit":  func(now, _ []byte) { now[13] ^= 4 },
		"Stale":   func(now, before []byte) { copy(now, before) },
		"Shifted": func(now, _ []byte) { copy(now[8:16], now[16:]) },
	} {
		for k, ranks := range withData() {
			t.Run(name+"/"+k.name, func(t *testing.T) {
				b := newShortBenchmark(t, k.name, Options{Sizes: "128:512", Window: "3", Validate: true})
				corruptLastMessage(b, damage)
				text, errs := run(t, b, ranks)
				assert.Regexp(t, `\n128 .*Pass\n256 .*Fail\n$`, text)
				for _, err := range errs {
					assert.ErrorIs(t, err, ErrValidation)
				}
			})
		}
	}
}

func TestAMessageThatNeverCameFailsEvenAtOneByte(t *testing.T) {
	p := newPayload(make([]byte, 1), message{0, 1, 0})
	for iteration := range 2000 {
		p.write(iteration)
		require.True(t, p.isCorrect(iteration))
		p.invalidate(iteration + 1)
		require.False(t, p.isCorrect(iteration+1))
	}
}

func TestEachMessageHasItsOwnContent(t *testing.T) {
	data := make([]byte, 19)
	newPayload(data, message{0, 1, 0}).write(0)
	for _, other := range []message{{1, 0, 0}, {2, 1, 0}, {0, 2, 0}, {0, 1, 1}} {
		assert.False(t, newPayload(data, other).isCorrect(0), other)
	}
}

func TestJSONHoldsTheTablesFigures(t *testing.T) {
	var doc struct {
		Benchmark, Transport string
		Ranks, Window        int
		Results              []struct {
			Size, Iterations int
			Validation       string
			MB               float64 `json:"mb_per_s"`
			Messages         float64 `json:"messages_per_s"`
			P99              float64 `json:"p99_mb_per_s"`
		}
	}
	b := newShortBenchmark(t, "mbw_mr", Options{Sizes: "1k:2k", Window: "5", Validate: true, Tails: true, JSON: true})
	require.NoError(t, json.Unmarshal([]byte(output(t, b, 4)), &doc))
	assert.Equal(t, []any{"mbw_mr", 4, 5}, []any{doc.Benchmark, doc.Ranks, doc.Window})
	assert.NotEmpty(t, doc.Transport)
	require.Len(t, doc.Results, 2)
	for i, r := range doc.Results {
		assert.Equal(t, []any{1024 << i, 4, "Pass"}, []any{r.Size, r.Iterations, r.Validation})
		assert.InEpsilon(t, r.Messages*float64(r.Size)/1e6, r.MB, 1e-9)
		assert.Positive(t, r.P99)
	}
}

func TestFiguresFollowOSUsFormulas(t *testing.T) {
	for _, c := range []struct {
		name           string
		micros         []float64 // per iteration, by rank
		mean, min, max float64
	}{
		{"latency", []float64{10, 99}, 5, 5, 5},
		{"multi_lat", []float64{10, 30, 99, 99}, 10, 5, 15},
		{"bw", []float64{64, 99}, 1000, 1000, 1000},
		{"bibw", []float64{64, 99}, 2000, 2000, 2000},
		{"mbw_mr", []float64{64, 64, 99, 99}, 2000, 2000, 2000},
		{"bcast", []float64{1, 2, 6}, 3, 1, 6},
	} {
		var results []rankResult
		for _, us := range c.micros {
			results = append(results, rankResult{seconds: us / 1e6})
		}
		r := newShortBenchmark(t, c.name, Options{}).combine(results, 1000)
		assert.InEpsilonSlice(t, []float64{c.mean, c.min, c.max}, []float64{r.mean, r.min, r.max}, 1e-9, c.name)
	}
}

func TestOverlapFollowsOSUsFormula(t *testing.T) {
	o := overlapRow{pure: row{mean: 40}, compute: 42}
	assert.InDeltaSlice(t, []float64{100, 75, 0}, []float64{o.percent(42), o.percent(52), o.percent(99)}, 1e-9)
}

func TestANonblockingCollectiveComputesForItsPureTime(t *testing.T) {
	var doc struct{ Results []map[string]float64 }
	b := newShortBenchmark(t, "ialltoall", Options{Sizes: "1k:1k", Full: true, JSON: true})
	require.NoError(t, json.Unmarshal([]byte(output(t, b, 3)), &doc))
	r := doc.Results[0]
	const rounding = 0.002 // of microseconds to whole nanoseconds
	assert.Positive(t, r["latency_us"])
	assert.GreaterOrEqual(t, r["compute_us"]+rounding, r["latency_us"])
	assert.GreaterOrEqual(t, r["overall_us"]+rounding, r["init_us"]+r["compute_us"]+r["wait_us"])
}

func TestTailsAreNearestRankPercentiles(t *testing.T) {
	p := new(worker)
	for us := 200.0; us > 0; us-- {
		p.samples = append(p.samples, us/1e6)
	}
	tails := newShortBenchmark(t, "bcast", Options{}).rankResult([]*worker{p}, 8, 2).tails
	assert.InEpsilonSlice(t, []float64{100, 180, 198}, tails[:], 1e-9)
}

func TestTheWrongNumberOfRanksIsAnErrorOnEveryRank(t *testing.T) {
	for _, c := range []struct {
		name  string
		ranks int
		want  string
	}{
		{"latency", 3, "latency needs exactly 2 ranks, and this job has 3"},
		{"mbw_mr", 3, "mbw_mr needs an even number of ranks, and this job has 3"},
		{"barrier", 1, "barrier needs at least 2 ranks, and this job has 1"},
	} {
		text, errs := run(t, newShortBenchmark(t, c.name, Options{}), c.ranks)
		assert.Empty(t, text)
		for _, err := range errs {
			assert.EqualError(t, err, c.want)
		}
	}
}

func TestSizesBeyondMemoryAreRefusedBeforeAnyRuns(t *testing.T) {
	for k := range withData() {
		text, errs := run(t, newShortBenchmark(t, k.name, Options{Sizes: "32T"}), 2)
		assert.Empty(t, text)
		assert.ErrorContains(t, errs[0], "too large for memory")
	}
	assert.NoError(t, newShortBenchmark(t, "alltoall", Options{}).Check(2, 2))
	assert.ErrorContains(t, newShortBenchmark(t, "alltoall", Options{}).Check(1<<16, 4096), "too large for memory")
}

func TestAFailedWriteIsAnError(t *testing.T) {
	b := newShortBenchmark(t, "barrier", Options{JSON: true})
	closed, w := io.Pipe()
	closed.Close()
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		err := b.Run(ctx, world, w)
		if world.Rank() == 0 {
			assert.ErrorIs(t, err, io.ErrClosedPipe)
			return nil
		}
		return err
	})
}
