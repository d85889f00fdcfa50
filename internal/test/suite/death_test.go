package suite_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

func TestASenderMayLeaveBeforeItsMessagesAreReceived(t *testing.T) {
	processJob{program: "leave early"}.runOnEach(t)
}

func leaveEarly(_ context.Context, t *T, world *mpi.Comm) {
	for i := range 1000 {
		if world.Rank() == 0 {
			t.send(1, 0, i, 8)
			continue
		}
		if i%500 == 0 {
			time.Sleep(time.Duration(count(1000)) * time.Millisecond)
		}
		t.expect(0, 0, i, 8)
	}
}

// These are the roles of the ranks in surviveKilledPeers.
const (
	survivor = iota
	otherSurvivor
	diesAtOnce
	diesMidStream
	diesAtFirstStep // Each later rank dies at a later step of the protocols.
)

func TestKilledPeersFailTheirOperationsAndNoOthers(t *testing.T) {
	steps, stride := 20, 1
	if testing.Short() {
		steps, stride = 3, 6
	}
	onEach(t, func(t *testing.T, transport string) {
		o := processJob{program: "survive", transport: transport, ranks: diesAtFirstStep + steps, argument: stride, keepGoing: true}.try(t)
		killed := slices.Repeat([]int{128 + int(unix.SIGKILL)}, len(o.statuses)-diesAtOnce)
		require.Equal(t, append([]int{0, 0}, killed...), o.statuses, "%s%s", o.stdout, o.stderr)
		t.Log(o.stdout)
	})
}

func die() {
	_ = unix.Kill(os.Getpid(), unix.SIGKILL)
	select {}
}

// A killer reads the trace, and kills the process at the n'th kind of event that it sees.
type killer struct {
	slog.Handler
	mu   sync.Mutex
	seen map[string]bool
	n    int
}

func (f *killer) Enabled(context.Context, slog.Level) bool { return true }
func (f *killer) WithAttrs([]slog.Attr) slog.Handler       { return f }

