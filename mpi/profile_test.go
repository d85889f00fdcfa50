package mpi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/profile/format"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/mpi/object"
)

type rankProfile struct {
	format.Rank
	events []format.Event
}

func readProfile(t *testing.T, dir string, rank int) (p rankProfile) {
	t.Helper()
	tables, err := os.ReadFile(filepath.Join(dir, format.TablesFile(rank)))
	require.NoError(t, err)
	p.Rank, err = format.ReadTables(bytes.NewReader(tables))
	require.NoError(t, err)
	events, err := os.ReadFile(filepath.Join(dir, format.EventsFile(rank)))
	require.NoError(t, err)
	p.events, err = format.ReadEvents(bytes.NewReader(events))
	require.NoError(t, err)
	return p
}

// call returns the first row of that name.
func (p rankProfile) call(t *testing.T, name string) format.Call {
	t.Helper()
	i := slices.IndexFunc(p.Calls, func(c format.Call) bool { return c.Name == name })
	require.GreaterOrEqual(t, i, 0, "no %s in %+v", name, p.Calls)
	return p.Calls[i]
}

func profileTo(dir string) mpi.Option { return mpi.WithSetting("WEFT_PROFILE", dir) }

// profiled runs a job, and returns the profile of each rank.
func profiled(t *testing.T, ranks int, body func(context.Context, *mpi.Comm) error, opts ...mpi.Option) (all []rankProfile) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "a new folder", "With Spaces")
	mpitest.Run(t, ranks, body, append(opts, profileTo(dir))...)
	for rank := range ranks {
		p := readProfile(t, dir, rank)
		require.Equal(t, format.Closed, p.State)
		require.Len(t, p.events, p.Events)
		var total time.Duration
		for _, c := range p.Calls {
			total += c.Time
			require.LessOrEqual(t, c.Waiting, c.Time, c.Name)
		}
		require.LessOrEqual(t, total, p.Elapsed)
		all = append(all, p)
	}
	return all
}

// expectations holds the rows that a rank's calls should make.
type expectations struct {
	t    *testing.T
	rows []string
}

func describeRow(name string, line int, comm string, count, bytes int64) string {
	return fmt.Sprintf("%s at line %d on %s: %d calls, %d bytes", name, line, comm, count, bytes)
}

// of takes the results of a call on the caller's line, of which the last may be an error.
func (e *expectations) of(name, comm string, bytes int64) func(results ...any) {
	_, _, line, _ := runtime.Caller(1)
	e.rows = append(e.rows, describeRow(name, line, comm, 1, bytes))
	return func(results ...any) {
		err, _ := results[len(results)-1].(error)
		assert.NoError(e.t, err, name)
	}
}

func keep[T any](p *T) func(T, error) error {
	return func(v T, err error) error { *p = v; return err }
}

