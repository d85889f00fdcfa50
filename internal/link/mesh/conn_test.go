package mesh

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

func TestTheFirstOfABurstLeavesAndTheRestShareAFrame(t *testing.T) {
	j := newJob(t, 2).start()
	conn, _ := j.connectPair(1)
	a := j.ranks[0]
	for burst := range 3 {
		for range 64 {
			send(conn, "8 bytes.", true)
			require.Equal(t, 2*burst+1, a.framesSent)
		}
		a.Flush()
		require.Equal(t, 2*burst+2, a.framesSent)
	}
	j.until(func() bool { return len(j.ranks[1].packets) == 3*64 })
}

func TestABadFrameDropsItsSenderAlone(t *testing.T) {
	packet := []byte{1, 0, 0, 0, 'x'}
	for name, frames := range map[string]func(c *Conn) [][]byte{
		"no packet":     func(c *Conn) [][]byte { return [][]byte{frameOf(c, 0)} },
		"half a length": func(c *Conn) [][]byte { return [][]byte{frameOf(c, 0, 1, 0)} },
		"empty packet":  func(c *Conn) [][]byte { return [][]byte{frameOf(c, 0, 0, 0, 0, 0)} },
		"past the end":  func(c *Conn) [][]byte { return [][]byte{frameOf(c, 0, 2, 0, 0, 0, 'x')} },
		"huge length":   func(c *Conn) [][]byte { return [][]byte{frameOf(c, 0, 255, 255, 255, 255, 'x')} },
		"above the limit": func(c *Conn) [][]byte {
			return [][]byte{frameOf(c, 0, append([]byte{0, 4, 0, 0}, make([]byte, 1024)...)...)}
		},
		"far ahead": func(c *Conn) [][]byte { return [][]byte{frameOf(c, ReorderWindow, packet...)} },
		"behind":    func(c *Conn) [][]byte { return [][]byte{frameOf(c, 1<<32-1, packet...)} },
		"twice":     func(c *Conn) [][]byte { return [][]byte{frameOf(c, 5, packet...), frameOf(c, 5, packet...)} },
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3).start()
			_, bad := j.connectPair(1)
			_, good := j.connectPair(2)
			j.ranks[0].inbox = frames(bad)
			require.ErrorContains(t, j.awaitLoss(0, 1), "bad frame")
			require.ErrorIs(t, j.awaitLoss(1, 0), ErrDropped)
			send(good, "still here", false)
			j.until(func() bool { return len(j.ranks[0].packets) > 0 })
			require.Equal(t, []string{"still here"}, j.ranks[0].packets)
		})
	}
}

func TestAFrameWithoutItsSendersCookieIsIgnored(t *testing.T) {
	j := newJob(t, 4)
	a := j.ranks[0]
	for _, r := range j.ranks[:3] {
		r.Start(r)
	}
	_, conn := j.connectPair(1)
	j.connectPair(2)
	a.Mesh.Connect(3) // which does not answer, and so has no cookie yet
	for _, h := range []header{{conn.cookies.theirs ^ 2, 1, 0}, {conn.cookies.theirs, 2, 0}, {0, 3, 0}, {conn.cookies.theirs, -1, 0}} {
		frame := frameOf(conn, 0, 1, 0, 0, 0, 'x')
		h.put(frame)
		a.Receive(frame)
		a.Receive(frame[:HeaderSize-1])
	}
	send(conn, "real", false)
	a.Poll()
	require.Equal(t, []string{"real"}, a.packets)
	require.Empty(t, a.losing)
	require.Empty(t, a.lost)
}

func TestSequenceNumbersWrap(t *testing.T) {
	j := newJob(t, 2).start()
	ab, ba := j.connectPair(1)
	ab.sent, ba.received = 1<<32-3, 1<<32-3
	want := []string{"a", "b", "c", "d", "e", "f"}
	for _, packet := range want {
		send(ab, packet, false)
	}
	j.ranks[1].Poll()
	require.Equal(t, want, j.ranks[1].packets)
}

func TestFramesThatALossOvertookAreDeliveredFirst(t *testing.T) {
	j := newJob(t, 2).start()
	ab, ba := j.connectPair(1)
	b := j.ranks[1]
	send(ab, "last", false)
	delayed := b.inbox
	b.inbox = nil
	ab.control.cancel() // as a death would
	j.until(func() bool { return ba.Err() != nil })
	b.inbox = delayed
	require.ErrorContains(t, j.awaitLoss(1, 0), "hung up or ended")
	require.Equal(t, []string{"last"}, b.packets)
}

func TestLostWaitsUntilThePortHasDetached(t *testing.T) {
	j := newJob(t, 2).start()
	conn, _ := j.connectPair(1)
	port, why := conn.Port().(*fakePort), errors.New("on purpose")
	port.busy = true
	conn.Drop(why)
	require.Error(t, j.awaitLoss(1, 0))
	require.Empty(t, j.ranks[0].lost)
	require.Equal(t, mtl.Nap, j.ranks[0].Mesh.Arm())
	port.busy = false
	require.Equal(t, why, j.awaitLoss(0, 1))
}

// Whatever a peer sends, it is either dropped or its bytes come up as whole packets.
func FuzzFrame(f *testing.F) {
	f.Add(uint32(0), []byte{1, 0, 0, 0, 'x', 2, 0, 0, 0, 'y', 'z'})
	f.Add(uint32(0), []byte{255, 255, 255, 255})
	f.Add(uint32(1), []byte{1, 0, 0, 0, 'x'})
	f.Add(uint32(ReorderWindow), []byte{})
	f.Fuzz(func(t *testing.T, sequence uint32, body []byte) {
		r := &rank{}
		m := &Mesh{self: 1, limits: fakeLimits, sink: r, conns: map[mtl.Peer]*Conn{}}
		c := m.connOf(&controlConn{peer: 1, cancel: func() {}})
		c.state, c.cookies = open, cookies{7, 7}
		m.Receive(body)
		if c.received != 0 || len(c.early) > 0 || c.Err() != nil {
			return // the fuzzer has found the cookie
		}
		m.Receive(frameOf(c, sequence, body...))
		var rebuilt []byte
		for _, p := range r.packets {
			require.True(t, len(p) >= 1 && len(p) <= fakeLimits.Packet)
			rebuilt = append(wire.AppendUint32(rebuilt, uint32(len(p))), p...)
		}
		require.True(t, slices.Equal(body[:len(rebuilt)], rebuilt))
		require.True(t, c.Err() != nil || len(c.early) == 1 || len(rebuilt) == len(body))
	})
}
