package suite_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mtl/mtltest"
	"github.com/weft-hpc/weft/pml"
)

// twoJobs are jobs that were started apart. Each rank is given its own job's world.
type twoJobs struct {
	job
	port *mpi.Port // on the first job's rank 0
}

func startTwoJobs(t *testing.T, c config, first, second int, secondOpts ...mpi.Option) *twoJobs {
	return twoJobsOf(t, startJob(t, c, first), startJob(t, c, second, secondOpts...))
}

func twoJobsOf(t *testing.T, first, second *job) *twoJobs {
	j := &twoJobs{job: job{first.config, slices.Concat(first.worlds, second.worlds)}}
	t.Cleanup(j.forceClose)
	var err error
	j.port, err = j.worlds[0].Job().Listen()
	require.NoError(t, err)
	return j
}

func (j *twoJobs) accepts(world *mpi.Comm) bool {
	return slices.Index(j.worlds, world) < j.worlds[0].Size()
}

// join is Accept or Connect. Only the roots know the port, and the second job's is its last rank.
func (j *twoJobs) join(ctx context.Context, world *mpi.Comm) (*mpi.Comm, error) {
	switch root := world.Size() - 1; {
	case world == j.worlds[0]:
		return world.Accept(ctx, j.port, 0)
	case j.accepts(world):
		return world.Accept(ctx, nil, 0)
	case world.Rank() == root:
		return world.Connect(ctx, " "+j.port.Name()+"\r\n", root)
	default:
		return world.Connect(ctx, "", root)
	}
}

// joined runs f with t.world as the communicator of both jobs.
func (j *twoJobs) joined(tb testing.TB, f body) {
	j.each(tb, func(ctx context.Context, t *T, world *mpi.Comm) {
		all, err := j.join(ctx, world)
		t.ok(err)
		require.Equal(t, [2]int{slices.Index(j.worlds, world), len(j.worlds)}, [2]int{all.Rank(), all.Size()})
		t.world = all
		f(ctx, t, world)
	})
}

func onEachJoinable(t *testing.T, test func(*testing.T, config)) {
	names := transports()
	if len(chosenTransports()) == 0 {
		names = append(names, "tls")
	}
	for _, name := range names {
		if c := (config{name, auto}); !c.twoHosts() && !strings.HasPrefix(name, "fabric-tagged") {
			t.Run(name, func(t *testing.T) { test(t, c) })
		}
	}
}

func TestJoinedJobsSplitAndReduce(t *testing.T) {
	onEachJoinable(t, func(t *testing.T, c config) {
		j := startTwoJobs(t, c, 2, 2)
		j.joined(t, func(ctx context.Context, t *T, world *mpi.Comm) {
			all := t.world
			part, err := all.Split(ctx, all.Rank()%2, 0)
			t.ok(err)
			sum, err := mpi.AllreduceValue(ctx, part, all.Rank(), mpi.Sum)
			t.ok(err)
			require.Equal(t, []int{0 + 2, 1 + 3}[all.Rank()%2], sum)

			again, err := j.join(ctx, world)
			t.ok(err)
			for here := range all.Size() {
				there, _ := all.RankIn(again, here)
				require.Equal(t, here, there)
			}
			t.ok(again.Barrier(ctx))
			t.ok(t.close())
		})
	})
}

// Every rule that holds in a world holds in a communicator of two jobs.
func TestScenariosAcrossJobs(t *testing.T) {
	onEachJoinable(t, func(t *testing.T, c config) {
		if len(chosenTransports()) == 0 && c.transport != "shm" && (testing.Short() || c.transport != "tcp") {
			return // The links' own rules do not depend on who is at the other end.
		}
		two, all := startTwoJobs(t, c, 2, 2), &job{c, make([]*mpi.Comm, sharedRanks)}
		two.joined(t, func(_ context.Context, t *T, _ *mpi.Comm) { all.worlds[t.world.Rank()] = t.world })
		for i, s := range scenarios() {
			byRDMA := strings.Contains(s.name, "RDMA") // Windows reach other jobs by messages.
			if s.own == nil && !byRDMA && s.runsOn(c) && !t.Run(s.name, func(t *testing.T) { all.runShared(t, s, i) }) {
				return
			}
		}
		all.close(t)
	})
}