func (f *killer) Handle(_ context.Context, r slog.Record) error {
	event := r.Message
	if event == "weft post" { // That is no step of a protocol.
		return nil
	}
	for attr := range r.Attrs {
		if attr.Key == "kind" {
			event += " " + attr.Value.String()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen[event] = true; len(f.seen) == f.n {
		fmt.Printf("killed at %q\n", event)
		die()
	}
	return nil
}

func installKiller() {
	if rank, _ := strconv.Atoi(os.Getenv("PMI_RANK")); rank >= diesAtFirstStep {
		_ = os.Setenv("WEFT_TRACE", "1") // the name and value are valid
		slog.SetDefault(slog.New(&killer{Handler: slog.DiscardHandler, seen: map[string]bool{}, n: 1 + (rank-diesAtFirstStep)*argument()}))
	}
}

// exchangeByEveryProtocol takes both ends through every protocol in both directions, until an error.
func exchangeByEveryProtocol(t *T, peer int, memory []byte) error {
	ctx, world := t.ctx, t.world
	for _, buf := range []mpi.Buffer{
		mpi.Slice(memory[:8]), mpi.Slice(memory[:30000]), mpi.Slice(memory),
		mpi.View(memory, datatype.Vector(len(memory)/16, 8, 16, datatype.Of[byte]()), 1),
	} {
		for turn := range 4 {
			var err error
			if (turn%2 == 0) == (peer != survivor) {
				err = modes[turn/2].send(world, ctx, buf, peer, 0)
			} else {
				_, err = world.Recv(ctx, buf, peer, 0)
			}
			if err != nil {
				return err
			}
		}
	}
	r := world.Issend(mpi.Slice(memory), peer, 1)
	if _, _, err := r.Test(); err != nil {
		return err
	}
	r.Cancel()
	if _, err := r.Wait(ctx); !errors.Is(err, mpi.ErrCanceled) {
		return err
	}
	return errOf(world.Sendrecv(ctx, mpi.Join(), peer, 2, mpi.Join(), peer, 2))
}

func exchangeUntilError(t *T, peer int, memory []byte) (err error) {
	for err == nil {
		_, err = t.world.Sendrecv(t.ctx, mpi.Slice(payload(0, len(memory))), peer, 0, mpi.Slice(memory), peer, 0)
	}
	return err
}

func surviveKilledPeers(ctx context.Context, t *T, world *mpi.Comm) {
	switch world.Rank() {
	case survivor:
		wildcard := world.Irecv(mpi.Join(), mpi.AnySource, 9)
		inParallel(world.Size()-1, func(i int) { checkSurvival(t, i+1) })
		t.is(errOf(wildcard.Wait(ctx)), mpi.ErrPeerLost)
	case otherSurvivor:
		checkSurvival(t, survivor)
	case diesAtOnce:
		die()
	case diesMidStream:
		t.probe(survivor, 0)
		time.AfterFunc(20*time.Millisecond, die)
		t.ok(exchangeUntilError(t, survivor, make([]byte, 1<<20)))
	default:
		t.ok(exchangeByEveryProtocol(t, survivor, make([]byte, 1<<20)))
		die()
	}
	start := time.Now()
	if err := t.close(); err != nil {
		t.is(err, mpi.ErrPeerLost)
	}
	fmt.Printf("rank %d: Close took %v\n", world.Rank(), time.Since(start).Round(time.Millisecond))
}

func checkSurvival(t *T, peer int) {
	ctx, world, memory := t.ctx, t.world, make([]byte, 1<<20)
	lost := func(err error) {
		var e *mpi.PeerError
		t.is(err, mpi.ErrPeerLost, peer)
		require.ErrorAs(t, err, &e)
		require.Equal(t, peer, e.Rank)
	}
	switch peer {
	case survivor, otherSurvivor:
		for victim := diesAtOnce; victim < world.Size(); victim++ {
			t.ok(exchangeByEveryProtocol(t, peer, memory))
			t.awaitMark(fmt.Sprint("exit ", victim))
		}
		t.ok(exchangeByEveryProtocol(t, peer, memory))
		return
	case diesAtOnce:
		t.awaitMark(fmt.Sprint("exit ", peer))
		start := time.Now()
		lost(world.Send(ctx, mpi.Slice(memory), peer, 0))
		fmt.Printf("a Send to the dead took %v\n", time.Since(start).Round(time.Millisecond))
	case diesMidStream:
		lost(exchangeUntilError(t, peer, memory))
	default:
		if err := exchangeByEveryProtocol(t, peer, memory); err != nil {
			lost(err)
		}
	}
	overwrite(memory)
	lost(errOf(world.Recv(ctx, mpi.Join(), peer, 5)))
	lost(errOf(world.Probe(ctx, peer, 5)))
	lost(world.Send(ctx, mpi.Join(), peer, 5))
	pause()
	t.same(blank(len(memory)), memory)
}

func TestAStoppedRankIsNotDeclaredDead(t *testing.T) {
	onEach(t, func(t *testing.T, transport string) {
		o := processJob{program: "stop", transport: transport, ranks: 3, env: []string{"WEFT_PEER_TIMEOUT=1s"}}.try(t)
		require.NoError(t, o.err, o.stderr) // a link may warn of a peer that has never answered
	})
}

// Rank 0 stops both of its peers. It is connected to rank 1 by then, but not yet to rank 2.
func stopPeers(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 8 << 20
	pids := make([]int, 3)
	if world.Rank() < 2 {
		t.ok(errOf(world.Recv(ctx, mpi.Slice(pids), world.Rank()+1, 0)))
	}
	if pids[world.Rank()] = os.Getpid(); world.Rank() > 0 {
		t.ok(world.Ssend(ctx, mpi.Slice(pids), world.Rank()-1, 0))
		t.awaitMark("stopped")
		t.expect(0, 1, 1, size)
		t.send(0, 1, 2, 8)
		return
	}
	signal := func(s unix.Signal) {
		for _, pid := range pids[1:] {
			require.Positive(t, pid)
			t.ok(unix.Kill(pid, s))
		}
	}
	signal(unix.SIGSTOP)
	t.mark("stopped")
	inParallel(3, func(peer int) {
		if peer == 0 {
			time.Sleep(3 * time.Second)
			signal(unix.SIGCONT)
			return
		}
		t.send(peer, 1, 1, size)
		t.expect(peer, 1, 2, 8)
	})
}