func callPointToPoint(ctx context.Context, e *expectations, c *mpi.Comm) {
	const w = "world"
	peer, out, in := 1-c.Rank(), mpi.Slice(make([]byte, 8)), mpi.Slice(make([]byte, 100))
	e.of("Send", w, 8)(c.Send(ctx, out, peer, 0))
	e.of("Probe", w, 0)(c.Probe(ctx, peer, 0))
	e.of("Iprobe", w, 0)(c.Iprobe(peer, 0))
	e.of("Recv", w, 8)(c.Recv(ctx, in, mpi.AnySource, mpi.AnyTag))
	e.of("Rsend", w, 8)(c.Rsend(ctx, out, peer, 0))
	e.of("RecvSlice", w, 8)(mpi.RecvSlice[byte](ctx, c, peer, 0))
	e.of("Bsend", w, 8)(c.Bsend(ctx, out, peer, 0))
	var m mpi.Message
	e.of("Mprobe", w, 0)(keep(&m)(c.Mprobe(ctx, peer, 0)))
	e.of("Message.Recv", w, 8)(m.Recv(ctx, in))
	e.of("Sendrecv", w, 16)(c.Sendrecv(ctx, out, peer, 0, in, peer, 0))
	e.of("SendrecvReplace", w, 16)(c.SendrecvReplace(ctx, out, peer, 0, peer, 0))
	e.of("Send", w, 0)(c.Send(ctx, out, mpi.ProcNull, 0))
	var reqs []mpi.Request
	add := func(r mpi.Request) mpi.Request { reqs = append(reqs, r); return r }
	e.of("Irecv", w, 0)(add(c.Irecv(in, peer, 1)))
	e.of("Issend", w, 8)(add(c.Issend(out, peer, 1)))
	e.of("WaitAll", w, 8)(mpi.WaitAll(ctx, reqs...))
	send, recv := c.SendInit(out, peer, 2), c.RecvInit(in, peer, 2)
	e.of("StartAll", w, 8)(func() []mpi.Request { mpi.StartAll(reqs, recv, send); return reqs }())
	e.of("WaitAny", w, 8)(mpi.WaitAny(ctx, reqs[0]))
	e.of("Wait", w, 0)(reqs[1].Wait(ctx))
	e.of("Isend", w, 0)(add(c.Isend(out, mpi.ProcNull, 0)))
	e.of("Test", w, 0)(reqs[2].Test())
}

func callCollectives(ctx context.Context, e *expectations, world *mpi.Comm) {
	var c *mpi.Comm
	e.of("Dup", "world", 0)(keep(&c)(world.Dup(ctx)))
	e.of("Barrier", "unnamed", 0)(c.Barrier(ctx))
	const n = "<solver>"
	c.SetName(n)
	one, two, peer := make([]int64, 1), make([]int64, 2), 1-c.Rank()
	e.of("Allreduce", n, 16)(mpi.Allreduce(ctx, c, two, two, mpi.Sum))
	e.of("AllreduceValue", n, 8)(mpi.AllreduceValue(ctx, c, 1.5, mpi.Sum))
	e.of("Bcast", n, 8)(c.Bcast(ctx, mpi.Slice(one), 0))
	e.of("Gather", n, 8)(mpi.Gather(ctx, c, two, one, 0))
	e.of("ScattervInto", n, int64(16*peer))(mpi.ScattervInto(ctx, c, one, two, []int{1, 1}, 0))
	e.of("Alltoall", n, 16)(mpi.Alltoall(ctx, c, two, two))
	e.of("Alltoallv", n, 24)(mpi.Alltoallv(ctx, c, [][]int64{one, two}))
	e.of("Allgatherv", n, 8)(mpi.Allgatherv(ctx, c, one))
	e.of("AlltoallSparse", n, 8)(mpi.AlltoallSparse(ctx, c, map[int][]int64{peer: one}))
	var r mpi.Request
	e.of("Iallreduce", n, 16)(keep(&r)(mpi.Iallreduce(c, two, two, mpi.Sum), nil))
	e.of("Wait", n, 0)(r.Wait(ctx))
	var halo *mpi.Neighborhood
	e.of("Neighborhood", n, 0)(keep(&halo)(c.Neighborhood(ctx, []int{peer}, []int{peer})))
	e.of("Exchange", n, 8)(halo.Exchange(ctx, []mpi.Buffer{mpi.Slice(one)}, []mpi.Buffer{mpi.Slice(two[:1])}))
	e.of("Split", n, 0)(c.Split(ctx, 0, 0))
	e.of("Subset", n, 0)(c.Subset(ctx, []int{0, 1}, 0))
	e.of("Agree", n, 0)(c.Agree(ctx, true))
	e.of("Shrink", n, 0)(c.Shrink(ctx))
}

