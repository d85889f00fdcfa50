package suite_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

// T is one rank's view of a test. It may fail from any goroutine.
type T struct {
	config
	tb          interface{ Errorf(string, ...any) }
	ctx         context.Context
	abort       func()
	world       *mpi.Comm
	sideChannel chan struct{} // lets ranks of one process signal each other without the library
	closed      bool
	where       string // the variant under way
}

// Errorf reports the first failure only: the failures of other ranks follow from it.
func (t *T) Errorf(format string, args ...any) {
	if t.ctx.Err() == nil {
		t.tb.Errorf("rank %d %s: %s", t.world.Rank(), t.where, fmt.Sprintf(format, args...))
		t.abort()
	}
}

func (t *T) FailNow() { runtime.Goexit() }

// at names the variant under way, for failures.
func (t *T) at(format string, args ...any) { t.where = fmt.Sprintf(format, args...) }

// ok requires that err is nil.
func (t *T) ok(err error) {
	if err != nil {
		require.NoError(t, err)
	}
}

// is requires that err wraps target and names each of words.
func (t *T) is(err, target error, words ...any) {
	require.ErrorIs(t, err, target)
	for _, word := range words {
		require.ErrorContains(t, err, fmt.Sprint(word))
	}
}

// status requires that got has this source, tag and size in bytes.
func (t *T) status(got mpi.Status, source, tag, size int) {
	if got.Source != source || got.Tag != tag || got.Bytes != size {
		require.Equal(t, [3]int{source, tag, size}, [3]int{got.Source, got.Tag, got.Bytes}, "source, tag and bytes")
	}
}

// same requires equal bytes, and names the first that differs.
func (t *T) same(want, got []byte) {
	if bytes.Equal(want, got) {
		return
	}
	i := 0
	for i < min(len(want), len(got)) && want[i] == got[i] {
		i++
	}
	require.Failf(t, "wrong data", "%d bytes for %d; the first to differ is at %d", len(got), len(want), i)
}

func (t *T) barrier() { t.ok(t.world.Barrier(t.ctx)) }

func (t *T) close() error {
	t.closed = true
	return t.world.Job().Close(t.ctx)
}

func (t *T) wait(r mpi.Request) mpi.Status {
	status, err := r.Wait(t.ctx)
	t.ok(err)
	return status
}

// pending requires that none of reqs is complete.
func (t *T) pending(reqs ...mpi.Request) {
	for i, r := range reqs {
		_, done, err := r.Test()
		t.ok(err)
		require.False(t, done, "request %d is complete", i)
	}
}

// completed waits until r is complete, without collecting it.
func (t *T) completed(r mpi.Request) {
	select {
	case <-r.Done():
	case <-t.ctx.Done():
		t.FailNow()
	}
}

// send sends payload(seed, size).
func (t *T) send(dst, tag, seed, size int) {
	t.ok(t.world.Send(t.ctx, mpi.Slice(payload(seed, size)), dst, tag))
}

// expect receives payload(seed, size).
func (t *T) expect(src, tag, seed, size int) {
	in := make([]byte, size)
	status, err := t.world.Recv(t.ctx, mpi.Slice(in), src, tag)
	t.ok(err)
	t.status(status, src, tag, size)
	t.same(payload(seed, size), in)
}

func (t *T) probe(src, tag int) mpi.Status {
	status, err := t.world.Probe(t.ctx, src, tag)
	t.ok(err)
	return status
}

// nothingWaits requires that no message is waiting for a receive.
func (t *T) nothingWaits() {
	status, found, err := t.world.Iprobe(mpi.AnySource, mpi.AnyTag)
	t.ok(err)
	require.False(t, found, "a message waits: %+v", status)
}

// startInOrder calls start on both sides of a transfer. A barrier makes sure that the
// receiver starts before the sender if receiverFirst is set, and after it otherwise.
func (t *T) startInOrder(receiverFirst, sender bool, start func()) {
	if sender == receiverFirst {
		t.barrier()
		start()
	} else {
		start()
		t.barrier()
	}
}

// until polls a condition that must come to hold.
func (t *T) until(done func() bool) {
	for !done() {
		if t.ctx.Err() != nil {
			t.FailNow()
		}
		time.Sleep(time.Millisecond)
	}
}

// pause waits briefly, so that an event that the test forbids has time to happen.
func pause() { time.Sleep(20 * time.Millisecond) }

func inParallel(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}
