package suite_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pml"
)

// mortal is a rank of a job that keeps going, in which it may die.
type mortal struct {
	*T
	engine *pml.Engine
	run    int // counts the jobs that have run the scenario before.
	shared *sync.Map
}

// die closes the rank's links at once, and ends its goroutine.
func (t *mortal) die() {
	t.ok(t.engine.Shutdown())
	runtime.Goexit()
}

// awaitLoss returns when these ranks of the world, and no others, are known to be lost.
func (t *mortal) awaitLoss(ranks ...int) {
	t.until(func() bool { return slices.Equal(t.world.Lost(), ranks) })
}

// lostRank requires that err is the loss of a rank, which Lost then names too.
func (t *mortal) lostRank(err error, rank int) {
	var loss *mpi.PeerError
	require.ErrorAs(t, err, &loss)
	require.Equal(t, rank, loss.Rank)
	require.Contains(t, t.world.Lost(), rank)
}

func (t *mortal) agree(c *mpi.Comm, ok bool) bool {
	ok, err := c.Agree(t.ctx, ok)
	t.ok(err)
	return ok
}

// shrink requires that these ranks of the world are the survivors of c, and that they can work together.
func (t *mortal) shrink(c *mpi.Comm, want ...int) *mpi.Comm {
	c, err := c.Shrink(t.ctx)
	t.ok(err)
	got := make([]int, c.Size())
	t.ok(mpi.Allgather(t.ctx, c, got, []int{t.world.Rank()}))
	require.Equal(t, want, got)
	return c
}

func (t *mortal) dup() *mpi.Comm {
	c, err := t.world.Dup(t.ctx)
	t.ok(err)
	return c
}

type survival struct {
	name  string
	ranks int
	runs  int // on the memory link; other links get a twentieth
	run   func(ctx context.Context, t *mortal, world *mpi.Comm)
}

var survivals = []survival{
	{"SurvivorsShrinkAfterARevocation", 4, 100, survivorsShrinkAfterARevocation},
	{"AgreeIsTrueOnlyOnceLossesAreAcknowledged", 5, 1, agreeIsTrueOnlyOnceLossesAreAcknowledged},
	{"AnySourceFailsUntilAcknowledged", 4, 1, anySourceFailsUntilAcknowledged},
	{"CollectivesEndWithNoRevocation", 6, 1, collectivesEndWithNoRevocation},
	{"ACollectiveThatADeadRankHadFinishedSucceeds", 4, 1, aCollectiveThatADeadRankHadFinishedSucceeds},
	{"RevocationEndsAllThatIsPendingOrLater", 4, 1, revocationEndsAllThatIsPendingOrLater},
	{"RevocationSparesOtherCommunicators", 4, 1, revocationSparesOtherCommunicators},
	{"RevocationPassesRanksThatAreDeadOrIdle", 12, 1, revocationPassesRanksThatAreDeadOrIdle},
	{"RevocationFreesClaimsAndCredit", 4, 1, revocationFreesClaimsAndCredit},
	{"RevocationEndsWaitsInWindows", 4, 1, revocationEndsWaitsInWindows},
	{"ARankServesAgreementsThatItHasGivenUp", 4, 1, aRankServesAgreementsThatItHasGivenUp},
	{"ARankInCloseIsNotWaitedFor", 4, 1, aRankInCloseIsNotWaitedFor},
	{"CloseWaitsForEverySurvivor", 8, 1, closeWaitsForEverySurvivor},
	{"RanksDieAtRandomMoments", 8, 40, ranksDieAtRandomMoments},
}

func TestSurvival(t *testing.T) {
	for _, c := range configs() {
		usual := len(chosenTransports()) > 0 || slices.Contains(transports(), c.transport) || c.transport == "fabric-tagged:tcp"
		if !usual || !c.unforced() && c.transport != "memory" {
			continue
		}
		for _, s := range survivals {
			t.Run(c.String()+"/"+s.name, func(t *testing.T) {
				runs := count(s.runs)
				if c.transport != "memory" || !c.unforced() {
					runs = max(runs/20, 1)
				}
				for run := range runs {
					s.runOnce(t, c, run)
				}
			})
		}
	}
}

