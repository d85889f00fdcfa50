package suite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var closeScenarios = []scenario{
	{name: "CloseDeliversWhatWasSent", ranks: 2, run: closeDeliversWhatWasSent, own: settings{}},
	{name: "CloseCancelsUnmatchedReceives", ranks: 2, run: closeCancelsUnmatchedReceives, own: settings{}},
	{name: "CloseReportsAnErrorNobodyWaitedFor", ranks: 2, run: closeReportsAnErrorNobodyWaitedFor, own: settings{}},
	{name: "CloseReportsSendsNobodyReceived", ranks: 3, run: closeReportsSendsNobodyReceived, own: settings{}},
	{name: "CloseReportsAMessageTakenButNotReceived", ranks: 2, run: closeReportsAMessageTaken, own: settings{}},
	{name: "CloseNamesACollectiveAndNotItsTag", ranks: 2, run: closeNamesACollective, own: settings{}, only: config.unforced},
	{name: "EveryCallAfterCloseIsAnError", ranks: 2, run: everyCallAfterCloseIsAnError, own: settings{}},
	{name: "CloseEndsWithItsContext", ranks: 2, run: closeEndsWithItsContext, own: settings{}, only: config.unforced},
	{name: "ACancelThatRacesCloseDoesNotHoldItUp", ranks: 2, run: cancelRacesClose, own: settings{}},
	{name: "ALateCancelDoesNotSpoilALaterOne", ranks: 2, run: lateCancelSpoilsNothing, own: settings{}},
	{
		name: "WaitingForAClosingPeerEnds", ranks: 2, run: waitingForAClosingPeerEnds, own: settings{},
		only: func(c config) bool { return c.unforced() && c.transport == transports()[0] }, // it takes seconds
	},
}

func closeDeliversWhatWasSent(ctx context.Context, t *T, world *mpi.Comm) {
	sizes := []int{8, 0, 50000, 2 << 20}
	if world.Rank() == 1 {
		pause()
	}
	for i, size := range sizes {
		if world.Rank() == 1 {
			for range 3 {
				t.expect(0, 0, i, size)
			}
			continue
		}
		out := mpi.Slice(payload(i, size))
		t.ok(world.Bsend(ctx, out, 1, 0))
		world.Isend(out, 1, 0)
		world.Issend(out, 1, 0)
	}
	// Rank 0 is in Close by now, and its receive must still be served.
	in := blank(100000)
	if world.Rank() == 0 {
		world.Irecv(mpi.Slice(in), 1, 1)
		t.ok(t.close())
		t.same(payload(9, len(in)), in)
	} else {
		t.send(0, 1, 9, len(in))
	}
}

func closeCancelsUnmatchedReceives(ctx context.Context, t *T, world *mpi.Comm) {
	other := 1 - world.Rank()
	world.Irecv(mpi.Slice(blank(8)), other, 0)
	kept := world.Irecv(mpi.Slice(blank(8)), mpi.AnySource, mpi.AnyTag)
	ended := func(err error) {
		require.True(t, errors.Is(err, mpi.ErrCanceled) || errors.Is(err, mpi.ErrClosed), "got %v", err)
	}
	inParallel(3, func(g int) {
		switch g {
		case 0:
			ended(errOf(world.Recv(ctx, mpi.Slice(blank(8)), other, 1)))
		case 1:
			ended(errOf(world.Probe(ctx, mpi.AnySource, 1)))
		default:
			pause()
			t.ok(t.close())
		}
	})
	t.completed(kept)
	t.is(errOf(kept.Wait(ctx)), mpi.ErrCanceled)
}

func closeReportsAnErrorNobodyWaitedFor(_ context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		t.send(1, 0, 0, 4_000_000)
		return
	}
	world.Irecv(mpi.Join(), 0, 0)
	t.is(t.close(), mpi.ErrTruncated, 4_000_000)
}

func closeReportsSendsNobodyReceived(_ context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		world.Isend(mpi.Slice(payload(0, 8)), 1, 7001)
		world.Issend(mpi.Slice(payload(0, 8)), 1, 7002)
		world.Ibsend(mpi.Slice(payload(0, 8<<20)), 1, 7003)
	}
	err := t.close()
	switch world.Rank() {
	case 0:
		require.Error(t, err)
	case 1:
		require.Regexp(t, `\b3 message.*rank 0.*7001`, err)
	default:
		t.ok(err)
	}
}

func closeReportsAMessageTaken(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		world.Isend(mpi.Slice(payload(0, 8<<20)), 1, 7004)
		require.Error(t, t.close())
		return
	}
	m, err := world.Mprobe(ctx, 0, 7004)
	t.ok(err)
	require.ErrorContains(t, t.close(), "7004")
	require.Error(t, errOf(m.Recv(ctx, mpi.Slice(blank(8)))))
}

