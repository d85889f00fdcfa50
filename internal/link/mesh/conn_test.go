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
	way, _ := j.meet(1)
	a := j.ranks[0]
	for burst := range 3 {
		for range 64 {
			send(way, "8 bytes.", true)
			require.Equal(t, 2*burst+1, a.framesSent)
		}
		a.Flush()
		require.Equal(t, 2*burst+2, a.framesSent)
	}
	j.until(func() bool { return len(j.ranks[1].packets) == 3*64 })
}

func TestABadFrameDropsItsSenderAlone(t *testing.T) {
	packet := []byte{1, 0, 0, 0, 'x'}
	for name, frames := range map[string]func(w *Conn) [][]byte{
		"no packet":     func(w *Conn) [][]byte { return [][]byte{frameOf(w, 0)} },
		"half a length": func(w *Conn) [][]byte { return [][]byte{frameOf(w, 0, 1, 0)} },
		"empty packet":  func(w *Conn) [][]byte { return [][]byte{frameOf(w, 0, 0, 0, 0, 0)} },
		"past the end":  func(w *Conn) [][]byte { return [][]byte{frameOf(w, 0, 2, 0, 0, 0, 'x')} },
		"huge length":   func(w *Conn) [][]byte { return [][]byte{frameOf(w, 0, 255, 255, 255, 255, 'x')} },
		"above the limit": func(w *Conn) [][]byte {
			return [][]byte{frameOf(w, 0, append([]byte{0, 4, 0, 0}, make([]byte, 1024)...)...)}
		},
		"far ahead": func(w *Conn) [][]byte { return [][]byte{frameOf(w, ReorderWindow, packet...)} },
		"behind":    func(w *Conn) [][]byte { return [][]byte{frameOf(w, 1<<32-1, packet...)} },
		"twice":     func(w *Conn) [][]byte { return [][]byte{frameOf(w, 5, packet...), frameOf(w, 5, packet...)} },
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3).start()
			_, bad := j.meet(1)
			_, good := j.meet(2)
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
	_, way := j.meet(1)
	j.meet(2)
	a.Mesh.Connect(3) // which does not answer, and so has no cookie yet
	for _, h := range []header{{way.cookies.theirs ^ 2, 1, 0}, {way.cookies.theirs, 2, 0}, {0, 3, 0}, {way.cookies.theirs, -1, 0}} {
		frame := frameOf(way, 0, 1, 0, 0, 0, 'x')
		h.put(frame)
		a.Receive(frame)
		a.Receive(frame[:HeaderSize-1])
	}
	send(way, "real", false)
	a.Poll()
	require.Equal(t, []string{"real"}, a.packets)
	require.Empty(t, a.losing)
	require.Empty(t, a.lost)
}

func TestSequenceNumbersWrap(t *testing.T) {
	j := newJob(t, 2).start()
	ab, ba := j.meet(1)
	ab.sent, ba.received = 1<<32-3, 1<<32-3
	want := []string{"a", "b", "c", "d", "e", "f"}
	for _, packet := range want {
		send(ab, packet, false)
	}
	j.ranks[1].Poll()
	require.Equal(t, want, j.ranks[1].packets)
}

func TestFramesThatTheNewsOvertookComeBeforeTheLoss(t *testing.T) {
	j := newJob(t, 2).start()
	ab, ba := j.meet(1)
	b := j.ranks[1]
	send(ab, "last words", false)
	delayed := b.inbox
	b.inbox = nil
	ab.line.cancel() // as a death would
	j.until(func() bool { return ba.Err() != nil })
	b.inbox = delayed
	require.ErrorContains(t, j.awaitLoss(1, 0), "hung up or ended")
	require.Equal(t, []string{"last words"}, b.packets)
}

func TestLostWaitsUntilThePortLetsGo(t *testing.T) {
	j := newJob(t, 2).start()
	way, _ := j.meet(1)
	port, why := way.Port().(*toyPort), errors.New("on purpose")
	port.busy = true
	way.Drop(why)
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
		m := &Mesh{self: 1, limits: toyLimits, sink: r, ways: map[mtl.Peer]*Conn{}}
		w := m.way(&line{peer: 1, cancel: func() {}})
		w.state, w.cookies = open, cookies{7, 7}
		m.Receive(body)
		if w.received != 0 || len(w.early) > 0 || w.Err() != nil {
			return // the fuzzer has found the cookie
		}
		m.Receive(frameOf(w, sequence, body...))
		var rebuilt []byte
		for _, p := range r.packets {
			require.True(t, len(p) >= 1 && len(p) <= toyLimits.Packet)
			rebuilt = append(wire.AppendUint32(rebuilt, uint32(len(p))), p...)
		}
		require.True(t, slices.Equal(body[:len(rebuilt)], rebuilt))
		require.True(t, w.Err() != nil || len(w.early) == 1 || len(rebuilt) == len(body))
	})
}
