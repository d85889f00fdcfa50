package suite_test

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var modeScenarios = []scenario{
	{name: "StartAllStartsInOrder", ranks: 2, run: startAllStartsInOrder},
	{name: "EverySendCallReturnsItsBuffer", ranks: 2, run: everySendCallReturnsItsBuffer},
	{name: "SynchronousSendsWaitForTheReceive", ranks: 2, run: synchronousSendsWaitForTheReceive},
	{name: "BufferedSendsDoNotWait", ranks: 2, run: bufferedSendsDoNotWait},
	{name: "TheBufferedPoolFillsAndDrains", ranks: 2, run: theBufferedPoolFillsAndDrains, own: settings{"BSEND_POOL": "1MiB", "CREDIT": "64KiB"}},
	{name: "TransfersGoOnWithNoCalls", ranks: 2, run: transfersGoOnWithNoCalls, own: settings{}},
	{name: "PersistentRequestsReadTheBufferAnew", ranks: 3, run: persistentRequestsReadTheBufferAnew},
	{name: "ProcNullCompletesAtOnce", ranks: 1, run: procNullCompletesAtOnce},
	{name: "SendrecvShiftsARing", ranks: 4, run: sendrecvShiftsARing},
	{name: "PendingSendsHaveALimit", ranks: 2, run: pendingSendsHaveALimit, own: settings{"MAX_PENDING": "50"}},
}

func everySendCallReturnsItsBuffer(ctx context.Context, t *T, world *mpi.Comm) {
	for i, send := range sendCalls() {
		for _, size := range []int{8, 30000, 300000} {
			if t.at("%s of %d bytes", send.name, size); world.Rank() == 1 {
				t.expect(0, i, i, size)
				continue
			}
			out := bytes.Clone(payload(i, size))
			t.ok(send.call(ctx, world, mpi.Slice(out), 1, i))
			overwrite(out)
		}
	}
}

func synchronousSendsWaitForTheReceive(_ context.Context, t *T, world *mpi.Comm) {
	sizes := []int{0, 8, 1 << 20}
	if world.Rank() == 1 {
		for tag, size := range sizes {
			t.status(t.probe(0, tag), 0, tag, size)
		}
		pause()
		for tag, size := range sizes {
			t.barrier()
			t.barrier()
			t.expect(0, tag, tag, size)
		}
		return
	}
	var reqs []mpi.Request
	for tag, size := range sizes {
		reqs = append(reqs, world.Issend(mpi.Slice(payload(tag, size)), 1, tag))
	}
	for tag := range sizes {
		t.barrier()
		t.pending(reqs[tag:]...)
		t.barrier()
		t.wait(reqs[tag])
	}
}

func bufferedSendsDoNotWait(ctx context.Context, t *T, world *mpi.Comm) {
	sizes := []int{0, 8, 70000, large(3 << 20)}
	for dst := 0; dst < 2 && world.Rank() == 0; dst++ {
		for i, size := range sizes {
			out := bytes.Clone(payload(i, size))
			t.ok(world.Bsend(ctx, mpi.Slice(out), dst, 0))
			t.wait(world.Ibsend(mpi.Slice(out), dst, 0))
			t.wait(world.BsendInit(mpi.Slice(out), dst, 0).Start())
			overwrite(out)
		}
	}
	t.barrier()
	for i, size := range sizes {
		for range 3 {
			t.expect(0, 0, i, size)
		}
	}
}