func closeNamesACollective(ctx context.Context, t *T, world *mpi.Comm) {
	var err error
	if world.Rank() == 0 {
		err = world.Bcast(ctx, mpi.Value(new(int)), 0)
	}
	err = errors.Join(err, t.close())
	require.ErrorContains(t, err, "collective")
	require.NotContains(t, err.Error(), "tag")
}

func everyCallAfterCloseIsAnError(ctx context.Context, t *T, world *mpi.Comm) {
	persistent, finished := world.RecvInit(mpi.Join(), 0, 0), t.fromSelf(8)
	t.barrier()
	t.ok(t.close())
	for peer := range world.Size() {
		t.allAre(everySend(t, world, mpi.Slice(blank(8)), peer, 0), mpi.ErrClosed)
		t.allAre(everyReceive(t, world, peer, 0), mpi.ErrClosed)
	}
	t.at("other calls")
	t.is(errOf(persistent.Start().Wait(ctx)), mpi.ErrClosed)
	t.is(world.Barrier(ctx), mpi.ErrClosed)
	t.is(t.close(), mpi.ErrClosed)
	t.status(t.wait(finished), world.Rank(), 3, 8)
}

func closeEndsWithItsContext(ctx context.Context, t *T, world *mpi.Comm) {
	t.barrier()
	if t.closed = true; world.Rank() == 0 {
		defer close(t.sideChannel)
		// Rank 1 must be out of the barrier: once Close has given up, a lost packet is not sent again.
		t.ok(errOf(world.Recv(ctx, mpi.Join(), 1, 0)))
		// On a busy machine the deadline may pass before the call, which then does nothing.
		closeBriefly := func() error { return withShortDeadline(ctx, world.Job().Close) }
		t.is(closeBriefly(), context.DeadlineExceeded)
		for err := closeBriefly(); !errors.Is(err, mpi.ErrClosed); err = closeBriefly() {
			t.is(err, context.DeadlineExceeded)
		}
		return
	}
	t.ok(world.Send(ctx, mpi.Join(), 0, 0))
	<-t.sideChannel
	_ = t.close() // it must return, with or without an error about the peer
}

func waitingForAClosingPeerEnds(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		return
	}
	waits := blockingReceives(world, nil, 0)
	waits = append(waits, func(ctx context.Context) error { return errOf(world.Irecv(mpi.Join(), 0, 1).Wait(ctx)) })
	for _, src := range []int{0, mpi.AnySource} {
		waits = append(waits, func(ctx context.Context) error {
			many := make([]mpi.Request, 1000) // if each had a grace period of its own, the test would time out
			for i := range many {
				many[i] = world.Irecv(mpi.Join(), src, 2)
			}
			return mpi.WaitAll(ctx, many...)
		})
	}
	waits = append(waits, func(ctx context.Context) error { return world.Ssend(ctx, mpi.Join(), 0, 1) })
	inParallel(len(waits), func(i int) {
		err := waits[i](ctx)
		t.is(err, mpi.ErrClosed)
		t.is(err, mpi.ErrCanceled)
	})
}

// The cancels come all through Close, also after the last envelope has been matched.
func cancelRacesClose(_ context.Context, t *T, world *mpi.Comm) {
	const size = 1 << 20
	requests := make([]mpi.Request, 8)
	for i := range requests {
		if world.Rank() == 0 {
			world.Irecv(mpi.Slice(blank(size)), 1, 0)
		} else {
			requests[i] = world.Isend(mpi.Slice(payload(i, size)), 0, 0)
		}
	}
	t.barrier()
	inParallel(2, func(g int) {
		if g == 0 {
			t.ok(t.close())
			return
		}
		for i := 1; i < len(requests); i++ {
			<-requests[i-1].Done()
			requests[i].Cancel()
		}
	})
}

func lateCancelSpoilsNothing(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 2 << 20
	if world.Rank() == 0 {
		world.Irecv(mpi.Slice(blank(size)), 1, 0)
		t.barrier()
		t.ok(t.close())
		return
	}
	t.barrier()
	pause()
	matched := world.Isend(mpi.Slice(payload(0, size)), 0, 0)
	matched.Cancel()
	_, _ = matched.Wait(ctx) // withdrawn only if it had not left
	unmatched := world.Issend(mpi.Join(), 0, 1)
	pause()
	unmatched.Cancel()
	t.is(errOf(unmatched.Wait(ctx)), mpi.ErrCanceled)
}

// A lost rank counts as having done its part in the barrier, so rank 0 passes it while rank 5 is still at work.
func TestAFirstContactAfterTheBarrierDoesNotHangClose(t *testing.T) {
	const ranks, lost, late = 8, 6, 5
	j := startJob(t, config{"memory", auto}, ranks)
	leaveAlone(j.worlds[lost].Job())
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		switch world.Rank() {
		case lost:
			return
		case late:
			for range 10 {
				pause()
			}
			_ = world.Send(ctx, mpi.Join(), 0, 0) // It fails if rank 0 has gone.
		}
		_ = t.close() // It reports losses, but it must return.
		t.ok(ctx.Err())
	})
}