// runOnce requires that Close succeeds on every survivor.
func (s survival) runOnce(t *testing.T, c config, run int) {
	engines, shared := make([]*pml.Engine, s.ranks), new(sync.Map)
	j := launchJob(t, c, s.ranks, func(l *rank.Launch) {
		l.Monitor = func(e *pml.Engine) func() {
			engines[l.Boot.Rank()] = e
			return nil
		}
	}, mpi.WithSetting("KEEP_GOING", "1"))
	defer j.closeIfFailed(t)
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		if s.run(ctx, &mortal{t, engines[world.Rank()], run, shared}, world); !t.closed {
			t.ok(t.close())
		}
	})
}

func survivorsShrinkAfterARevocation(ctx context.Context, t *mortal, world *mpi.Comm) {
	switch world.Rank() {
	case 2:
		t.die()
	case 0:
		t.lostRank(errOf(world.Recv(ctx, mpi.Join(), 2, 0)), 2)
		world.Revoke()
	default:
		t.is(errOf(world.Recv(ctx, mpi.Join(), 0, 0)), mpi.ErrRevoked)
	}
	t.shrink(world, 0, 1, 3)
}

func agreeIsTrueOnlyOnceLossesAreAcknowledged(_ context.Context, t *mortal, world *mpi.Comm) {
	require.True(t, t.agree(world, true))
	require.False(t, t.agree(world, world.Rank() != 3))
	if world.Rank() == 0 {
		t.die()
	}
	require.False(t, t.agree(world, true))
	require.Equal(t, []int{0}, world.Lost())
	if world.Rank() != 4 {
		require.Equal(t, []int{0}, world.Acknowledge())
	}
	require.False(t, t.agree(world, true))
	world.Acknowledge()
	world.Revoke()
	require.True(t, t.agree(world, true))
	require.False(t, t.agree(world, world.Rank() != 1))
}

func anySourceFailsUntilAcknowledged(ctx context.Context, t *mortal, world *mpi.Comm) {
	switch world.Rank() {
	case 0:
		for range 3 {
			t.lostRank(errOf(world.Recv(ctx, mpi.Join(), mpi.AnySource, 0)), 3)
		}
		require.Equal(t, []int{3}, world.Acknowledge())
		r := world.Irecv(mpi.Join(), mpi.AnySource, 0)
		t.pending(r)
		t.send(2, 0, 0, 0)
		t.status(t.wait(r), 2, 0, 0)
	case 2:
		t.expect(0, 0, 0, 0)
		t.send(0, 0, 0, 0)
	case 3:
		t.die()
	}
}

// collectivesEndWithNoRevocation leaves every survivor running until all have failed, so that
// none is released by the end of another.
func collectivesEndWithNoRevocation(ctx context.Context, t *mortal, world *mpi.Comm) {
	const dead = 2
	long, all := make([]int, large(1<<20)/8), make([]int, world.Size())
	calls := []func(*mpi.Comm) error{
		func(c *mpi.Comm) error { return c.Barrier(ctx) },
		func(c *mpi.Comm) error { return c.Bcast(ctx, mpi.Slice(long), dead) },
		func(c *mpi.Comm) error { return mpi.Allreduce(ctx, c, long, long, mpi.Sum) },
		func(c *mpi.Comm) error { return mpi.Alltoall(ctx, c, all, make([]int, len(all))) },
		func(c *mpi.Comm) error { return errOf(c.Split(ctx, 0, 0)) },
		func(c *mpi.Comm) error { return errOf(mpi.NewWindow[int](ctx, c, 1)) },
		func(c *mpi.Comm) error { return errOf(c.Subset(ctx, []int{dead, 0, 1, 3, 4, 5}, 0)) },
		func(c *mpi.Comm) error {
			first, second := c.Ibarrier(), mpi.Iallgather(c, all, []int{1})
			t.lostRank(errOf(second.Wait(ctx)), dead)
			return errOf(first.Wait(ctx))
		},
	}
	comms := make([]*mpi.Comm, 2*len(calls))
	for i := range comms {
		comms[i] = t.dup()
		for range 20 * (i % 2) { // Then it has shared memory, where there is any.
			t.ok(comms[i].Barrier(ctx))
		}
	}
	if t.agree(world, true); world.Rank() == dead {
		t.die()
	}
	for i, c := range comms {
		t.at("call %d", i)
		t.lostRank(calls[i/2](c), dead)
		t.agree(world, true)
	}
	t.shrink(comms[1], 0, 1, 3, 4, 5)
}

