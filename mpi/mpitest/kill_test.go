package mpitest

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

var keepGoing = mpi.WithSetting("KEEP_GOING", "1")

func TestAKilledRankIsLostAndItsResultIgnored(t *testing.T) {
	var survivors atomic.Int32
	Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 2 {
			go Kill(world)
			_, err := world.Recv(context.Background(), mpi.Join(), 0, 0)
			<-ctx.Done()
			return err
		}
		assert.ErrorIs(t, world.Barrier(ctx), mpi.ErrPeerLost)
		c, err := world.Shrink(ctx)
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(ctx, c, world.Rank(), mpi.Sum)
		assert.Equal(t, 4, sum)
		survivors.Add(1)
		return err
	}, keepGoing)
	require.EqualValues(t, 3, survivors.Load())
}

func TestADeathFailsATestThatHasNoSurvivorOrDoesNotKeepGoing(t *testing.T) {
	die := func(_ context.Context, world *mpi.Comm) error {
		Kill(world)
		Kill(nil)
		return nil
	}
	require.ErrorContains(t, run(1, die, nil, defaultLimits), "rank 0 was killed; give Run the option")
	require.ErrorIs(t, run(3, die, []mpi.Option{keepGoing}, defaultLimits), errNoSurvivor)
}

func TestCloseStillReportsAMessageThatNoLossExplains(t *testing.T) {
	err := run(3, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 2 {
			Kill(world)
		}
		c, err := world.Shrink(ctx)
		if err == nil {
			err = errors.Join(c.Barrier(ctx), c.Send(ctx, mpi.Join(), 0, 5), world.Send(ctx, mpi.Join(), 0, 6))
		}
		t.Cleanup(func() { c.Size() }) // Nothing is known of a communicator that has been dropped.
		return err
	}, []mpi.Option{keepGoing}, defaultLimits)
	require.ErrorContains(t, err, "never received 1 message(s)")
	require.ErrorContains(t, err, "with tag 5")
}

// cuttable is a link that lets the test give up a peer that lives.
type cuttable struct {
	mtl.Link
	self  mtl.Peer
	cut   *atomic.Bool
	conns map[mtl.Peer]mtl.Conn
}

func (l *cuttable) Connect(to mtl.Peer) mtl.Conn {
	l.conns[to] = l.Link.Connect(to)
	return l.conns[to]
}

func (l *cuttable) Poll() int {
	if l.self == 0 && l.cut.CompareAndSwap(true, false) {
		l.conns[1].Drop(errors.New("the cable is cut"))
	}
	return l.Link.Poll()
}

// Each end of the cut declares the other lost, so either of them may be left out, or both.
func TestRanksThatAreDeclaredLostStayOutThoughTheyRun(t *testing.T) {
	for range 20 {
		var cut atomic.Bool
		var members, failed atomic.Int32
		open := mtltest.Memory()
		Run(t, 6, func(ctx context.Context, world *mpi.Comm) error {
			_, err := world.Agree(ctx, true)
			if world.Rank() == 0 {
				cut.Store(true)
			}
			c := world
			for err == nil && (c.Size() == 6 || !settled(ctx, c)) {
				c, err = c.Shrink(ctx)
			}
			if err != nil {
				assert.Less(t, world.Rank(), 2)
				assert.ErrorContains(t, err, "declared this rank lost")
				failed.Add(1)
				world.Job().Abort(1, err)
			}
			members.Add(1)
			assert.GreaterOrEqual(t, c.Size(), 4)
			return nil
		}, keepGoing, mpi.WithLink(func(cfg mtl.Config) (mtl.Link, error) {
			link, err := open(cfg)
			return &cuttable{link, cfg.Self, &cut, map[mtl.Peer]mtl.Conn{}}, err
		}))
		require.EqualValues(t, 6, members.Load()+failed.Load())
		require.NotZero(t, failed.Load())
	}
}

// deaf is a link on which rank 0 gets nothing from rank 1.
type deaf struct{ *cuttable }

func (l deaf) Start(sink mtl.Sink) { l.Link.Start(deafSink{sink, l.self}) }

type deafSink struct {
	mtl.Sink
	self mtl.Peer
}

func (s deafSink) Packet(from mtl.Peer, p []byte) {
	if s.self != 0 || from != 1 {
		s.Sink.Packet(from, p)
	}
}

// Ranks in Close declare nobody lost, so both ends of the cut stay in the job, and each takes itself for the lowest survivor.
func TestCloseEndsThoughTwoRanksInItLoseEachOther(t *testing.T) {
	const size = 6
	var cut atomic.Bool
	var closing atomic.Int32
	open := mtltest.Memory()
	Run(t, size, func(_ context.Context, world *mpi.Comm) error {
		go func() {
			for err := error(nil); err == nil; runtime.Gosched() {
				_, _, err = world.Iprobe(world.Rank(), 0)
			}
			if closing.Add(1) == size {
				cut.Store(true)
			}
		}()
		return nil
	}, keepGoing, mpi.WithLink(func(cfg mtl.Config) (mtl.Link, error) {
		link, err := open(cfg)
		return deaf{&cuttable{link, cfg.Self, &cut, map[mtl.Peer]mtl.Conn{}}}, err
	}))
	require.EqualValues(t, size, closing.Load())
}

func settled(ctx context.Context, c *mpi.Comm) bool {
	ok, _ := c.Agree(ctx, c.Barrier(ctx) == nil)
	return ok
}

func TestALargeCommunicatorAgreesInSeveralPackets(t *testing.T) {
	const size = 224
	Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank()%7 == 0 {
			Kill(world)
		}
		c, err := world.Shrink(ctx)
		if err == nil {
			assert.Equal(t, size-32, c.Size())
			assert.Len(t, world.Lost(), 32)
		}
		return err
	}, keepGoing, mpi.WithSetting("WEFT_FRAGMENT", "1"))
}
