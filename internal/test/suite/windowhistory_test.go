package suite_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
)

// The ranks of a launched job may be on different hosts, whose clocks cannot be compared.
var windowHistoryScenario = func() scenario {
	s := onWindows("HistoriesAreLinearizable", 4, windowHistoriesAreLinearizable)
	s.only = func(c config) bool { return c.unforced() && (!isLaunched() || c.local()) }
	return s
}()

// A windowCall is one call on rank 0's lock, or on one of its elements.
type windowCall struct {
	kind             callKind
	op               mpi.Atomic
	at               int // It is -1 for the lock.
	value, old       int32
	result           int32
	called, returned int64
}

type callKind int

const (
	fetchCall callKind = iota
	swapIfEqualCall
	accumulateCall // with its flush
	lockCall
	unlockCall
	readLockCall
	readUnlockCall
)

// step is the model. The state of an element is its value. That of the lock is its number of
// readers, or -1 while a writer holds it.
func (c windowCall) step(state int32) (allowed bool, next int32) {
	switch c.kind {
	case lockCall:
		return state == 0, -1
	case unlockCall:
		return state == -1, 0
	case readLockCall:
		return state >= 0, state + 1
	case readUnlockCall:
		return state > 0, state - 1
	case swapIfEqualCall:
		if next = state; state == c.old {
			next = c.value
		}
		return c.result == state, next
	}
	results := [...]int32{
		mpi.AtomicSum: state + c.value, mpi.AtomicMin: min(state, c.value), mpi.AtomicMax: max(state, c.value), mpi.AtomicAnd: state & c.value,
		mpi.AtomicOr: state | c.value, mpi.AtomicXor: state ^ c.value, mpi.AtomicSwap: c.value, mpi.AtomicLoad: state,
	}
	return c.kind == accumulateCall || c.result == state, results[c.op]
}

// isLinearizable checks the lock and each element apart.
func isLinearizable(calls []windowCall) bool {
	model := porcupine.Model{
		Init: func() any { return int32(0) },
		Step: func(state, call, _ any) (bool, any) { return call.(windowCall).step(state.(int32)) },
	}
	histories := map[int][]porcupine.Operation{}
	for _, c := range calls {
		histories[c.at] = append(histories[c.at], porcupine.Operation{Input: c, Call: c.called, Return: c.returned})
	}
	for _, history := range histories {
		if !porcupine.CheckOperations(model, history) {
			return false
		}
	}
	return true
}

// hostClock is the same clock in all processes of a host.
func (t *T) hostClock() int64 {
	var now unix.Timespec
	t.ok(unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	return now.Nano()
}

func (t *T) perform(w *mpi.Window[int32], c windowCall) windowCall {
	var err error
	switch c.called = t.hostClock(); c.kind {
	case fetchCall:
		c.result, err = mpi.FetchAndOp(t.ctx, w, c.value, 0, c.at, c.op)
	case swapIfEqualCall:
		c.result, err = mpi.CompareAndSwap(t.ctx, w, c.old, c.value, 0, c.at)
	case accumulateCall:
		t.ok(mpi.Accumulate(w, []int32{c.value}, 0, c.at, c.op))
		err = w.Flush(t.ctx, 0)
	default:
		err = []func(context.Context, int) error{w.Lock, w.Unlock, w.RLock, w.RUnlock}[c.kind-lockCall](t.ctx, 0)
	}
	c.returned = t.hostClock()
	t.ok(err)
	return c
}

// randomRound is two atomics, of which the second is under the lock.
func randomRound(rng *rand.Rand) []windowCall {
	atomic := func() windowCall {
		return windowCall{
			kind: callKind(rng.IntN(4) % 3), op: mpi.AtomicSum + mpi.Atomic(rng.IntN(8)), at: rng.IntN(2), value: rng.Int32N(8), old: rng.Int32N(8),
		}
	}
	lock := []callKind{lockCall, readLockCall}[rng.IntN(2)]
	return []windowCall{atomic(), {kind: lock, at: -1}, atomic(), {kind: lock + 1, at: -1}}
}

// Two goroutines of each rank work on rank 0's part. On two hosts, that is the owner, a rank that
// shares its memory, and two that send packets.
func windowHistoriesAreLinearizable(ctx context.Context, t *T, kind windowKind) {
	w, histories := openWindow[int32](t, kind, 2), make([][]windowCall, 2)
	inParallel(len(histories), func(g int) {
		rng := seeded(len(histories)*t.world.Rank() + g)
		for range t.rounds(100) {
			for _, c := range randomRound(rng) {
				histories[g] = append(histories[g], t.perform(w, c))
			}
		}
	})
	mine := slices.Concat(histories...)
	all := make([]windowCall, len(mine)*t.world.Size())
	t.ok(mpi.Gather(ctx, t.world, all, mine, 0))
	require.True(t, t.world.Rank() != 0 || isLinearizable(all), "no order of the calls explains their results")
	t.ok(w.Close(ctx))
}

func TestTheWindowModelRejectsALostUpdateAndASecondHolder(t *testing.T) {
	add := func(result int32) windowCall {
		return windowCall{op: mpi.AtomicSum, value: 1, result: result, called: 1, returned: 2}
	}
	lock := func(kind callKind, called int64) windowCall {
		return windowCall{kind: kind, at: -1, called: called, returned: called + 1}
	}
	require.True(t, isLinearizable([]windowCall{add(1), add(0), lock(readLockCall, 1), lock(readLockCall, 3)}))
	require.False(t, isLinearizable([]windowCall{add(0), add(0)}))
	require.False(t, isLinearizable([]windowCall{lock(readLockCall, 1), lock(lockCall, 3), lock(readUnlockCall, 5)}))
}