func callWindow(ctx context.Context, e *expectations, c *mpi.Comm) {
	const n = "world"
	var w *mpi.Window[int64]
	peer, one := 1-c.Rank(), make([]int64, 1)
	e.of("NewWindow", n, 0)(keep(&w)(mpi.NewWindow[int64](ctx, c, 4)))
	e.of("Window.Lock", n, 0)(w.Lock(ctx, peer))
	e.of("Window.Put", n, 8)(w.Put([]int64{5}, peer, 0))
	e.of("Window.Flush", n, 0)(w.Flush(ctx, peer))
	e.of("Accumulate", n, 8)(mpi.Accumulate(w, []int64{2}, peer, 0, mpi.AtomicSum))
	e.of("FetchAndOp", n, 8)(mpi.FetchAndOp(ctx, w, 1, peer, 0, mpi.AtomicSum))
	e.of("Window.Get", n, 8)(w.Get(one, peer, 0))
	e.of("Window.Unlock", n, 0)(w.Unlock(ctx, peer))
	assert.Equal(e.t, int64(8), one[0])
	e.of("Window.PutNotify", n, 8)(w.PutNotify(one, peer, 1))
	e.of("Window.WaitNotify", n, 0)(w.WaitNotify(ctx, peer))
	e.of("Window.Fence", n, 0)(w.Fence(ctx))
	e.of("Window.Close", n, 0)(w.Close(ctx))
}

func TestProfileHasEachCallOnceWithItsLineCommunicatorAndBytes(t *testing.T) {
	for _, transport := range []string{"shm", "tcp"} {
		want := []expectations{{t: t}, {t: t}}
		profiles := profiled(t, 2, func(ctx context.Context, world *mpi.Comm) error {
			e := &want[world.Rank()]
			callPointToPoint(ctx, e, world)
			callCollectives(ctx, e, world)
			callWindow(ctx, e, world)
			return nil
		}, mpi.WithTransport(transport))
		for rank, p := range profiles {
			var got []string
			for _, c := range p.Calls[:len(p.Calls)-1] {
				assert.Equal(t, "profile_test.go", filepath.Base(c.File))
				got = append(got, describeRow(c.Name, c.Line, c.Comm, c.Count, c.Bytes))
			}
			assert.Equal(t, want[rank].rows, got, transport)
			assert.Equal(t, "Close", p.Calls[len(p.Calls)-1].Name)
		}
	}
}

func TestProfileCountsACallOfPackageObjectOnceAtTheProgramsLine(t *testing.T) {
	var line int
	p := profiled(t, 3, func(ctx context.Context, world *mpi.Comm) (err error) {
		for i := 0; i < 2 && err == nil; i++ {
			_, err = object.Allreduce(ctx, world, "x", func(a, b string) string { return a + b })
		}
		if world.Rank() == 0 {
			_, _, line, _ = runtime.Caller(0)
		}
		return err
	})[0]
	var count int64
	for _, c := range p.Calls[:len(p.Calls)-1] {
		require.Equal(t, []any{"object.Allreduce", line - 3}, []any{c.Name, c.Line})
		count += c.Count
	}
	require.EqualValues(t, 2, count)
}

func TestProfileHasWhatWasAddressedToEachPeerAndPairsSendsWithReceives(t *testing.T) {
	profiles := profiled(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		backward, err := world.Split(ctx, 0, -world.Rank())
		if err != nil {
			return err
		}
		buf := make([]byte, 1<<20)
		if world.Rank() == 0 {
			err = backward.Send(ctx, mpi.Slice(buf), 0, 7)
		} else if world.Rank() == 2 {
			_, err = backward.Irecv(mpi.Slice(buf), mpi.AnySource, mpi.AnyTag).Wait(ctx)
		}
		return errors.Join(err, mpi.Gather(ctx, world, buf[:12], make([]byte, 4), 1), world.Bcast(ctx, mpi.Slice(buf[:1]), 0))
	})
	sent := map[int]int64{}
	for _, peer := range profiles[0].Peers {
		if peer.Messages > 0 {
			sent[peer.Peer] = peer.Bytes
		}
	}
	require.Equal(t, map[int]int64{1: 4, 2: 1 << 20}, sent)
	require.Equal(t, []int64{1: 1, 3: 1, 21: 1}, profiles[0].Sizes)
	send, receive := profiles[0].events[1].Messages, profiles[2].events[2].Messages
	require.Len(t, send, 1)
	require.Equal(t, []format.Message{{Peer: 2, Tag: 7, Context: send[0].Context, Bytes: 1 << 20}}, send)
	require.Equal(t, []format.Message{{Peer: 0, Tag: 7, Context: send[0].Context, Received: true, Bytes: 1 << 20}}, receive)
}

