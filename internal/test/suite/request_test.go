package suite_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var requestScenarios = []scenario{
	{name: "TheZeroRequestIsComplete", ranks: 1, run: func(_ context.Context, t *T, _ *mpi.Comm) { t.actsAsZero(mpi.Request{}) }},
	{name: "ACollectedRequestActsAsZero", ranks: 1, run: aCollectedRequestActsAsZero},
	{name: "AStartedRequestIsNeverZero", ranks: 1, run: aStartedRequestIsNeverZero},
	{name: "AStaleCopyLeavesLaterRequestsAlone", ranks: 1, run: aStaleCopyLeavesLaterRequestsAlone},
	{name: "OneOfManyWaitersCollects", ranks: 2, run: oneOfManyWaitersCollects},
	{name: "WaitAnyReturnsEachOnce", ranks: 2, run: waitAnyReturnsEachOnce},
	{name: "WaitAllJoinsErrorsByIndex", ranks: 1, run: waitAllJoinsErrorsByIndex},
	{name: "AnEndedWaitCollectsNothing", ranks: 2, run: anEndedWaitCollectsNothing},
	{name: "DoneFiresWithNobodyWaiting", ranks: 2, run: doneFiresWithNobodyWaiting},
	{name: "TestAloneMakesProgress", ranks: 2, run: testAloneMakesProgress},
}

func (t *T) actsAsZero(r mpi.Request) {
	r.Cancel()
	t.completed(r)
	t.status(t.wait(r), mpi.AnySource, mpi.AnyTag, 0)
	status, done, err := r.Test()
	t.ok(err)
	require.True(t, done)
	t.status(status, mpi.AnySource, mpi.AnyTag, 0)
	statuses := make([]mpi.Status, 1)
	t.ok(mpi.WaitAllStatus(t.ctx, statuses, r))
	t.status(statuses[0], mpi.AnySource, mpi.AnyTag, 0)
	index, _, err := mpi.WaitAny(t.ctx, r, r)
	t.ok(err)
	require.Equal(t, -1, index)
}

// fromSelf returns a complete receive of size bytes, on tag 3, into room for 8.
func (t *T) fromSelf(size int) mpi.Request {
	r := t.world.Irecv(mpi.Slice(blank(8)), t.world.Rank(), 3)
	t.send(t.world.Rank(), 3, 0, size)
	t.completed(r)
	return r
}

func aCollectedRequestActsAsZero(ctx context.Context, t *T, _ *mpi.Comm) {
	for name, collect := range map[string]func(mpi.Request) error{
		"Wait":          func(r mpi.Request) error { return errOf(r.Wait(ctx)) },
		"Test":          func(r mpi.Request) error { return errOf2(r.Test()) },
		"WaitAll":       func(r mpi.Request) error { return mpi.WaitAll(ctx, r) },
		"WaitAll twice": func(r mpi.Request) error { return mpi.WaitAll(ctx, r, r) },
		"WaitAny":       func(r mpi.Request) error { return errOf2(mpi.WaitAny(ctx, mpi.Request{}, r)) },
	} {
		t.at("%s", name)
		good, short := t.fromSelf(8), t.fromSelf(9)
		t.ok(collect(good))
		t.is(collect(short), mpi.ErrTruncated)
		t.actsAsZero(good)
		t.actsAsZero(short)
	}
}

func aStartedRequestIsNeverZero(ctx context.Context, t *T, world *mpi.Comm) {
	buf := mpi.Slice(payload(0, 8))
	reqs := []mpi.Request{
		world.Isend(buf, 0, 0), world.Ibsend(buf, 0, 0),
		world.Isend(buf, mpi.ProcNull, 0), world.Irecv(mpi.Join(), mpi.ProcNull, 0),
		world.Isend(buf, 0, -5), world.Irecv(mpi.Join(), 77, 0),
	}
	t.expect(0, 0, 0, 8)
	t.expect(0, 0, 0, 8)
	for i, r := range reqs {
		require.NotZero(t, r)
		index, _, err := mpi.WaitAny(ctx, r)
		require.Equal(t, 0, index, "WaitAny skipped request %d", i)
		require.Equal(t, i >= 4, err != nil, "request %d: %v", i, err)
	}
}

func aStaleCopyLeavesLaterRequestsAlone(ctx context.Context, t *T, world *mpi.Comm) {
	var stale, fresh []mpi.Request
	for range 20 {
		stale = append(stale, t.fromSelf(8))
	}
	t.ok(mpi.WaitAll(ctx, stale...))
	for range 40 {
		fresh = append(fresh, world.Irecv(mpi.Slice(blank(8)), 0, 1))
	}
	for _, r := range stale {
		t.actsAsZero(r)
	}
	t.pending(fresh...)
	for range fresh {
		t.send(0, 1, 0, 8)
	}
	for _, r := range stale {
		t.actsAsZero(r)
	}
	for _, r := range fresh {
		t.status(t.wait(r), 0, 1, 8)
	}
}