func aCollectiveThatADeadRankHadFinishedSucceeds(ctx context.Context, t *mortal, world *mpi.Comm) {
	value := 0
	if world.Rank() == 3 {
		t.awaitLoss(1)
	}
	if world.Rank() == 0 {
		value = 7
	}
	// Rank 1 is a leaf of the tree. The others are in their next call, and have failed, while rank 3 is in this one.
	t.ok(world.Bcast(ctx, mpi.Value(&value), 0))
	require.Equal(t, 7, value)
	if world.Rank() == 1 {
		t.die()
	}
	t.lostRank(world.Barrier(ctx), 1)
}

func revocationEndsAllThatIsPendingOrLater(ctx context.Context, t *mortal, world *mpi.Comm) {
	c, next := t.dup(), (world.Rank()+1)%world.Size()
	for range 20 {
		t.ok(c.Barrier(ctx))
	}
	long, value := make([]byte, large(1<<20)), []int{0}
	pending := []mpi.Request{
		c.Irecv(mpi.Join(), next, 1), c.Irecv(mpi.Join(), mpi.AnySource, 2), c.Issend(mpi.Slice(long), next, 3), c.Issend(mpi.Join(), next, 4),
	}
	if world.Rank() > 0 {
		pending = append(pending, c.Ibarrier(), c.Ibcast(mpi.Slice(value), 0))
	}
	t.ok(c.Bsend(ctx, mpi.Slice(long), next, 5))
	t.pending(pending...)
	if t.barrier(); world.Rank() == 0 {
		c.Revoke()
	} else {
		t.is(errOf(c.Probe(ctx, 0, 7)), mpi.ErrRevoked)
	}
	for i, r := range pending {
		t.at("request %d", i)
		t.is(errOf(r.Wait(ctx)), mpi.ErrRevoked)
	}
	_, _, iprobe := c.Iprobe(mpi.AnySource, mpi.AnyTag)
	for i, err := range []error{
		c.Send(ctx, mpi.Join(), next, 0), c.Bsend(ctx, mpi.Join(), next, 0), errOf(c.Recv(ctx, mpi.Join(), mpi.AnySource, 5)), iprobe,
		c.Barrier(ctx), errOf(c.Ibarrier().Wait(ctx)), errOf(c.Dup(ctx)), errOf(c.Subset(ctx, []int{c.Rank()}, 0)),
	} {
		t.at("call %d", i)
		t.is(err, mpi.ErrRevoked)
	}
	t.shrink(c, 0, 1, 2, 3)
}

func revocationSparesOtherCommunicators(ctx context.Context, t *mortal, world *mpi.Comm) {
	half, err := world.Split(ctx, world.Rank()%2, 0)
	t.ok(err)
	twin, err := half.Dup(ctx)
	t.ok(err)
	switch t.barrier(); world.Rank() {
	case 0:
		half.Revoke()
	case 2:
		t.is(half.Barrier(ctx), mpi.ErrRevoked)
	}
	if t.barrier(); world.Rank()%2 == 1 {
		t.ok(half.Barrier(ctx))
	}
	t.ok(twin.Barrier(ctx))
}