// meetings are ways in which rank 0 waits for rank 1, by the name of the call that waits.
var meetings = map[string]func(context.Context, *mpi.Comm, *mpi.Window[int]) error{
	"Recv": func(ctx context.Context, c *mpi.Comm, _ *mpi.Window[int]) (err error) {
		if c.Rank() == 1 {
			return c.Send(ctx, mpi.Buffer{}, 0, 0)
		}
		_, err = c.Recv(ctx, mpi.Buffer{}, mpi.AnySource, 0)
		return err
	},
	"Send": func(ctx context.Context, c *mpi.Comm, _ *mpi.Window[int]) (err error) {
		buf := mpi.Slice(make([]byte, 1<<20))
		if c.Rank() == 0 {
			return c.Send(ctx, buf, 1, 0)
		}
		_, err = c.Recv(ctx, buf, 0, 0)
		return err
	},
	"WaitAny": func(ctx context.Context, c *mpi.Comm, _ *mpi.Window[int]) error {
		if c.Rank() == 1 {
			return c.Send(ctx, mpi.Buffer{}, 0, 0)
		}
		_, _, err := mpi.WaitAny(ctx, c.Irecv(mpi.Buffer{}, 1, 0))
		return err
	},
	"AllreduceValue": func(ctx context.Context, c *mpi.Comm, _ *mpi.Window[int]) error {
		_, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
		return err
	},
	"Wait": func(ctx context.Context, c *mpi.Comm, _ *mpi.Window[int]) error {
		_, err := c.Ibarrier().Wait(ctx)
		return err
	},
	"Window.WaitNotify": func(ctx context.Context, c *mpi.Comm, w *mpi.Window[int]) error {
		return errors.Join(w.PutNotify(nil, 1-c.Rank(), 0), w.WaitNotify(ctx, 1-c.Rank()))
	},
}

// awaitBlocked returns when the saved profile shows rank 0 in the named call, as it would in a hang.
func awaitBlocked(t *testing.T, dir, name string) (since time.Duration) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		f, err := os.ReadFile(filepath.Join(dir, format.TablesFile(0)))
		require.NoError(t, err)
		r, err := format.ReadTables(bytes.NewReader(f))
		require.NoError(t, err)
		if len(r.Blocked) == 1 && r.Calls[r.Blocked[0].Call].Name == name {
			if since := r.Elapsed - r.Blocked[0].Start; since > 100*time.Millisecond {
				return since
			}
		}
	}
}

