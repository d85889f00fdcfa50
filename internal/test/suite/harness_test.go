package suite_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
)

// hangTimeout guards against hangs, also on an emulated machine under load.
var hangTimeout = flag.Duration("hang-timeout", 2*time.Minute, "how long one scenario may take before it counts as hung")

// sharedRanks is the size of the job that most scenarios share.
const sharedRanks = 4

// A body is the program that each rank of a test runs.
type body func(ctx context.Context, t *T, world *mpi.Comm)

// A scenario is one rule, as the program that every rank runs.
type scenario struct {
	name  string
	ranks int
	run   body
	only  func(config) bool // nil means everywhere
	// own, if not nil, asks for a job of its own with these settings, whose ranks
	// share this process. The scenario may close it.
	own settings
}

func scenarios() []scenario {
	return slices.Concat(orderScenarios, sizeScenarios, modeScenarios, requestScenarios, contextScenarios,
		probeScenarios, datatypeScenarios, memoryScenarios, misuseScenarios, closeScenarios, statsScenarios, hostScenarios,
		collectiveScenarios, windowScenarios, windowRDMAScenarios)
}

func (s scenario) runsOn(c config) bool { return s.only == nil || s.only(c) }

func TestScenarios(t *testing.T) {
	if isLaunched() {
		runAsLaunchedRank(t)
		return
	}
	for _, c := range configs() {
		t.Run(c.String(), func(t *testing.T) {
			var shared *job
			for i, s := range scenarios() {
				if !s.runsOn(c) {
					continue
				}
				t.Run(s.name, func(t *testing.T) {
					if s.own != nil {
						runAlone(t, c, s)
						return
					}
					if shared == nil {
						shared = startJob(t, c, sharedRanks)
					}
					j := shared
					shared = nil // a failure leaves the job in no state to go on
					defer j.closeIfFailed(t)
					j.runShared(t, s, i)
					shared = j
				})
			}
			if shared != nil {
				shared.close(t)
			}
		})
	}
}

// runAlone runs s on a job of its own. On two hosts the job may have more ranks than s
// needs, so that both links are open. Those ranks go straight to Close.
func runAlone(t *testing.T, c config, s scenario) {
	ranks := s.ranks
	if c.twoHosts() {
		ranks = max(ranks, twoHostRanks)
	}
	j := startJob(t, c, ranks, s.own.options()...)
	defer j.closeIfFailed(t)
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		if ranks > s.ranks && !t.split(world.Rank(), s.ranks) {
			_ = t.close() // what Close reports is for the scenario's own ranks to check
			return
		}
		if s.run(ctx, t, t.world); !t.closed {
			t.ok(t.close())
		}
	})
}

func isLaunched() bool { return os.Getenv("WEFT_TEST_LAUNCHED") == "1" }

// runAsLaunchedRank is the only test of a binary that a launcher has started.
func runAsLaunchedRank(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), *hangTimeout)
	defer cancel()
	own, err := mpi.Init(ctx)
	require.NoError(t, err)
	require.GreaterOrEqual(t, own.World().Size(), sharedRanks, "start the job on more ranks")
	j := &job{config{own.Transport(), auto}, []*mpi.Comm{own.World()}}
	for _, p := range []protocol{eager, stream, read} {
		if strings.EqualFold(os.Getenv("WEFT_PROTOCOL"), p.force) {
			j.protocol = p
		}
	}
	for i, s := range scenarios() {
		if s.own == nil && s.runsOn(j.config) && !t.Run(s.name, func(t *testing.T) { j.runShared(t, s, i) }) {
			return // the exit status makes the launcher end the others
		}
	}
	j.each(t, func(_ context.Context, t *T, _ *mpi.Comm) { t.barrier() })
	j.close(t)
}

// A job is those ranks of one job that live in this process.
type job struct {
	config
	worlds []*mpi.Comm
}

