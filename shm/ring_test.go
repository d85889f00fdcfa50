package shm

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

type lastPacket struct {
	recorder
	packet []byte
}

func (l *lastPacket) Packet(_ mtl.Peer, p []byte) { l.packet = bytes.Clone(p) }

// newRing returns both ends of one segment.
func newRing(t *testing.T) (*conn, *reader, *lastPacket) {
	s, fd, err := createSegment(dataSize(2))
	require.NoError(t, err)
	require.NoError(t, unix.Close(fd))
	t.Cleanup(s.unmap)
	got, l := new(lastPacket), &link{limits: mtl.Limits{Packet: 16 << 10}}
	c := &conn{link: l, out: &writer{segment: *s, link: l}}
	return c, &reader{segment: *s, conn: c, sink: got}, got
}

func TestAPayloadThatLooksLikeNextLapsFlagsIsNoPacket(t *testing.T) {
	c, r, got := newRing(t)
	for round := range 3000 {
		packet := c.Reserve(1 + round*37%maxInline)
		for at := firstLine; at+flagSize <= len(packet); at += cacheLine {
			position := c.out.slotsUsed + uint64(at+flagSize)/cacheLine
			binary.NativeEndian.PutUint64(packet[at:], newFlag(position+slotCount*uint64(1+round%2), 8))
		}
		want := bytes.Clone(packet)
		c.Commit(false)
		require.True(t, r.hasPacket())
		require.Equal(t, 1, r.deliver(), "round %d", round)
		require.True(t, bytes.Equal(want, got.packet))
	}
}

func TestExtractTakesOnlyAPacketWithItsWordsThatFits(t *testing.T) {
	c, r, got := newRing(t)
	c.in = r
	body := make([]byte, maxInline-wordsSize)
	require.Equal(t, -1, c.Extract(1, 2, body, 3), "nothing has come")
	for round := range 3000 {
		sent := bytes.Repeat([]byte{byte(round)}, 1+round*37%len(body))
		require.True(t, c.Inject(1, 2, sent, false), "round %d", round)
		require.Equal(t, -1, c.Extract(0, 2, body, 1))
		require.Equal(t, -1, c.Extract(1, 0, body, 1))
		require.Equal(t, -1, c.Extract(1, 2, body[:len(sent)-1], 1))
		if round%3 == 0 {
			require.Equal(t, 1, r.deliver())
			require.Equal(t, sent, got.packet[wordsSize:])
		} else {
			require.Equal(t, len(sent), c.Extract(1, 2, body, 1))
			require.Equal(t, sent, body[:len(sent)])
		}
		require.False(t, r.hasPacket())
	}
}