// Rank 9's neighbors in the ring and in the tree are dead, or have never used the communicator.
func revocationPassesRanksThatAreDeadOrIdle(ctx context.Context, t *mortal, world *mpi.Comm) {
	c := t.dup()
	switch t.agree(world, true); world.Rank() {
	case 1, 4, 8:
		t.die()
	case 0:
		t.awaitLoss(1, 4, 8)
		c.Revoke()
	case 9:
		t.is(errOf(c.Recv(ctx, mpi.Join(), 0, 0)), mpi.ErrRevoked)
	}
	t.agree(world, true)
	t.is(errOf(c.Recv(ctx, mpi.Join(), 9, 0)), mpi.ErrRevoked)
}

func revocationFreesClaimsAndCredit(ctx context.Context, t *mortal, world *mpi.Comm) {
	const size = 4000 // It is eager unless that is forbidden, and in fragments if those are forced.
	fill := min(t.credit, 5<<20) / (size + 4096)
	for range 3 {
		c := t.dup()
		var claims []mpi.Message
		var sends []mpi.Request
		switch world.Rank() {
		case 0:
			sends = append(sends, c.Issend(mpi.Join(), 1, 0), c.Issend(mpi.Slice(payload(0, 300000)), 1, 0))
			for range fill {
				c.Isend(mpi.Slice(payload(0, size)), 1, 0)
			}
		case 1:
			for range 3 {
				m, err := c.Mprobe(ctx, 0, 0)
				t.ok(err)
				claims = append(claims, m)
			}
			c.Revoke()
		}
		for _, r := range sends {
			t.is(errOf(r.Wait(ctx)), mpi.ErrRevoked)
		}
		t.agree(c, true)
		for _, m := range claims {
			t.is(errOf(m.Recv(ctx, mpi.Join())), mpi.ErrRevoked)
		}
	}
	if t.rendezvous() {
		return
	}
	switch world.Rank() { // The credit comes before this message.
	case 0:
		t.expect(1, 1, 0, 0)
	case 1:
		t.send(0, 1, 0, 0)
	}
	// Without its credit back, rank 0 would wait here for receives that come only later.
	for i := 0; i < fill && world.Rank() == 0; i++ {
		t.send(1, 0, i, size)
	}
	t.barrier()
	for i := 0; i < fill && world.Rank() == 1; i++ {
		t.expect(0, 0, i, size)
	}
}

func revocationEndsWaitsInWindows(ctx context.Context, t *mortal, world *mpi.Comm) {
	c := t.dup()
	w, err := mpi.NewWindow[int](ctx, c, 1)
	t.ok(err)
	if world.Rank() == 0 {
		t.ok(w.Lock(ctx, 1))
	}
	switch t.barrier(); world.Rank() {
	case 0:
		t.ok(w.Put([]int{7}, 1, 0))
		pause()
		c.Revoke()
	case 1:
		t.is(w.WaitNotify(ctx, 0), mpi.ErrRevoked)
	case 2:
		t.is(w.Lock(ctx, 1), mpi.ErrRevoked)
	case 3:
		t.is(w.Fence(ctx), mpi.ErrRevoked)
	}
	t.is(w.Put([]int{1}, 1, 0), mpi.ErrRevoked)
	t.ok(w.FlushAll(ctx))
	if t.barrier(); world.Rank() == 1 {
		require.Equal(t, []int{7}, w.Local())
	}
	t.is(w.Close(ctx), mpi.ErrRevoked)
}