// The bounds come from the order of events, so they hold on a busy machine.
func TestProfileTimesAWaitAndNamesTheRankThatWasLate(t *testing.T) {
	var all sync.WaitGroup
	defer all.Wait()
	for name, meet := range meetings {
		for _, transport := range []string{"shm", "tcp"} {
			all.Go(func() {
				t.Run(name+"/"+transport, func(t *testing.T) {
					dir := t.TempDir()
					var atLeast, atMost time.Duration
					mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
						w, err := mpi.NewWindow[int](ctx, world, 1)
						for range 20 { // By then collectives use shared memory, if there is any.
							err = errors.Join(err, world.Barrier(ctx))
						}
						if world.Rank() == 1 {
							atLeast = awaitBlocked(t, dir, name)
						}
						start := time.Now()
						if err = errors.Join(err, meet(ctx, world, w)); world.Rank() == 0 {
							atMost = time.Since(start)
						}
						return errors.Join(err, w.Close(ctx))
					}, profileTo(dir), mpi.WithTransport(transport))
					call := readProfile(t, dir, 0).call(t, name)
					require.Len(t, call.WaitedFor, 1)
					assert.Equal(t, format.PeerTime{Peer: 1, Time: call.Waiting}, call.WaitedFor[0])
					assert.Greater(t, call.Waiting, atLeast/2)
					assert.GreaterOrEqual(t, call.Time, atLeast)
					assert.LessOrEqual(t, call.Time, atMost+time.Millisecond)
				})
			})
		}
	}
}

func TestProfileSharesTimeAmongGoroutinesThatCallAtOnce(t *testing.T) {
	const goroutines = 8
	p := profiled(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			time.Sleep(50 * time.Millisecond)
		}
		var all sync.WaitGroup
		for tag := range goroutines {
			all.Go(func() {
				_, err := world.Sendrecv(ctx, mpi.Buffer{}, 1-world.Rank(), tag, mpi.Buffer{}, 1-world.Rank(), tag)
				assert.NoError(t, err)
			})
		}
		all.Wait()
		return nil
	})[0]
	require.EqualValues(t, goroutines, p.call(t, "Sendrecv").Count) // The function profiled has checked the sum of the times.
}

func TestProfileStaysBoundedAndStillCountsEveryCall(t *testing.T) {
	const names, sends = 5000, 30000
	p := profiled(t, 1, func(ctx context.Context, world *mpi.Comm) (err error) {
		for i := 0; i < sends && err == nil; i++ {
			world.SetName(fmt.Sprint(i % names))
			_, err = world.Sendrecv(ctx, mpi.Buffer{}, 0, 0, mpi.Buffer{}, 0, 0)
		}
		return err
	})[0]
	var count int64
	for _, c := range p.Calls {
		count += c.Count
	}
	assert.EqualValues(t, sends+1, count)
	assert.Len(t, p.Calls, 4097)
	assert.Contains(t, strings.Join(p.Notes, " "), fmt.Sprint(p.call(t, "other").Count, " calls"))
	assert.Positive(t, p.DroppedEvents)
	assert.EqualValues(t, sends+1, int64(p.Events)+p.DroppedEvents)
	assert.EqualValues(t, sends, p.Peers[len(p.Peers)-1].Messages)
}

func TestProfileCountsAPollThatFindsNothingAsWaitingAndGivesItNoEvent(t *testing.T) {
	p := profiled(t, 1, func(_ context.Context, world *mpi.Comm) (err error) {
		for i := 0; i < 100 && err == nil; i++ {
			_, _, err = world.Iprobe(0, 0)
		}
		return err
	})[0]
	polls := p.call(t, "Iprobe")
	assert.EqualValues(t, 100, polls.Count)
	assert.Positive(t, polls.Waiting)
	assert.Equal(t, polls.Time, polls.Waiting)
	assert.Len(t, p.events, 1)
}

func TestProfiledCallsAllocateNothing(t *testing.T) {
	profiled(t, 1, func(ctx context.Context, world *mpi.Comm) (err error) {
		buf, sum := mpi.Slice(make([]byte, 8)), make([]int, 1)
		assert.Zero(t, testing.AllocsPerRun(1000, func() {
			err = errors.Join(err, mpi.WaitAll(ctx, world.Irecv(buf, 0, 0), world.Isend(mpi.Buffer{}, 0, 0)),
				world.Send(ctx, buf, mpi.ProcNull, 0), mpi.Allreduce(ctx, world, sum, sum, mpi.Sum))
		}))
		return err
	})
}

