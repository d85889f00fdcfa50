package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

var (
	runs      = flag.Int("runs", 3, "jobs of real processes on each transport")
	firstSeed = flag.Uint64("seed", 0, "seed of the first of them")
)

// asSolver makes the test binary run the program.
const asSolver = "WEFT_TEST_SOLVER"

func TestMain(m *testing.M) {
	if os.Getenv(asSolver) != "" {
		main()
		return
	}
	m.Run()
}

// serialResult returns the line that the solver must print.
func (p problem) serialResult() string {
	u := slices.Concat([]float64{0}, p.initial(0, 1), []float64{0})
	for range p.steps {
		old := slices.Clone(u)
		for i := 1; i <= p.cells; i++ {
			u[i] = (old[i-1] + old[i] + old[i+1]) / 3
		}
	}
	return fmt.Sprintf("solver: %d cells, %d steps: checksum %016x\n", p.cells, p.steps, checksum(u[1:p.cells+1]))
}

// transcript keeps what the ranks print, and reacts to each start from a checkpoint.
type transcript struct {
	mu      sync.Mutex
	text    bytes.Buffer
	starts  int
	onStart func(count int)
}

func (tr *transcript) Write(b []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for range bytes.Count(b, []byte("start from")) {
		tr.starts++
		tr.onStart(tr.starts)
	}
	return tr.text.Write(b)
}

func (tr *transcript) requireResult(t *testing.T, want string) {
	text := tr.text.String()
	require.Contains(t, text, want)
	require.Equal(t, strings.Count(text, "checksum"), strings.Count(text, want), text)
}

// Rank 1 dies and is replaced, and then rank 0 does. Each time there are four ranks again.
func TestReplacementsAreThemselvesOutlived(t *testing.T) {
	p := problem{cells: 103, steps: 300, every: 20}
	var worlds sync.Map
	out := &transcript{onStart: func(count int) {
		if count <= 2 {
			world, _ := worlds.Load(2 - count)
			mpitest.Kill(world.(*mpi.Comm))
		}
	}}
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		if world.Job().Parent() == nil {
			worlds.Store(world.Rank(), world)
		}
		err := (&solver{problem: p, replacement: mpi.Command{Path: "solver"}, out: out}).run(ctx, world)
		if errors.Is(err, errNotNeeded) {
			mpitest.Kill(world)
		}
		return err
	}, mpi.WithSetting("KEEP_GOING", "1"))
	out.requireResult(t, p.serialResult())
	require.Equal(t, 3, strings.Count(out.text.String(), "solver: 4 ranks start"), out.text.String())
}

func TestACheckpointOutlivesThreeNeighborsButNotFour(t *testing.T) {
	p := problem{cells: 60}
	for forgetful, wantStep := range []int{9, 9, 9, 9, 0} {
		mpitest.Run(t, 6, func(ctx context.Context, world *mpi.Comm) error {
			kept, err := p.save(ctx, world, 9, p.initial(world.Rank(), 6))
			if err != nil {
				return err
			}
			if world.Rank() < forgetful {
				kept = checkpoint{}
			}
			step, own, err := p.restore(ctx, world, kept)
			if err == nil && (step != wantStep || !slices.Equal(own, p.initial(world.Rank(), 6))) {
				err = fmt.Errorf("with %d ranks forgetful: step %d, and %v", forgetful, step, own)
			}
			return err
		})
	}
}

// processes knows the running processes of a job, and kills some.
type processes struct {
	mu     sync.Mutex
	pidfds map[int]int // by rank
	killed int
}

func (ps *processes) started(rank, pid int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		ps.pidfds[rank] = fd
	}
}

func (ps *processes) exited(rank, _ int) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.forget(rank)
}

func (ps *processes) forget(rank int) {
	if fd, running := ps.pidfds[rank]; running {
		unix.Close(fd)
		delete(ps.pidfds, rank)
	}
}

func (ps *processes) killOne(random *rand.Rand) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	var ranks []int
	for rank := range ps.pidfds {
		ranks = append(ranks, rank)
	}
	if slices.Sort(ranks); len(ranks) > 3 { // Otherwise the job is ending, and these may be its last survivors.
		rank := ranks[random.IntN(len(ranks))]
		if unix.PidfdSendSignal(ps.pidfds[rank], unix.SIGKILL, nil, 0) == nil {
			ps.killed++
		}
		ps.forget(rank)
	}
}

// killSome kills one process soon after the job has started. Each further kill comes soon after the
// last, or after a replacement was started, or after the recovery, so that all its stages are hit.
func (ps *processes) killSome(ctx context.Context, seed uint64, spawned, restarted <-chan struct{}) {
	random, now := rand.New(rand.NewPCG(seed, 1)), make(chan struct{})
	close(now)
	moments := []<-chan struct{}{now, spawned, spawned, restarted}
	for kill, moment := uint64(0), restarted; kill <= seed%3; kill, moment = kill+1, moments[random.IntN(len(moments))] {
		select {
		case <-moment:
			time.Sleep(time.Duration(random.IntN(1<<(9+random.IntN(8)))) * time.Microsecond)
			ps.killOne(random)
		case <-ctx.Done():
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// runAndKill runs the solver on real processes, and returns the number of kills and of starts.
func runAndKill(t *testing.T, transport string, seed uint64) (kills, starts int) {
	const ranks = 8
	self, err := os.Executable()
	require.NoError(t, err)
	p, ps := problem{cells: 1001, steps: 40, every: 10}, &processes{pidfds: map[int]int{}}
	spawned, restarted := make(chan struct{}, 1), make(chan struct{}, 1)
	out := &transcript{onStart: func(int) { signal(restarted) }}
	ctx, ended := context.WithCancel(t.Context())
	var killer sync.WaitGroup
	killer.Go(func() { ps.killSome(ctx, seed, spawned, restarted) })
	_, err = launch.Run(ctx, launch.Options{
		Ranks: ranks, KeepGoing: true, Transport: transport, Timeout: 2 * time.Minute,
		Argv:   append([]string{self}, strings.Fields(fmt.Sprintf("-n %d -steps %d -every %d", p.cells, p.steps, p.every))...),
		Env:    []string{asSolver + "=1", "GORACE=atexit_sleep_ms=0"},
		Stdout: out, Stderr: out, OnExit: ps.exited,
		OnStart: func(rank, pid int) {
			if ps.started(rank, pid); rank >= ranks {
				signal(spawned)
			}
		},
	})
	ended()
	killer.Wait()
	require.NoError(t, err, "%s, seed %d:\n%s", transport, seed, &out.text)
	require.NotContains(t, out.text.String(), "panic: ", "a job that keeps going outlives a panic, so its status does not show one")
	out.requireResult(t, p.serialResult())
	return ps.killed, out.starts
}

func TestKilledProcessesDoNotChangeTheResult(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		allKills, restarts := 0, 0
		for seed, counted := *firstSeed, 0; counted < *runs; seed++ {
			kills, starts := runAndKill(t, transport, seed)
			allKills, restarts = allKills+kills, restarts+starts-1
			counted += min(kills, 1) // A job that has ended before its first kill does not count.
		}
		t.Logf("%s: %d runs, %d kills, %d restarts", transport, *runs, allKills, restarts)
	}
}
