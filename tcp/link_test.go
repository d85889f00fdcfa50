package tcp

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

func TestIPv6(t *testing.T) {
	onBoth(t, func(t *testing.T, o Options) {
		o.Interface = "::1"
		connectedPair(t, o).exchange("six")
	})
}

func TestAnIdlePeerHoldsNoBuffer(t *testing.T) {
	onBoth(t, func(t *testing.T, o Options) {
		p := connectedPair(t, o)
		p.exchange("some traffic first")
		for _, r := range []*rank{p.a, p.b} {
			require.Zero(t, cap(r.conn.port().in.buf)+cap(r.conn.port().out.buf))
		}
	})
}

func TestBothEndsChangeTheirKeyAtTheSameRecord(t *testing.T) {
	p := connectedPair(t, Options{Encrypt: true})
	sealing, opening := p.a.conn.port().out.cipher, p.b.conn.port().in.cipher
	first := sealing.key
	sealing.used, opening.used = keyLifetime-50000, keyLifetime-50000
	p.exchange("under two keys")
	require.NotEqual(t, first, sealing.key)
	require.Equal(t, sealing.key, opening.key)
}

func TestThePeerLearnsWhyTheStreamEnded(t *testing.T) {
	p := connectedPair(t, Options{})
	p.a.conn.Drop(errRevoked)
	p.awaitLoss()
	require.ErrorIs(t, p.b.lost, mesh.ErrDropped)
}

func TestABufferIsNotReadOnceItIsRevoked(t *testing.T) {
	onBoth(t, func(t *testing.T, o Options) {
		p := connectedPair(t, o)
		src := make([]byte, 16<<20)
		dst, key := p.startRead(src)
		p.until(func() bool { return p.a.conn.port().answers.Len() > 0 })
		p.a.conn.Revoke(key)
		copy(src, bytes.Repeat([]byte{1}, len(src)))
		p.awaitLoss()
		require.ErrorIs(t, p.a.lost, errRevoked)
		require.Equal(t, -1, bytes.IndexByte(dst, 1))
	})
}

func TestAReadPastTheExposedBufferIsRefused(t *testing.T) {
	p := connectedPair(t, Options{})
	key, err := p.a.conn.Expose(make([]byte, 100)[:10])
	require.NoError(t, err)
	require.NoError(t, p.b.conn.Read(make([]byte, 11), key, 1))
	p.until(func() bool { return len(p.b.done) > 0 })
	require.ErrorIs(t, p.b.done[1], errOutOfReach)
	p.exchange("the peer is still well")
}

func record(kind byte, length int, body ...byte) []byte {
	b := make([]byte, headerSize)
	header{kind, length}.put(b)
	return append(b, body...)
}

// feed gives a port bytes as if its socket had delivered them, at most chunk at a time.
func feed(p *port, b []byte, chunk int) {
	for len(b) > 0 && p.conn.Delivering() {
		dst, room := p.destinations()
		part := b[:min(len(b), chunk)]
		n := copy(dst, part)
		n += copy(room, part[n:])
		p.accept(n)
		p.makeRoom()
		b = b[n:]
	}
}

// Rank b of a pair that is being fed has published 10 bytes under this key.
const publishedKey = 1

func requestRecord(kind byte, r request) []byte {
	body := make([]byte, requestSize)
	r.put(body)
	return record(kind, requestSize, body...)
}

var (
	get = requestRecord(getRecord, request{publishedKey, 1, 9})
	put = requestRecord(putRecord, request{publishedKey, 7, 3})
)