// The messages exceed the credit, so each stays in the pool until it is received.
func theBufferedPoolFillsAndDrains(ctx context.Context, t *T, world *mpi.Comm) {
	const size, fit = 300 << 10, 3
	for round := range 4 {
		if world.Rank() == 1 {
			t.barrier()
			for i := range fit {
				t.expect(0, round, i, size)
			}
			continue
		}
		t.is(world.Bsend(ctx, mpi.Slice(payload(0, 1<<20+1)), 1, 9), mpi.ErrNoBuffer, "BSEND_POOL")
		for i := range fit {
			t.until(func() bool { // the last round's may still be on their way out
				err := world.Bsend(ctx, mpi.Slice(payload(i, size)), 1, round)
				require.True(t, err == nil || round > 0 && errors.Is(err, mpi.ErrNoBuffer), err)
				return err == nil
			})
		}
		t.is(world.Bsend(ctx, mpi.Slice(payload(0, size)), 1, 9), mpi.ErrNoBuffer)
		t.is(errOf(world.Ibsend(mpi.Slice(payload(0, size)), 1, 9).Wait(ctx)), mpi.ErrNoBuffer)
		t.barrier()
	}
}

// Each side in turn starts its requests and then stays out of the library.
func transfersGoOnWithNoCalls(ctx context.Context, t *T, world *mpi.Comm) {
	sizes := []int{8, 8, large(8 << 20)}
	for idle := range 2 {
		var reqs []mpi.Request
		var in [][]byte
		for i, size := range sizes {
			if world.Rank() == 0 {
				reqs = append(reqs, world.Isend(mpi.Slice(payload(i, size)), 1, i))
			} else {
				in = append(in, make([]byte, size))
				reqs = append(reqs, world.Irecv(mpi.Slice(in[i]), 0, i))
			}
		}
		if world.Rank() == idle {
			select {
			case <-t.sideChannel:
			case <-ctx.Done():
			}
		}
		t.ok(mpi.WaitAll(ctx, reqs...))
		if world.Rank() != idle {
			t.sideChannel <- struct{}{}
		}
		for i := range in {
			t.same(payload(i, sizes[i]), in[i])
		}
		t.barrier()
	}
}

func persistentRequestsReadTheBufferAnew(_ context.Context, t *T, world *mpi.Comm) {
	rounds := count(100)
	for _, size := range []int{8, 70000} {
		buf := make([]byte, size)
		recv := world.RecvInit(mpi.Slice(buf), mpi.AnySource, mpi.AnyTag)
		for tag, m := range []mode{standard, synchronous, buffered} {
			t.at("%s of %d bytes", m.name, size)
			send := m.init(world, mpi.Slice(buf), 0, tag+world.Rank())
			for round := 0; round < rounds && world.Rank() != 0; round++ {
				copy(buf, payload(2*round+world.Rank(), size))
				t.wait(send.Start())
			}
			var next [3]int
			for i := 0; i < 2*rounds && world.Rank() == 0; i++ {
				status := t.wait(recv.Start())
				t.status(status, status.Source, tag+status.Source, size)
				t.same(payload(2*next[status.Source]+status.Source, size), buf)
				next[status.Source]++
			}
			t.barrier()
		}
	}
}

func startAllStartsInOrder(ctx context.Context, t *T, world *mpi.Comm) {
	other, sizes := 1-world.Rank(), []int{8, 100000, 0, 300}
	var all []*mpi.Persistent
	in := make([][]byte, len(sizes))
	for i, size := range sizes {
		in[i] = blank(size)
		all = append(all, world.RecvInit(mpi.Slice(in[i]), other, 0), modes[i].init(world, mpi.Slice(payload(i, size)), other, 0))
	}
	reqs := make([]mpi.Request, len(all))
	mpi.StartAll(reqs[:3], all...)
	for _, r := range reqs[:3] {
		t.is(errOf(r.Wait(ctx)), mpi.ErrInvalid, "StartAll has 3 requests for 8")
	}
	for range 3 {
		mpi.StartAll(reqs, all...)
		t.ok(mpi.WaitAll(ctx, reqs...))
		for i, size := range sizes {
			t.same(payload(i, size), in[i])
			overwrite(in[i])
		}
	}
	idle := world.RecvInit(mpi.Join(), other, 1)
	mpi.StartAll(reqs, idle, nil, idle)
	t.is(errOf(reqs[1].Wait(ctx)), mpi.ErrInvalid)
	t.is(errOf(reqs[2].Wait(ctx)), mpi.ErrInvalid, "still active")
	reqs[0].Cancel()
	t.is(errOf(reqs[0].Wait(ctx)), mpi.ErrCanceled)
}

