package suite_test

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var contextScenarios = []scenario{
	{name: "AnEndedContextStartsNothing", ranks: 2, run: anEndedContextStartsNothing},
	{name: "AWithdrawnReceiveConsumesNothing", ranks: 2, run: aWithdrawnReceiveConsumesNothing},
	{name: "AProbedSendCanBeWithdrawn", ranks: 2, run: aProbedSendCanBeWithdrawn},
	{name: "AnMprobedSendRunsToItsEnd", ranks: 2, run: anMprobedSendRunsToItsEnd},
	{name: "SendrecvWithdrawsItsReceiveAlone", ranks: 2, run: sendrecvWithdrawsItsReceiveAlone},
	{name: "SendrecvWithdrawsItsSendAlone", ranks: 2, run: sendrecvWithdrawsItsSendAlone},
	{name: "CancelWithdrawsAnUnmatchedSend", ranks: 2, run: cancelWithdrawsAnUnmatchedSend},
	{name: "CancelPicksOneOfManyQueuedSends", ranks: 2, run: cancelPicksOneOfManyQueuedSends},
	{name: "CancelAfterCompletionDoesNothing", ranks: 2, run: cancelAfterCompletionDoesNothing},
	{name: "ACanceledPersistentRequestStartsAgain", ranks: 1, run: aCanceledPersistentRequestStartsAgain},
	{name: "ContextsRacingAMatchAreExact", ranks: 2, run: withdrawalsRaceMatches(withdrawByContext)},
	{name: "CancelsRacingAMatchAreExact", ranks: 2, run: withdrawalsRaceMatches(withdrawByCancel)},
}

// withShortDeadline calls f with a context that soon ends.
func withShortDeadline(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
	defer cancel()
	return f(ctx)
}

// signalTag carries the empty messages by which rank 1 prompts rank 0.
const signalTag = 999

func (t *T) signal() { t.send(0, signalTag, 0, 0) }

// untilSignal calls f with a context that ends on the signal.
func (t *T) untilSignal(f func(context.Context) error) (err error) {
	ctx, cancel := context.WithCancel(t.ctx)
	inParallel(2, func(g int) {
		if g == 0 {
			err = f(ctx)
		} else {
			defer cancel()
			t.expect(1, signalTag, 0, 0)
		}
	})
	return err
}

// blockingReceives returns every call that waits for a message from src on tag 1.
func blockingReceives(c *mpi.Comm, in []byte, src int) []func(context.Context) error {
	buf := mpi.Slice(in)
	return []func(context.Context) error{
		func(ctx context.Context) error { return errOf(c.Recv(ctx, buf, src, 1)) },
		func(ctx context.Context) error { return errOf(c.Probe(ctx, src, 1)) },
		func(ctx context.Context) error { return errOf(c.Mprobe(ctx, src, 1)) },
		func(ctx context.Context) error { return errOf2(mpi.RecvSlice[byte](ctx, c, src, 1)) },
		func(ctx context.Context) error { return errOf2(mpi.RecvAppend(ctx, c, in[:0], src, 1)) },
		func(ctx context.Context) error {
			return errOf(c.Sendrecv(ctx, mpi.Join(), mpi.ProcNull, 0, buf, src, 1))
		},
		func(ctx context.Context) error { return errOf(c.SendrecvReplace(ctx, buf, mpi.ProcNull, 0, src, 1)) },
	}
}

func anEndedContextStartsNothing(ctx context.Context, t *T, world *mpi.Comm) {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	other, in := 1-world.Rank(), blank(8)
	waiting := world.Isend(mpi.Slice(payload(1, 8)), other, 1)
	t.probe(other, 1)
	for _, m := range modes {
		t.is(m.send(world, ended, mpi.Slice(payload(2, 8)), other, 2), context.Canceled)
	}
	t.is(errOf(world.Sendrecv(ended, mpi.Slice(payload(2, 8)), other, 2, mpi.Slice(in), other, 1)), context.Canceled)
	for i, receive := range blockingReceives(world, in, other) {
		t.at("receive %d", i)
		t.is(receive(ended), context.Canceled)
	}
	t.same(blank(8), in)

	m, err := world.Mprobe(ctx, other, 1)
	t.ok(err)
	if _, err := m.Recv(ended, mpi.Slice(in)); err != nil { // it is matched, so it may also run to its end
		t.is(err, context.Canceled)
		t.ok(errOf(m.Recv(ctx, mpi.Slice(in))))
	}
	t.same(payload(1, 8), in)
	t.wait(waiting)
}

