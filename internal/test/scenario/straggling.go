package scenario

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// A step is how the ranks of "straggle" communicate after each piece of work. It makes its
// calls through timed.
type step func(ctx context.Context, world *mpi.Comm, timed stopwatch) error

var steps = map[string]step{"allreduce": allreduceStep, "tree": treeStep, "halo": haloStep, "chain": chainStep}

// A stopwatch sums the time of calls by the line that makes them.
type stopwatch map[string]time.Duration

// stop takes the time at which a call began and its error. Go evaluates arguments in order.
func (s stopwatch) stop(began time.Time, err error) error {
	took := time.Since(began)
	_, file, line, _ := runtime.Caller(1)
	s[file+":"+strconv.Itoa(line)] += took
	return err
}

func errorOf(_ mpi.Status, err error) error { return err }

// straggle takes the arguments STEP STRAGGLER DELAY ROUNDS QUICK. After QUICK untimed sends to
// ProcNull, the rank STRAGGLER sleeps for DELAY in each of ROUNDS steps; if it is -1, all do. At the
// end each rank prints "RANK SECONDS FILE:LINE" for each of its call sites.
func straggle(ctx context.Context, world *mpi.Comm) error {
	args := os.Args[3:]
	straggler, _ := strconv.Atoi(args[1])
	delay, _ := time.ParseDuration(args[2])
	rounds, _ := strconv.Atoi(args[3])
	quick, _ := strconv.Atoi(args[4])
	for range quick {
		if err := world.Send(ctx, mpi.Buffer{}, mpi.ProcNull, 0); err != nil {
			return err
		}
	}
	timed := stopwatch{}
	for range rounds {
		if straggler == world.Rank() || straggler == -1 {
			time.Sleep(delay)
		}
		if err := steps[args[0]](ctx, world, timed); err != nil {
			return err
		}
	}
	for site, took := range timed {
		fmt.Println(world.Rank(), took.Seconds(), site)
	}
	return nil
}

func allreduceStep(ctx context.Context, world *mpi.Comm, timed stopwatch) error {
	sum := []float64{1}
	return timed.stop(time.Now(), mpi.Allreduce(ctx, world, sum, sum, mpi.Sum))
}

// treeStep passes a message up a binary tree, and back down.
func treeStep(ctx context.Context, world *mpi.Comm, timed stopwatch) (err error) {
	me, word := world.Rank(), mpi.Slice(make([]byte, 8))
	recv := func(from int) {
		if err == nil && from < world.Size() {
			err = timed.stop(time.Now(), errorOf(world.Recv(ctx, word, from, 0)))
		}
	}
	send := func(to int) {
		if err == nil && to < world.Size() {
			err = timed.stop(time.Now(), world.Send(ctx, word, to, 0))
		}
	}
	recv(2*me + 1)
	recv(2*me + 2)
	if me > 0 {
		send((me - 1) / 2)
		recv((me - 1) / 2)
	}
	send(2*me + 1)
	send(2*me + 2)
	return err
}

// haloStep swaps an edge with both neighbors in a ring.
func haloStep(ctx context.Context, world *mpi.Comm, timed stopwatch) error {
	left, right := neighbors(world)
	edge := func() mpi.Buffer { return mpi.Slice(make([]byte, 1024)) }
	requests := []mpi.Request{
		world.Irecv(edge(), left, 0), world.Irecv(edge(), right, 1),
		world.Isend(edge(), right, 0), world.Isend(edge(), left, 1),
	}
	return timed.stop(time.Now(), mpi.WaitAll(ctx, requests...))
}

// chainStep passes a message from the first rank to the last. Nothing comes back.
func chainStep(ctx context.Context, world *mpi.Comm, timed stopwatch) (err error) {
	me, word := world.Rank(), mpi.Slice(make([]byte, 8))
	if me > 0 {
		err = timed.stop(time.Now(), errorOf(world.Recv(ctx, word, me-1, 0)))
	}
	if err == nil && me+1 < world.Size() {
		err = timed.stop(time.Now(), world.Send(ctx, word, me+1, 0))
	}
	return err
}