func aRankServesAgreementsThatItHasGivenUp(ctx context.Context, t *mortal, world *mpi.Comm) {
	if world.Rank() > 0 {
		t.expect(0, 0, 0, 0)
		require.False(t, t.agree(world, true))
		t.shrinkOnly(world, 4)
		return
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	t.is(errOf(world.Agree(ended, false)), context.Canceled)
	t.is(errOf(world.Shrink(ended)), context.Canceled)
	for rank := 1; rank < world.Size(); rank++ {
		t.send(rank, 0, 0, 0)
	}
}

func (t *mortal) shrinkOnly(c *mpi.Comm, size int) {
	c, err := c.Shrink(t.ctx)
	t.ok(err)
	require.Equal(t, size, c.Size())
}

func aRankInCloseIsNotWaitedFor(ctx context.Context, t *mortal, world *mpi.Comm) {
	if world.Rank() != 0 {
		t.is(errOf(world.Agree(ctx, true)), mpi.ErrClosed, "rank 0")
		t.shrink(world, 1, 2, 3)
		require.Empty(t, world.Lost())
	}
}

// The dead ranks are all through which rank 7 would hold the others back in a dissemination barrier.
func closeWaitsForEverySurvivor(_ context.Context, t *mortal, world *mpi.Comm) {
	switch world.Rank() {
	case 0, 1, 3, 6:
		t.die()
	case 7:
		t.awaitLoss(0, 1, 3, 6)
		pause()
		t.shared.Store("late", true)
	}
	t.ok(t.close())
	_, came := t.shared.Load("late")
	require.True(t, came)
}

// ranksDieAtRandomMoments repeats a step of work until it has gone well everywhere, so deaths fall
// into transfers, collectives, agreements and Close alike.
func ranksDieAtRandomMoments(_ context.Context, t *mortal, world *mpi.Comm) {
	random := rand.New(rand.NewPCG(uint64(t.run), uint64(world.Rank())))
	var killed atomic.Bool
	var killer sync.WaitGroup
	defer killer.Wait()
	lastStep, delay := random.IntN(32), time.Duration(random.IntN(500))*time.Microsecond
	c := world
	for step := 0; step < 16; {
		if step == lastStep && world.Rank() != t.run%world.Size() {
			lastStep = -1
			killer.Go(func() {
				time.Sleep(delay)
				killed.Store(true)
				t.ok(t.engine.Shutdown())
			})
		}
		next, advanced, err := t.attempt(c, step)
		if killed.Load() {
			t.closed = true
			return
		}
		if t.ok(err); advanced {
			step++
		}
		c = next
	}
	if err := t.close(); !killed.Load() {
		t.ok(err)
	}
}

// attempt takes a step, or else returns the communicator of the survivors.
func (t *mortal) attempt(c *mpi.Comm, step int) (next *mpi.Comm, advanced bool, err error) {
	vector := slices.Repeat([]int{step}, 1<<(step%8*2))
	_, err = c.Sendrecv(t.ctx, mpi.Slice(vector), (c.Rank()+1)%c.Size(), 0, mpi.Slice(slices.Clone(vector)), mpi.AnySource, 0)
	for i := 0; i < 3 && err == nil; i++ {
		sum := make([]int, len(vector))
		if err = mpi.Allreduce(t.ctx, c, sum, vector, mpi.Sum); err == nil {
			require.Equal(t, []int{step * c.Size()}, slices.Compact(sum))
		}
	}
	if errors.Is(err, mpi.ErrPeerLost) || errors.Is(err, mpi.ErrRevoked) {
		c.Revoke()
	} else if err != nil {
		return nil, false, err
	}
	if advanced, err = c.Agree(t.ctx, err == nil); advanced || err != nil {
		return c, advanced, err
	}
	next, err = c.Shrink(t.ctx)
	return next, false, err
}

// Neither job keeps going, since the death of a connected job ends nothing.
func TestAJobRecoversFromTheDeathOfAJoinedOne(t *testing.T) {
	onEachJoinable(t, func(t *testing.T, c config) {
		var engine *pml.Engine
		j := twoJobsOf(t, startJob(t, c, 5), launchJob(t, c, 1, func(l *rank.Launch) {
			l.Monitor = func(e *pml.Engine) func() { engine = e; return nil }
		}))
		j.joined(t, func(ctx context.Context, each *T, world *mpi.Comm) {
			t := &mortal{T: each, engine: engine}
			if t.agree(t.world, true); !j.accepts(world) {
				t.die()
			}
			t.is(t.world.Barrier(ctx), mpi.ErrPeerLost)
			t.is(errOf(t.world.Subset(ctx, []int{0, 1, 2, 3, 4, 5}, 0)), mpi.ErrPeerLost)
			require.False(t, t.agree(t.world, true))
			t.ok(errOf(t.shrink(t.world, 0, 1, 2, 3, 4).Dup(ctx)))
			t.ok(t.close())
		})
	})
}