func aWithdrawnReceiveConsumesNothing(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		t.barrier()
		t.send(1, 1, 1, 8)
		return
	}
	in := blank(8)
	for _, src := range []int{0, mpi.AnySource} {
		for i, receive := range blockingReceives(world, in, src) {
			t.at("receive %d from %d", i, src)
			t.is(withShortDeadline(ctx, receive), context.DeadlineExceeded)
			overwrite(in)
		}
		r := world.Irecv(mpi.Slice(in), src, mpi.AnyTag)
		r.Cancel()
		r.Cancel()
		t.is(errOf(r.Wait(ctx)), mpi.ErrCanceled)
	}
	t.barrier()
	t.expect(0, 1, 1, 8)
	t.same(blank(8), in)
}

func aProbedSendCanBeWithdrawn(_ context.Context, t *T, world *mpi.Comm) {
	for _, size := range []int{0, 8, 50000, large(4 << 20)} {
		if t.at("%d bytes", size); world.Rank() == 1 {
			t.status(t.probe(0, 1), 0, 1, size)
			t.signal()
			t.barrier()
			t.nothingWaits()
			t.barrier()
			t.expect(0, 1, 2, 100)
			continue
		}
		out := bytes.Clone(payload(1, size))
		t.is(t.untilSignal(func(ctx context.Context) error { return world.Ssend(ctx, mpi.Slice(out), 1, 1) }), context.Canceled)
		overwrite(out)
		t.barrier()
		t.barrier()
		t.send(1, 1, 2, 100)
	}
}

func anMprobedSendRunsToItsEnd(ctx context.Context, t *T, world *mpi.Comm) {
	for _, size := range []int{8, 50000, large(4 << 20)} {
		if t.at("%d bytes", size); world.Rank() == 0 {
			out := bytes.Clone(payload(1, size))
			t.ok(t.untilSignal(func(ctx context.Context) error { return world.Ssend(ctx, mpi.Slice(out), 1, 1) }))
			overwrite(out)
			continue
		}
		m, err := world.Mprobe(ctx, 0, 1)
		t.ok(err)
		t.signal()
		pause()
		in := blank(size)
		t.ok(errOf(m.Recv(ctx, mpi.Slice(in))))
		t.same(payload(1, size), in)
	}
}

func sendrecvWithdrawsItsReceiveAlone(_ context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 1 {
		t.expect(0, 1, 1, 100000)
		t.signal()
		t.barrier()
		t.send(0, 2, 2, 8)
		return
	}
	in := blank(8)
	t.is(t.untilSignal(func(ctx context.Context) error {
		return errOf(world.Sendrecv(ctx, mpi.Slice(payload(1, 100000)), 1, 1, mpi.Slice(in), 1, 2))
	}), context.Canceled)
	t.barrier()
	t.expect(1, 2, 2, 8)
	t.same(blank(8), in)
}

func sendrecvWithdrawsItsSendAlone(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 8 << 20
	if world.Rank() == 1 {
		t.ok(world.Ssend(ctx, mpi.Slice(payload(2, 8)), 0, 2))
		t.signal()
	}
	var err error
	if world.Rank() == 0 {
		in := blank(8)
		err = t.untilSignal(func(ctx context.Context) error {
			return errOf(world.Sendrecv(ctx, mpi.Slice(payload(1, size)), 1, 1, mpi.Slice(in), 1, 2))
		})
		t.same(payload(2, 8), in)
	}
	t.receivedUnlessWithdrawn(1, size, err, context.Canceled)
}

// receivedUnlessWithdrawn has dst look for payload(1, size) on tag 1, which rank
// 0 sent with result err. It is there if the send succeeded, and only then.
func (t *T) receivedUnlessWithdrawn(dst, size int, err, withdrawn error) {
	if err != nil {
		t.is(err, withdrawn)
	}
	sent := err == nil
	t.ok(t.world.Bcast(t.ctx, mpi.Value(&sent), 0))
	if t.world.Rank() == dst && sent {
		t.expect(0, 1, 1, size)
	}
	t.nothingWaits()
	t.barrier()
}

func cancelWithdrawsAnUnmatchedSend(ctx context.Context, t *T, world *mpi.Comm) {
	for dst := range 2 {
		for _, arrived := range bothWays {
			for _, m := range []mode{standard, synchronous, buffered} {
				for _, size := range []int{4, large(4 << 20)} {
					t.at("%s of %d bytes to %d, arrived %v", m.name, size, dst, arrived)
					var r mpi.Request
					var out []byte
					if world.Rank() == 0 {
						out = bytes.Clone(payload(1, size))
						r = m.isend(world, mpi.Slice(out), dst, 1)
					}
					if arrived {
						t.barrier()
					}
					r.Cancel()
					_, err := r.Wait(ctx)
					overwrite(out)
					if world.Rank() == 0 && m.name == synchronous.name {
						t.is(err, mpi.ErrCanceled)
					}
					t.receivedUnlessWithdrawn(dst, size, err, mpi.ErrCanceled)
				}
			}
		}
	}
}