func TestAJobClosesWithoutThoseThatItHasJoined(t *testing.T) {
	onEachJoinable(t, func(t *testing.T, c config) {
		const short, long = 10, 1 << 20
		j, closed := startTwoJobs(t, c, 2, 1), make(chan struct{})
		j.joined(t, func(ctx context.Context, t *T, world *mpi.Comm) {
			all := t.world
			switch all.Rank() {
			case 2:
				t.send(0, 1, 1, short)
				all.Isend(mpi.Slice(payload(2, long)), 0, 2)
				t.ok(t.close())
				close(closed)
				return
			case 0:
				never, wildcard := all.Irecv(mpi.Buffer{}, 2, 9), all.Irecv(mpi.Buffer{}, mpi.AnySource, 3)
				t.expect(2, 2, 2, long)
				_, err := never.Wait(ctx)
				t.is(err, mpi.ErrClosed)
				t.expect(2, 1, 1, short)
				t.ok(world.Barrier(ctx))
				t.status(t.wait(wildcard), 1, 3, 0)
			case 1:
				<-closed
				t.ok(world.Barrier(ctx))
				t.send(0, 3, 0, 0)
			}
			t.is(all.Send(ctx, mpi.Buffer{}, 2, 0), mpi.ErrClosed)
			_, err := all.Recv(ctx, mpi.Buffer{}, 2, 0)
			t.is(err, mpi.ErrClosed)
			t.ok(t.close())
		})
	})
}

// A send that races with the other job's Close is refused, or is reported by both Closes.
func TestNoMessageToAClosingJobIsLostInSilence(t *testing.T) {
	onEachJoinable(t, func(t *testing.T, c config) {
		j := startTwoJobs(t, c, 1, 1)
		var reports [2]error
		sent := 0
		j.joined(t, func(ctx context.Context, t *T, _ *mpi.Comm) {
			if t.world.Rank() == 1 {
				t.probe(0, 0)
			}
			for ; t.world.Rank() == 0; sent++ {
				if err := t.world.Send(ctx, mpi.Buffer{}, 1, 0); err != nil {
					t.is(err, mpi.ErrClosed)
					_, err = t.world.Recv(ctx, mpi.Buffer{}, 1, 0)
					t.is(err, mpi.ErrClosed)
					break
				}
			}
			reports[t.world.Rank()] = t.close()
		})
		require.ErrorContains(t, reports[0], fmt.Sprintf("a rank of another job never received %d message(s)", sent))
		require.ErrorContains(t, reports[1], "from a rank of another job")
	})
}

func TestAJoinedJobsDeathIsOnlyALostPeer(t *testing.T) {
	onEachJoinable(t, func(t *testing.T, c config) {
		var engines [2]*pml.Engine
		j := twoJobsOf(t, startJob(t, c, 2), launchJob(t, c, 2, func(l *rank.Launch) {
			l.Monitor = func(e *pml.Engine) func() { engines[e.World().Rank()] = e; return nil }
		}))
		j.joined(t, func(ctx context.Context, t *T, world *mpi.Comm) {
			if t.barrier(); t.world.Rank() == 2 {
				t.expect(0, 1, 0, 0)
				t.expect(1, 1, 0, 0)
				t.expect(3, 1, 0, 0)
				t.ok(engines[0].Shutdown())
			}
			if t.world.Rank() == 3 {
				t.send(2, 1, 0, 0)
			}
			if !j.accepts(world) {
				return
			}
			waiting := t.world.Irecv(mpi.Buffer{}, mpi.AnySource, 0)
			t.send(2, 1, 0, 0)
			_, err := waiting.Wait(ctx)
			var lost *mpi.PeerError
			require.ErrorAs(t, err, &lost)
			require.Equal(t, -1, lost.Rank)
			t.is(err, mpi.ErrPeerLost, "rank 0 of another job")
			t.is(t.world.Bcast(ctx, mpi.Value(new(int)), 2), mpi.ErrPeerLost) // Rank 1 would get it from rank 0.
			t.ok(world.Barrier(ctx))
			t.ok(t.close())
		})
	})
}

func TestBadNamesFailAtOnceAndLeaveThePortAlone(t *testing.T) {
	j := startTwoJobs(t, config{"memory", auto}, 1, 2)
	stale, err := j.worlds[0].Job().Listen()
	require.NoError(t, err)
	require.NoError(t, stale.Close())
	own, err := j.worlds[2].Job().Listen()
	require.NoError(t, err)
	name := j.port.Name()
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		for _, bad := range []struct {
			name, why string
			is        error
		}{
			{"", "not a port's name", mpi.ErrInvalid},
			{"example.invalid:80", "not a port's name", mpi.ErrInvalid},
			{name[:len(name)-1], "cut short", mpi.ErrInvalid},
			{name[:9] + name[10:] + "A", "changed", mpi.ErrInvalid},
			{strings.Replace(name, "weft", "weft1", 1), "wire version", mpi.ErrInvalid},
			{own.Name(), "on both sides", mpi.ErrInvalid},
			{stale.Name(), "closed", mpi.ErrPeerLost},
		} {
			if !j.accepts(world) {
				_, err := world.Connect(ctx, bad.name, 0)
				t.is(err, bad.is, bad.why)
			}
		}
		_, err := j.join(ctx, world)
		t.ok(err)
		t.ok(t.close())
	})
}