func oneOfManyWaitersCollects(ctx context.Context, t *T, world *mpi.Comm) {
	for round := range count(50) {
		if world.Rank() == 0 {
			t.expect(1, 0, 0, 0)
			t.send(1, round, 0, 8)
			continue
		}
		r := world.Irecv(mpi.Slice(blank(8)), 0, round)
		var collectors atomic.Int32
		inParallel(7, func(g int) {
			statuses := make([]mpi.Status, 1)
			var err error
			switch {
			case g == round%7:
				t.send(0, 0, 0, 0)
			case g%3 == 0:
				statuses[0], err = r.Wait(ctx)
			case g%3 == 1:
				_, statuses[0], err = mpi.WaitAny(ctx, r)
			default:
				err = mpi.WaitAllStatus(ctx, statuses, r)
			}
			if t.ok(err); statuses[0].Bytes == 8 {
				collectors.Add(1)
			}
		})
		require.EqualValues(t, 1, collectors.Load())
	}
}

func waitAnyReturnsEachOnce(ctx context.Context, t *T, world *mpi.Comm) {
	order := seeded(2).Perm(20)
	if world.Rank() == 0 {
		for _, tag := range order {
			t.barrier()
			t.send(1, tag, 0, tag*4000)
		}
		return
	}
	reqs := make([]mpi.Request, len(order)+1)
	for _, tag := range order {
		reqs[tag] = world.Irecv(mpi.Slice(blank(tag*4000)), 0, tag)
	}
	for _, tag := range order {
		t.barrier()
		index, status, err := mpi.WaitAny(ctx, reqs...)
		t.ok(err)
		require.Equal(t, tag, index)
		t.status(status, 0, tag, tag*4000)
	}
	for _, rest := range [][]mpi.Request{reqs, nil} {
		index, _, err := mpi.WaitAny(ctx, rest...)
		t.ok(err)
		require.Equal(t, -1, index)
		t.ok(mpi.WaitAll(ctx, rest...))
	}
}

func waitAllJoinsErrorsByIndex(ctx context.Context, t *T, world *mpi.Comm) {
	reqs := make([]mpi.Request, 60)
	reqs[41] = t.fromSelf(9)
	reqs[47] = world.Isend(mpi.Join(), 0, -5)
	reqs[53] = world.Irecv(mpi.Join(), 0, 1)
	reqs[53].Cancel()
	reqs[59] = world.Irecv(mpi.Slice(blank(8)), 0, 2)
	statuses := make([]mpi.Status, len(reqs))
	var err error
	inParallel(2, func(g int) {
		if g == 0 {
			err = mpi.WaitAllStatus(ctx, statuses, reqs...)
		} else {
			pause() // the errors must not end the wait for the last
			t.send(0, 2, 0, 8)
		}
	})
	for index, want := range map[string]error{"41": mpi.ErrTruncated, "47": mpi.ErrInvalid, "53": mpi.ErrCanceled} {
		t.is(err, want)
		require.True(t, slices.ContainsFunc(strings.Split(err.Error(), "\n"), func(line string) bool {
			return strings.Contains(line, index) && strings.Contains(line, want.Error())
		}), "no line names %s and %q in: %v", index, want, err)
	}
	t.status(statuses[41], 0, 3, 9)
	t.status(statuses[59], 0, 2, 8)
}

func anEndedWaitCollectsNothing(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 200000
	in, other := blank(size), 1-world.Rank()
	finished := t.fromSelf(8)
	recv, send := world.Irecv(mpi.Slice(in), other, 1), world.Issend(mpi.Slice(payload(2, size)), other, 2)
	for _, wait := range []func(context.Context) error{
		func(ctx context.Context) error { return errOf(recv.Wait(ctx)) },
		func(ctx context.Context) error { return errOf(send.Wait(ctx)) },
		func(ctx context.Context) error { return errOf2(mpi.WaitAny(ctx, recv, send)) },
		func(ctx context.Context) error { return mpi.WaitAll(ctx, finished, recv, send) },
	} {
		t.is(withShortDeadline(ctx, wait), context.DeadlineExceeded)
	}
	t.barrier()
	t.send(other, 1, 1, size)
	t.expect(other, 2, 2, size)
	t.status(t.wait(finished), world.Rank(), 3, 8)
	t.status(t.wait(recv), other, 1, size)
	t.wait(send)
	t.same(payload(1, size), in)
}

func doneFiresWithNobodyWaiting(_ context.Context, t *T, world *mpi.Comm) {
	other := 1 - world.Rank()
	for _, size := range []int{8, 1 << 20} {
		in := blank(size)
		recv := world.Irecv(mpi.Slice(in), other, 0)
		early := recv.Done()
		select {
		case <-early:
			require.Fail(t, "Done fired before the send")
		default:
		}
		t.barrier()
		send := world.Issend(mpi.Slice(payload(other, size)), other, 0)
		t.completed(send)
		t.completed(recv)
		<-early
		t.same(payload(world.Rank(), size), in)
		t.status(t.wait(recv), other, 0, size)
		t.wait(send)
	}
}

func testAloneMakesProgress(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 1 << 20
	in, other := blank(size), 1-world.Rank()
	for _, r := range []mpi.Request{world.Irecv(mpi.Slice(in), other, 0), world.Issend(mpi.Slice(payload(1, size)), other, 0)} {
		for done := false; !done; {
			var err error
			_, done, err = r.Test()
			t.ok(err)
			t.ok(ctx.Err())
		}
	}
	t.same(payload(1, size), in)
}