func procNullCompletesAtOnce(ctx context.Context, t *T, world *mpi.Comm) {
	memory := blank(8)
	buf := mpi.Slice(memory)
	null := func(status mpi.Status, err error) {
		t.ok(err)
		t.status(status, mpi.ProcNull, mpi.AnyTag, 0)
		require.Zero(t, mpi.Count[byte](status))
	}
	atOnce := func(status mpi.Status, done bool, err error) {
		require.True(t, done)
		null(status, err)
	}
	for _, m := range modes {
		t.ok(m.send(world, ctx, buf, mpi.ProcNull, 1))
		null(m.isend(world, buf, mpi.ProcNull, 1).Wait(ctx))
		atOnce(m.isend(world, buf, mpi.ProcNull, 1).Test())
		persistent := m.init(world, buf, mpi.ProcNull, 1)
		atOnce(persistent.Start().Test())
		atOnce(persistent.Start().Test())
	}
	for _, recv := range allRecvCalls {
		t.at("%s", recv.name)
		null(recv.call(ctx, world, buf, mpi.ProcNull, 1))
	}
	t.at("probes")
	atOnce(world.Irecv(buf, mpi.ProcNull, mpi.AnyTag).Test())
	null(world.Probe(ctx, mpi.ProcNull, 1))
	atOnce(world.Iprobe(mpi.ProcNull, 1))
	m, found, err := world.Improbe(mpi.ProcNull, 1)
	atOnce(m.Status(), found, err)
	null(m.Recv(ctx, buf))
	got, status, err := mpi.RecvAppend(ctx, world, []int{7}, mpi.ProcNull, 1)
	null(status, err)
	require.Equal(t, []int{7}, got)
	got, status, err = mpi.RecvSlice[int](ctx, world, mpi.ProcNull, 1)
	null(status, err)
	require.Empty(t, got)
	t.same(blank(8), memory)
}

func sendrecvShiftsARing(ctx context.Context, t *T, world *mpi.Comm) {
	me, n := world.Rank(), world.Size()
	right, left := (me+1)%n, (me+n-1)%n
	for _, size := range []int{0, 8, 70000, large(1 << 20)} {
		in := blank(size)
		status, err := world.Sendrecv(ctx, mpi.Slice(payload(me, size)), right, me, mpi.Slice(in), left, mpi.AnyTag)
		t.ok(err)
		t.status(status, left, left, size)
		t.same(payload(left, size), in)

		for _, l := range layouts[:2] {
			memory := l.spread(payload(me, size/8), size/8)
			time.Sleep(time.Duration(me) * time.Millisecond) // so that some receive before they can send
			status, err = world.SendrecvReplace(ctx, l.buffer(memory, size/8), right, 9, left, 9)
			t.ok(err)
			t.status(status, left, 9, size/8)
			t.same(l.spread(payload(left, size/8), size/8), memory)
		}
	}
}

func pendingSendsHaveALimit(ctx context.Context, t *T, world *mpi.Comm) {
	const limit = 50
	for range 2 {
		if world.Rank() == 1 {
			<-t.sideChannel
			for i := range limit {
				t.expect(0, 0, i, 8)
			}
			continue
		}
		var reqs []mpi.Request
		for i := range limit {
			reqs = append(reqs, world.Issend(mpi.Slice(payload(i, 8)), 1, 0))
		}
		err := errOf(world.Issend(mpi.Slice(payload(0, 8)), 1, 1).Wait(ctx))
		t.sideChannel <- struct{}{}
		t.is(err, mpi.ErrNoBuffer, "MAX_PENDING", limit)
		t.ok(mpi.WaitAll(ctx, reqs...))
	}
}