// There are more than a link holds, so that some are canceled before they leave.
func cancelPicksOneOfManyQueuedSends(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 4000
	reqs := make([]mpi.Request, count(900))
	for i := 0; i < len(reqs) && world.Rank() == 0; i++ {
		reqs[i] = world.Issend(mpi.Slice(payload(i, size)), 1, 1)
	}
	for i := 0; i < len(reqs) && world.Rank() == 0; i += 3 {
		reqs[i].Cancel()
	}
	for i := 0; i < len(reqs) && world.Rank() == 0; i += 3 {
		t.is(errOf(reqs[i].Wait(ctx)), mpi.ErrCanceled)
	}
	t.barrier()
	for i := range reqs {
		if i%3 != 0 && world.Rank() == 1 {
			t.expect(0, 1, i, size)
		}
	}
	t.ok(mpi.WaitAll(ctx, reqs...))
}

func cancelAfterCompletionDoesNothing(_ context.Context, t *T, world *mpi.Comm) {
	other, in := 1-world.Rank(), blank(8)
	recv, send := world.Irecv(mpi.Slice(in), other, 0), world.Issend(mpi.Slice(payload(1, 8)), other, 0)
	t.completed(recv)
	t.completed(send)
	recv.Cancel()
	send.Cancel()
	t.status(t.wait(recv), other, 0, 8)
	t.wait(send)
	t.same(payload(1, 8), in)
}

func aCanceledPersistentRequestStartsAgain(ctx context.Context, t *T, world *mpi.Comm) {
	in := blank(8)
	persistent := world.RecvInit(mpi.Slice(in), 0, 0)
	r := persistent.Start()
	r.Cancel()
	t.is(errOf(r.Wait(ctx)), mpi.ErrCanceled)
	r = persistent.Start()
	t.send(0, 0, 1, 8)
	t.status(t.wait(r), 0, 0, 8)
	t.same(payload(1, 8), in)
}

// An attempt sends buf on a tag or, given AnyTag, receives it, and gives up after a delay.
type attempt func(t *T, buf mpi.Buffer, tag int, after time.Duration) (mpi.Status, error)

func withdrawByContext(t *T, buf mpi.Buffer, tag int, after time.Duration) (mpi.Status, error) {
	ctx, cancel := context.WithTimeout(t.ctx, after)
	defer cancel()
	if tag == mpi.AnyTag {
		return t.world.Recv(ctx, buf, 0, tag)
	}
	return mpi.Status{}, modes[tag%2].send(t.world, ctx, buf, 1, tag)
}

func withdrawByCancel(t *T, buf mpi.Buffer, tag int, after time.Duration) (mpi.Status, error) {
	var r mpi.Request
	if tag == mpi.AnyTag {
		r = t.world.Irecv(buf, 0, tag)
	} else {
		r = modes[tag%2].isend(t.world, buf, 1, tag)
	}
	defer time.AfterFunc(after, r.Cancel).Stop()
	return r.Wait(t.ctx)
}

// Both ranks keep giving up. What the sender saw succeed is what arrives, whole,
// and a receive that gave up has written nothing.
func withdrawalsRaceMatches(try attempt) body {
	return func(ctx context.Context, t *T, world *mpi.Comm) {
		sizes, rounds, rng := []int{8, 20000, 0, 200000, 3000}, count(200), seeded(world.Rank())
		buf, untouched := blank(200000), blank(200000)
		happened := func(n, tag int) (mpi.Status, bool) {
			status, err := try(t, mpi.Slice(buf[:n]), tag, time.Duration(rng.Int64N(int64(time.Microsecond)<<rng.IntN(12))))
			if err != nil && !errors.Is(err, mpi.ErrCanceled) {
				t.is(err, context.DeadlineExceeded)
			}
			return status, err == nil
		}
		var tags []int
		if world.Rank() == 0 {
			for tag := range rounds {
				size := copy(buf, payload(tag, sizes[tag%len(sizes)]))
				if _, ok := happened(size, tag); ok {
					tags = append(tags, tag)
				}
				copy(buf[:size], untouched)
			}
			t.send(1, rounds, rounds, 0)
			t.ok(world.Bcast(ctx, mpi.Slice(append(tags, rounds)), 0))
			return
		}
		for len(tags) == 0 || tags[len(tags)-1] != rounds {
			if status, ok := happened(len(buf), mpi.AnyTag); ok {
				t.same(payload(status.Tag, status.Bytes), buf[:status.Bytes])
				copy(buf[:status.Bytes], untouched)
				tags = append(tags, status.Tag)
			}
			t.same(untouched, buf)
		}
		succeeded := make([]int, len(tags))
		t.ok(world.Bcast(ctx, mpi.Slice(succeeded), 0))
		require.Equal(t, succeeded, tags)
	}
}