func TestAJoiningThatIsGivenUpLeavesBothSidesUsable(t *testing.T) {
	j := startTwoJobs(t, config{"memory", auto}, 2, 2)
	for _, alone := range []bool{false, true} { // The caller that gave up is still in line at the Accept.
		j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
			if t.barrier(); j.accepts(world) == alone {
				soon, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
				defer cancel()
				_, err := j.join(soon, world)
				t.is(err, context.DeadlineExceeded)
			}
		})
	}
	j.joined(t, func(_ context.Context, t *T, _ *mpi.Comm) { t.barrier() })
	require.NoError(t, j.port.Close())
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		_, err := j.join(ctx, world)
		t.is(err, map[bool]error{true: mpi.ErrClosed, false: mpi.ErrPeerLost}[j.accepts(world)])
		t.ok(t.close())
	})
}

func TestJobsWithOtherSettingsRefuseEachOther(t *testing.T) {
	for setting, opt := range map[string]mpi.Option{"WEFT_TRANSPORT": mpi.WithTransport("tcp"), "WEFT_CREDIT": mpi.WithSetting("CREDIT", "2MiB")} {
		j := startTwoJobs(t, config{"shm", auto}, 2, 3, opt)
		j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
			_, err := j.join(ctx, world)
			require.ErrorContains(t, err, setting)
			t.barrier()
			t.ok(t.close())
		})
	}
}

func TestAGivenLinkCannotGrow(t *testing.T) {
	j := startJob(t, config{"memory", auto}, 2, mpi.WithLink(mtltest.Memory()))
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		_, err := world.Job().Listen()
		t.is(err, mpi.ErrInvalid, "WithLink")
		_, err = world.Spawn(ctx, 0, mpi.Command{Path: "true", Ranks: 1})
		t.is(err, mpi.ErrInvalid, "WithLink")
		t.ok(t.close())
	})
}

func TestTwoPartsOfOneJobCanJoin(t *testing.T) {
	j := startJob(t, config{"memory", auto}, 4)
	port, err := j.worlds[1].Job().Listen()
	require.NoError(t, err)
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		half, err := world.Split(ctx, world.Rank()%2, 0)
		t.ok(err)
		if world.Rank()%2 == 1 {
			t.world, err = half.Accept(ctx, port, 0)
		} else {
			t.world, err = half.Connect(ctx, port.Name(), 0)
		}
		t.ok(err)
		require.Equal(t, []int{2, 0, 3, 1}[world.Rank()], t.world.Rank())
		for range 20 { // The later ones use shared memory.
			t.barrier()
		}
		t.ok(t.close())
	})
}

// No rank owns the ids of a joined communicator, so goroutines that derive at once must still get different ones.
func TestCommunicatorsOfJoinedJobsNeverShareTraffic(t *testing.T) {
	const goroutines = 4
	var made atomic.Int64
	startTwoJobs(t, config{"memory", auto}, 2, 1).joined(t, func(ctx context.Context, t *T, _ *mpi.Comm) {
		parents, children := make([]*mpi.Comm, goroutines), make([][]*mpi.Comm, goroutines)
		for i := range parents {
			var err error
			parents[i], err = t.world.Dup(ctx)
			t.ok(err)
		}
		inParallel(goroutines, func(i int) {
			for n := range count(300) {
				derive := parents[i].Dup
				if n%2 == 1 {
					derive = func(ctx context.Context) (*mpi.Comm, error) { return parents[i].Subset(ctx, []int{0, 1, 2}, 0) }
				}
				child, err := derive(ctx)
				t.ok(err)
				children[i] = append(children[i], child)
			}
		})
		all, me := slices.Concat(children...), t.world.Rank()
		for i, c := range all {
			t.ok(c.Send(ctx, mpi.Value(&i), (me+1)%3, 0))
		}
		for i, c := range slices.Backward(all) {
			var got int
			_, err := c.Recv(ctx, mpi.Value(&got), (me+2)%3, 0)
			t.ok(err)
			require.Equal(t, i, got)
			made.Add(1)
		}
		t.ok(t.close())
	})
	require.EqualValues(t, 3*goroutines*count(300), made.Load())
}

func TestAJobThatHasEndedLeavesLittleMemory(t *testing.T) {
	const clients, most = 50, 8 << 10
	c := config{"memory", auto}
	server := startJob(t, c, 1)
	defer server.forceClose()
	serveOne := func() {
		port, err := server.worlds[0].Job().Listen()
		require.NoError(t, err)
		defer port.Close()
		j := &twoJobs{job{c, slices.Concat(server.worlds, startJob(t, c, 1).worlds)}, port}
		j.joined(t, func(ctx context.Context, t *T, _ *mpi.Comm) {
			if t.world.Rank() == 1 {
				t.send(0, 0, 0, 60<<10)
				t.ok(t.close())
				return
			}
			t.expect(1, 0, 0, 60<<10)
			_, err := t.world.Probe(ctx, 1, 0)
			t.is(err, mpi.ErrClosed)
		})
	}
	serveOne()
	before := liveHeap()
	for range clients {
		serveOne()
	}
	require.Less(t, (liveHeap()-before)/clients, most)
}
