package mtltest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// An endpoint is one rank's link, and a count of its upcalls.
type endpoint struct {
	mtl.Link
	packets int
	readErr error
	lost    map[mtl.Peer]error
}

func (e *endpoint) Packet(mtl.Peer, []byte)       { e.packets++ }
func (e *endpoint) Done(_ mtl.ID, err error)      { e.readErr = err }
func (e *endpoint) Lost(peer mtl.Peer, why error) { e.lost[peer] = why }
func (e *endpoint) Wake()                         {}

type endpoints []*endpoint

func openFaulty(t *testing.T, faults Faults, size int) (all endpoints) {
	open := Faulty(Memory(), faults)
	for self := range mtl.Peer(size) {
		link, err := open(mtl.Config{Self: self, Size: size, Neighbors: size})
		require.NoError(t, err)
		e := &endpoint{Link: link, lost: map[mtl.Peer]error{}}
		link.Start(e)
		t.Cleanup(func() { require.NoError(t, link.Close()) })
		all = append(all, e)
	}
	return all
}

// pollAWhile polls for longer than any fault delays anything.
func (all endpoints) pollAWhile() {
	for range 200 {
		for _, e := range all {
			e.Poll()
		}
	}
}

func trySend(c mtl.Conn, more bool) bool {
	if c.Reserve(8) == nil {
		return false
	}
	c.Commit(more)
	return true
}

func TestTheVictimDiesAtItsStep(t *testing.T) {
	for step := 1; step <= 12; step++ {
		all := openFaulty(t, Faults{Seed: uint64(step), Victim: 1, DieAt: step}, 3)
		peer, victim, latecomer := all[0], all[1], all[2]
		conn := victim.Connect(0)
		for range 100 {
			trySend(conn, false)
			all.pollAWhile()
		}
		require.Error(t, peer.lost[1])
		require.Equal(t, step, peer.packets)
		require.ErrorIs(t, victim.lost[0], errDied)

		latecomer.Connect(1)
		latecomer.Connect(0)
		all.pollAWhile()
		require.Error(t, latecomer.lost[1])
		require.NoError(t, latecomer.lost[0])
	}
}

func TestEveryKindOfFaultHappens(t *testing.T) {
	all := openFaulty(t, Faults{Seed: 1}, 2)
	a, b := all[0], all[1]
	toB, toA := a.Connect(1), b.Connect(0)
	seen := map[string]bool{}
	note := func(fault string, happened bool) { seen[fault] = seen[fault] || happened }
	for id := range mtl.ID(100) {
		before := b.packets
		sent := trySend(toB, false)
		b.Poll()
		note("no room", !sent)
		note("late", sent && b.packets == before)
		all.pollAWhile()

		before = b.packets
		sent = trySend(toB, true)
		all.pollAWhile()
		note("held", sent && b.packets == before)
		a.Flush()

		key, err := toA.(mtl.Remote).Expose(make([]byte, 100))
		if note("Expose fails", err != nil); err == nil {
			err = toB.(mtl.Remote).Read(make([]byte, 100), key, id+1)
			note("Read fails at once", err != nil)
		}
		all.pollAWhile()
		note("Read fails later", a.readErr != nil)
	}
	require.Len(t, seen, 6)
	for fault, happened := range seen {
		require.True(t, happened, fault)
	}
}

// A countingInjector takes every packet that is injected, and counts them.
type countingInjector struct {
	mtl.Conn
	packets int
}

func (c *countingInjector) Inject(uint64, uint64, []byte, bool) bool {
	c.packets++
	return true
}

func TestFaultyHasTheOptionalInterfacesOfItsInnerConn(t *testing.T) {
	type remote struct {
		mtl.Conn
		mtl.Remote
	}
	type both struct {
		remote
		matching.Injector
	}
	optional := func(c mtl.Conn) (has [2]bool) {
		_, has[0] = c.(mtl.Remote)
		_, has[1] = c.(matching.Injector)
		return has
	}
	for _, inner := range []mtl.Conn{struct{ mtl.Conn }{}, remote{}, &countingInjector{}, both{}} {
		require.Equal(t, optional(inner), optional((&faultyConn{inner: inner}).withOptionalInterfaces()), "%T", inner)
	}
}

func TestAnInjectedPacketReachesTheInnerConnsInject(t *testing.T) {
	all := openFaulty(t, Faults{Seed: 1}, 2)
	all[0].Connect(1)
	conn := all[0].Link.(faultyPublisher).conns[1]
	inner := &countingInjector{Conn: conn.inner}
	conn.inner = inner
	taken := 0
	for range 100 {
		if (faultyInjector{conn}).Inject(1, 2, nil, false) {
			taken++
		}
		all.pollAWhile()
	}
	require.Equal(t, taken, inner.packets)
	require.True(t, 0 < taken && taken < 100, "%d of 100 were taken, but some must be and some must be refused", taken)
}
