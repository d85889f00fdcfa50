package suite_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

// T is one rank's view of a test. It may fail from any goroutine.
type T struct {
	config
	tb     interface{ Errorf(string, ...any) }
	ctx    context.Context
	abort  func()
	world  *mpi.Comm
	wire   chan struct{} // joins the ranks of one process, past the library
	closed bool
	where  string // the variant under way
}

// Errorf reports the first failure only: the rest are its echoes on other ranks.
func (t *T) Errorf(format string, args ...any) {
	if t.ctx.Err() == nil {
		t.tb.Errorf("rank %d %s: %s", t.world.Rank(), t.where, fmt.Sprintf(format, args...))
		t.abort()
	}
}

func (t *T) FailNow() { runtime.Goexit() }

// at names the variant under way, for failures.
func (t *T) at(format string, args ...any) { t.where = fmt.Sprintf(format, args...) }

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

func (t *T) status(got mpi.Status, source, tag, size int) {
	if got.Source != source || got.Tag != tag || got.Bytes != size {
		require.Equal(t, [3]int{source, tag, size}, [3]int{got.Source, got.Tag, got.Bytes}, "source, tag and bytes")
	}
}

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

func (t *T) nothingWaits() {
	status, found, err := t.world.Iprobe(mpi.AnySource, mpi.AnyTag)
	t.ok(err)
	require.False(t, found, "a message waits: %+v", status)
}

// meet runs a sender's and a receiver's start so that one is sure to come first.
func (t *T) meet(receiverFirst, sender bool, start func()) {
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

// linger gives what must not happen its chance.
func linger() { time.Sleep(20 * time.Millisecond) }

func inParallel(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// noise is the same on every rank, and nobody writes to it.
var noise = sync.OnceValue(makeNoise)

//go:norace
func makeNoise() []byte {
	b := make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b[:1<<20+7])
	for done := 1<<20 + 7; done < len(b); {
		done += copy(b[done:], b[:done])
	}
	return b
}

// payload returns up to 16 MiB that depend on seed. Payloads overlap, as send buffers may.
func payload(seed, size int) []byte { return noise()[uint(seed)*7919%(1<<20):][:size:size] }

const filler = 0xA5

func blank(size int) []byte { return bytes.Repeat([]byte{filler}, size) }

// scribble overwrites a buffer that is no longer lent, which the race detector watches.
func scribble(b []byte) { copy(b, blank(len(b))) }

// A mode is a send mode's three calls.
type mode struct {
	name  string
	send  func(*mpi.Comm, context.Context, mpi.Buffer, int, int) error
	isend func(*mpi.Comm, mpi.Buffer, int, int) mpi.Request
	init  func(*mpi.Comm, mpi.Buffer, int, int) *mpi.Persistent
}

var (
	standard    = mode{"standard", (*mpi.Comm).Send, (*mpi.Comm).Isend, (*mpi.Comm).SendInit}
	synchronous = mode{"synchronous", (*mpi.Comm).Ssend, (*mpi.Comm).Issend, (*mpi.Comm).SsendInit}
	buffered    = mode{"buffered", (*mpi.Comm).Bsend, (*mpi.Comm).Ibsend, (*mpi.Comm).BsendInit}
	ready       = mode{"ready", (*mpi.Comm).Rsend, (*mpi.Comm).Irsend, (*mpi.Comm).RsendInit}
	modes       = []mode{standard, synchronous, buffered, ready}
	bothWays    = []bool{true, false}
)

// A sendCall is one of the twelve ways to send and see it through.
type sendCall struct {
	name string
	call func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error
}

func sendCalls() (calls []sendCall) {
	for _, m := range modes {
		calls = append(calls,
			sendCall{m.name, func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error {
				return m.send(c, ctx, buf, dst, tag)
			}},
			sendCall{m.name + " nonblocking", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error {
				return errOf(m.isend(c, buf, dst, tag).Wait(ctx))
			}},
			sendCall{m.name + " persistent", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error {
				return errOf(m.init(c, buf, dst, tag).Start().Wait(ctx))
			}})
	}
	return calls
}

// A recvCall is one of the ways to receive into a buffer.
type recvCall struct {
	name string
	call func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error)
}

var recvCalls = []recvCall{
	{"Recv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.Recv(ctx, buf, src, tag)
	}},
	{"Irecv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.Irecv(buf, src, tag).Wait(ctx)
	}},
	{"RecvInit", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.RecvInit(buf, src, tag).Start().Wait(ctx)
	}},
	{"Sendrecv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.Sendrecv(ctx, mpi.Join(), mpi.ProcNull, 0, buf, src, tag)
	}},
	{"SendrecvReplace", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.SendrecvReplace(ctx, buf, mpi.ProcNull, 0, src, tag)
	}},
}

// matchedRecvCalls receive what Mprobe has taken.
var matchedRecvCalls = []recvCall{
	{"Message.Recv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		m, err := c.Mprobe(ctx, src, tag)
		if err != nil {
			return mpi.Status{}, err
		}
		return m.Recv(ctx, buf)
	}},
	{"Message.Irecv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		m, err := c.Mprobe(ctx, src, tag)
		if err != nil {
			return mpi.Status{}, err
		}
		return m.Irecv(buf).Wait(ctx)
	}},
}

var allRecvCalls = append(matchedRecvCalls, recvCalls...)

func errOf[A any](_ A, err error) error          { return err }
func errOf2[A, B any](_ A, _ B, err error) error { return err }