// badRecords are bad for a rank that has asked for one get of 10 bytes.
var badRecords = map[string][]byte{
	"an unknown kind":            record('x', 0),
	"a frame that is too long":   record(frameRecord, 1<<24-1),
	"a frame with no header":     record(frameRecord, 0),
	"a frame with no cookie":     record(frameRecord, 21, append(make([]byte, 16), 1, 0, 0, 0, 'x')...),
	"a short request":            record(getRecord, requestSize-1),
	"too many requests":          slices.Repeat(get, maxRequests+1),
	"empty data":                 record(getDataRecord, 0),
	"too much data":              record(getDataRecord, 11),
	"data that nobody asked for": append(record(refusalRecord, 0), record(getDataRecord, 1, 0)...),
	"a refusal too many":         slices.Repeat(record(refusalRecord, 0), 2),
	"an ack of a get":            record(ackRecord, 0),
	"data with no put":           record(putDataRecord, 1, 0),
	"too much data for a put":    slices.Concat(put, record(putDataRecord, 4)),
	"a request inside a put":     slices.Concat(put, get),
	"a put past the end":         requestRecord(putRecord, request{publishedKey, 8, 3}),
	"a put that wraps round":     requestRecord(putRecord, request{publishedKey, 1<<64 - 1, 3}),
}

// fedPair returns a pair whose rank b has been fed bytes, when it had asked to get memory[10:20]
// and had published memory[30:40].
func fedPair(t *testing.T, o Options, memory, b []byte, chunk int) *pair {
	p := connectedPair(t, o)
	key, err := p.b.Publish(memory[30:40])
	require.NoError(t, err)
	require.Equal(t, mtl.Key{publishedKey}, key)
	require.NoError(t, p.b.conn.Read(memory[10:20], mtl.Key{1}, 1))
	p.b.corked = true // as in a poll
	feed(p.b.conn.port(), b, chunk)
	return p
}

func TestABadRecordDropsThePeer(t *testing.T) {
	for name, b := range badRecords {
		p := fedPair(t, Options{}, make([]byte, 40), b, len(b))
		require.ErrorContains(t, p.b.conn.Err(), "bad ", name)
		require.Empty(t, p.b.packets, name)
	}
}

func TestAPutIsNotDoneWhileItsBufferIsInUse(t *testing.T) {
	p := connectedPair(t, Options{})
	require.NoError(t, p.b.conn.Put(make([]byte, 2*plainPiece), mtl.Key{1}, 0, 1))
	feed(p.b.conn.port(), record(ackRecord, 0), headerSize)
	require.ErrorContains(t, p.b.conn.Err(), "bad record")
	require.Empty(t, p.b.done)
}

func TestMemoryIsNotWrittenOnceItIsWithdrawn(t *testing.T) {
	memory := make([]byte, 40)
	p := fedPair(t, Options{}, memory, slices.Concat(put, record(putDataRecord, 3, 1)), 100)
	p.b.Withdraw(mtl.Key{publishedKey})
	feed(p.b.conn.port(), []byte{2, 3}, 100)
	require.ErrorIs(t, p.b.conn.Err(), errRevoked)
	require.Equal(t, []byte{1, 0, 0}, memory[37:])
}

// No bytes write outside a transfer's memory, or make a packet without the cookie, or pass for encrypted ones.
func FuzzRecords(f *testing.F) {
	for _, b := range badRecords {
		f.Add(b, uint8(2), false)
	}
	good := slices.Concat(get, put, record(getDataRecord, 4, 1, 2, 3, 4), record(putDataRecord, 3, 5, 6, 7),
		record(getDataRecord, 6, make([]byte, 6+tagSize)...))
	f.Add(good, uint8(0), false)
	f.Add(good, uint8(200), true)
	f.Fuzz(func(t *testing.T, b []byte, chunk uint8, encrypt bool) {
		untouched := bytes.Repeat([]byte{0xee}, 50)
		memory := bytes.Clone(untouched)
		p := fedPair(t, Options{Encrypt: encrypt}, memory, b, 1+int(chunk))
		require.Equal(t, untouched[:30], slices.Concat(memory[:10], memory[20:30], memory[40:]))
		require.Empty(t, p.b.packets)
		if encrypt {
			require.Empty(t, p.b.done)
			require.Zero(t, p.b.conn.port().answers.Len())
			require.Equal(t, untouched[:10], memory[30:40])
		}
	})
}