// initAndClose runs a job that does nothing, with a value of WEFT_PROFILE for each rank.
func initAndClose(t *testing.T, launcher *local.Job, settings ...string) {
	var all sync.WaitGroup
	for rank, setting := range settings {
		all.Go(func() {
			job, err := mpi.Init(t.Context(), mpi.Option(launcher.Option(rank)), mpi.WithTransport("auto"), profileTo(setting))
			if assert.NoError(t, err) {
				assert.NoError(t, job.Close(t.Context()))
			}
		})
	}
	all.Wait()
}

// Each rank is on a host of its own, and rank 0 takes no profile.
func TestClocksAreComparedAtInitAndCloseWhateverThePeersSetting(t *testing.T) {
	dir, launcher := t.TempDir(), local.NewJob(4)
	launcher.Host = func(rank int) int { return rank }
	initAndClose(t, launcher, "none", dir, dir, dir)
	for rank, parent := range map[int]int{1: 0, 2: 0, 3: 2} {
		samples := readProfile(t, dir, rank).Clock
		require.Len(t, samples, 2)
		for _, s := range samples {
			assert.Equal(t, parent, s.Peer)
			assert.LessOrEqual(t, s.Offset.Abs(), s.RoundTrip/2+1, "the ranks have one clock")
		}
	}
}

func TestRankThatSharesItsParentsClockIsAlignedAsThatIs(t *testing.T) {
	dir, launcher := t.TempDir(), local.NewJob(4)
	launcher.Host = func(rank int) int { return rank / 2 }
	initAndClose(t, launcher, dir, dir, dir, dir)
	const offset = time.Hour
	parent, child := readProfile(t, dir, 2).Rank, readProfile(t, dir, 3).Rank
	parent.Clock = []format.ClockSample{{Peer: 0, Offset: offset}}
	aligned := child.Aligned(0, func(rank int) *format.Rank { return map[int]*format.Rank{2: &parent}[rank] })
	assert.Equal(t, offset, time.Duration(aligned-child.Start))
}

func TestInitRefusesAFolderThatItCannotUse(t *testing.T) {
	file, finished, ownerless, onlyEvents := filepath.Join(t.TempDir(), "file"), t.TempDir(), t.TempDir(), t.TempDir()
	kept := []string{
		file, filepath.Join(finished, format.OwnerFile),
		filepath.Join(ownerless, format.TablesFile(0)), filepath.Join(onlyEvents, format.EventsFile(0)),
	}
	for _, path := range kept {
		require.NoError(t, os.WriteFile(path, []byte("theirs\n"), 0o600))
	}
	for dir, want := range map[string]string{
		file:       "not a directory; name a folder that every rank can make or write to",
		finished:   "it holds the profile of another job; remove that, or name another folder",
		ownerless:  "it holds the profile of another job",
		onlyEvents: "it holds the profile of another job",
		" 1":       "this takes a folder",
	} {
		_, err := mpi.Init(t.Context(), mpi.Option(local.NewJob(1).Option(0)), profileTo(dir))
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "WEFT_PROFILE")
	}
	for _, path := range kept {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "theirs\n", string(content))
	}
}

func TestMpitestTakesNoProfileFromTheEnvironment(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "profile")
	t.Setenv("WEFT_PROFILE", dir)
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error { return world.Barrier(ctx) })
	require.NoDirExists(t, dir)
}

func TestWaitsAreRegionsOfAnExecutionTraceEvenWithNoProfile(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, trace.Start(&out))
	defer trace.Stop()
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		soon, cancel := context.WithCancel(ctx)
		go func() {
			defer cancel()
			for world.Job().Stats().Receives == 0 {
				runtime.Gosched()
			}
		}()
		_, err := world.Recv(soon, mpi.Buffer{}, 0, 0)
		assert.ErrorIs(t, err, context.Canceled)
		return nil
	})
	trace.Stop()
	require.True(t, bytes.Contains(out.Bytes(), []byte("weft: wait for a message")))
}