func startJob(t testing.TB, c config, ranks int, opts ...mpi.Option) *job {
	return launchJob(t, c, ranks, func(*rank.Launch) {}, opts...)
}

// launchJob is startJob with a function that adjusts what each rank gets from the launcher.
func launchJob(t testing.TB, c config, ranks int, adjust func(*rank.Launch), opts ...mpi.Option) *job {
	ctx, cancel := context.WithTimeout(context.Background(), *hangTimeout)
	defer cancel()
	j, launcher, errs := &job{c, make([]*mpi.Comm, ranks)}, local.NewJob(ranks), make([]error, ranks)
	launcher.Host = c.host
	var wg sync.WaitGroup
	for id := range ranks {
		launch := launcher.Launch(id)
		if c.twoHosts() {
			launch.AutoLink = nil
		}
		adjust(&launch)
		wg.Go(func() {
			own, err := mpi.Init(ctx, slices.Concat(c.options(), opts, []mpi.Option{mpi.Option(rank.WithLaunch(launch))})...)
			if errs[id] = err; err != nil {
				cancel()
				return
			}
			j.worlds[id] = own.World()
		})
	}
	wg.Wait()
	require.NoError(t, errors.Join(errs...))
	return j
}

// runShared runs s on some of the job's ranks. Which ones, and in what order,
// changes with turn, so that every pair of ranks is used by some scenario.
func (j *job) runShared(t testing.TB, s scenario, turn int) {
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		if t.split(j.place(world, turn), s.ranks) {
			s.run(ctx, t, t.world)
			t.barrier()
			t.nothingWaits()
		}
	})
}

// place returns the rank's number in the scenario that runs at this turn.
func (j *job) place(world *mpi.Comm, turn int) int {
	size := world.Size()
	if j.twoHosts() {
		return world.Rank() ^ turn%size // this keeps which places share a host
	}
	place := (world.Rank() + turn) % size
	if place > 0 {
		place = 1 + (place+turn/2)%(size-1)
	}
	return place
}

// split makes t.world the ranks whose place is below size, in the order of their places.
// It reports whether this rank is one of them.
func (t *T) split(place, size int) bool {
	color := 0
	if place >= size {
		color = -1
	}
	comm, err := t.world.Split(t.ctx, color, place)
	if t.ok(err); comm != nil {
		t.world = comm
	}
	return comm != nil
}

// each runs f on every rank. The first failure, or a hang, ends the others' contexts.
func (j *job) each(tb testing.TB, f body) {
	ctx, abort := context.WithCancel(context.Background())
	defer abort()
	var wg sync.WaitGroup
	sideChannel := make(chan struct{}, 1)
	for _, world := range j.worlds {
		wg.Go(func() {
			f(ctx, &T{tb: tb, config: j.config, ctx: ctx, abort: abort, world: world, sideChannel: sideChannel}, world)
		})
	}
	done := make(chan struct{})
	go func() { wg.Wait(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(*hangTimeout):
		tb.Errorf("no end after %v\n%s", *hangTimeout, j.dump())
		abort()
	}
	select {
	case <-done:
	case <-time.After(10 * time.Second):
		tb.Errorf("some ranks outlive their context\n%s", j.dump())
	}
	if ctx.Err() != nil {
		tb.FailNow()
	}
}

func (j *job) dump() string {
	var b strings.Builder
	for _, world := range j.worlds {
		_ = world.Job().Dump(&b)
	}
	return b.String()
}

func (j *job) close(t testing.TB) {
	j.each(t, func(_ context.Context, t *T, _ *mpi.Comm) { t.ok(t.close()) })
}

// forceClose closes the job and ignores what it reports.
func (j *job) forceClose() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var wg sync.WaitGroup
	for _, world := range j.worlds {
		wg.Go(func() { _ = world.Job().Close(ctx) })
	}
	wg.Wait()
}

func (j *job) closeIfFailed(t testing.TB) {
	if t.Failed() {
		j.forceClose()
	}
}
