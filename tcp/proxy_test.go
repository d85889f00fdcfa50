package tcp

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A pair makes these connections, in this order.
const (
	control = iota
	stream
)

// proxy stands between the ranks of a pair, and records all that passes.
type proxy struct {
	mu       sync.Mutex
	captured [2][2][]byte // by connection; first what a sent, then what b did
	toB      [2]net.Conn
	holding  bool // What a sends on the stream is captured, and not passed on.
}

// intercept makes a reach b by way of a proxy.
func (p *pair) intercept() *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(p, err)
	p.Cleanup(func() { listener.Close() })
	port := p.address[len(p.address)-2:]
	target := fmt.Sprint("127.0.0.1:", wire.Uint16(port))
	wire.PutUint16(port, uint16(listener.Addr().(*net.TCPAddr).Port))
	x := new(proxy)
	go func() {
		for i := range x.toB {
			a, err := listener.Accept()
			if err != nil {
				return
			}
			b, err := net.Dial("tcp", target)
			if err != nil {
				a.Close()
				return
			}
			x.locked(func() { x.toB[i] = b })
			go x.relay(b, a, &x.captured[i][0], i == stream)
			go x.relay(a, b, &x.captured[i][1], false)
		}
	}()
	return x
}

func (x *proxy) locked(f func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f()
}

func (x *proxy) relay(to io.WriteCloser, from io.Reader, captured *[]byte, mayHold bool) {
	defer to.Close()
	for b := make([]byte, 64<<10); ; {
		n, err := from.Read(b)
		if err != nil {
			return
		}
		var hold bool
		x.locked(func() { *captured, hold = append(*captured, b[:n]...), mayHold && x.holding })
		if !hold {
			_, _ = to.Write(b[:n]) // The other relay meets the same failure.
		}
	}
}

// hold returns the next n encrypted records that a sends once act has run. b gets none of them.
func (x *proxy) hold(p *pair, n int, act func()) (records [][]byte) {
	held := &x.captured[stream][0]
	x.locked(func() { x.holding, *held = true, nil })
	act()
	p.until(func() bool {
		x.locked(func() {
			for len(*held) >= headerSize && len(*held) >= parseHeader(*held).length+recordOverhead {
				size := parseHeader(*held).length + recordOverhead
				records, *held = append(records, (*held)[:size:size]), (*held)[size:]
			}
		})
		return len(records) >= n
	})
	return records
}

func (x *proxy) inject(t testing.TB, connection int, parts ...[]byte) {
	var to net.Conn
	x.locked(func() { to = x.toB[connection] })
	_, err := to.Write(slices.Concat(parts...))
	require.NoError(t, err)
}

func interceptedPair(t *testing.T, o Options, timeout time.Duration) (*pair, *proxy) {
	p := openPair(t, o, timeout)
	x := p.intercept()
	return p.connect(), x
}

func flipped(record []byte, at int) []byte {
	record = bytes.Clone(record)
	record[(at+len(record))%len(record)] ^= 1
	return record
}

func TestACaptureHoldsThePayloadOnlyIfTheLinkIsPlain(t *testing.T) {
	onBoth(t, func(t *testing.T, o Options) {
		const text = "the payload of a message"
		p, x := interceptedPair(t, o, time.Minute)
		p.exchange(text)
		x.locked(func() {
			for direction, captured := range x.captured[stream] {
				require.Equal(t, !o.Encrypt, bytes.Contains(captured, []byte(text)))
				// Under tcp the mesh's cookie follows the handshake of the control connection, and heads each frame.
				frame := slices.Clone(captured[max(0, bytes.Index(captured, []byte(text))-20):][:8])
				require.Equal(t, !o.Encrypt, bytes.Contains(x.captured[control][1-direction], frame))
			}
			for _, captured := range x.captured[control] {
				require.Equal(t, o.Encrypt, bytes.Contains(captured, []byte("\x17\x03\x03")) && len(captured) > 500, "TLS records")
				require.False(t, bytes.Contains(captured, p.address[:16]), "the secret")
			}
		})
	})
}

// tamperings say what becomes of the second of three records.
var tamperings = map[string]func(r [][]byte) [][]byte{
	"changed kind":   func(r [][]byte) [][]byte { return [][]byte{r[0], flipped(r[1], 0), r[2]} },
	"changed length": func(r [][]byte) [][]byte { return [][]byte{r[0], flipped(r[1], 1), r[2]} },
	"changed body":   func(r [][]byte) [][]byte { return [][]byte{r[0], flipped(r[1], -tagSize-1), r[2]} },
	"changed tag":    func(r [][]byte) [][]byte { return [][]byte{r[0], flipped(r[1], -1), r[2]} },
	"dropped":        func(r [][]byte) [][]byte { return [][]byte{r[0], r[2]} },
	"repeated":       func(r [][]byte) [][]byte { return [][]byte{r[0], r[0], r[1], r[2]} },
	"reordered":      func(r [][]byte) [][]byte { return [][]byte{r[0], r[2], r[1]} },
}

func TestATamperedRecordLosesThePeerAndDeliversNothing(t *testing.T) {
	for name, tamper := range tamperings {
		t.Run(name+" frame", func(t *testing.T) {
			p, x := interceptedPair(t, Options{Encrypt: true}, time.Minute)
			x.inject(t, stream, tamper(x.hold(p, 3, func() { p.a.send("one"); p.a.send("two"); p.a.send("six") }))...)
			p.awaitLoss()
			require.ErrorContains(t, p.b.lost, "bad record")
			require.Equal(t, []string{"one"}, p.b.packets)
		})
		t.Run(name+" data", func(t *testing.T) {
			p, x := interceptedPair(t, Options{Encrypt: true}, time.Minute)
			piece := p.a.conn.port().pieceSize()
			var dst []byte
			x.inject(t, stream, tamper(x.hold(p, 3, func() { dst, _ = p.startRead(bytes.Repeat([]byte{7}, 3*piece)) }))...)
			p.awaitLoss()
			require.ErrorContains(t, p.b.lost, "bad record")
			require.Empty(t, p.b.done)
			require.True(t, bytes.Equal(make([]byte, 2*piece), dst[piece:]))
		})
		t.Run(name+" put", func(t *testing.T) {
			p, x := interceptedPair(t, Options{Encrypt: true}, time.Minute)
			before := bytes.Repeat([]byte{7}, 2*p.a.conn.port().pieceSize())
			memory := bytes.Clone(before)
			key, err := p.b.Publish(memory)
			require.NoError(t, err)
			x.inject(t, stream, tamper(x.hold(p, 3, func() {
				require.NoError(t, p.a.conn.Put(bytes.Repeat([]byte{8}, len(memory)), key, 0, 1))
			}))...)
			p.awaitLoss()
			require.ErrorContains(t, p.b.lost, "bad record")
			require.Empty(t, p.a.done)
			require.True(t, bytes.Equal(before, memory))
		})
	}
}

func TestARecordCannotBeSentBackToItsSender(t *testing.T) {
	p, x := interceptedPair(t, Options{Encrypt: true}, time.Minute)
	var before int
	x.locked(func() { before = len(x.captured[stream][1]) })
	p.b.send("one")
	p.until(func() bool { return len(p.a.packets) > 0 })
	var record []byte
	x.locked(func() { record = x.captured[stream][1][before:] })
	x.inject(t, stream, record)
	p.awaitLoss()
	require.ErrorIs(t, p.b.lost, errForged)
}

func TestAForgedGoodbyeIsNotBelieved(t *testing.T) {
	p, x := interceptedPair(t, Options{Encrypt: true}, time.Minute)
	x.inject(t, control, []byte("c\x00\x00\x00\x00"))
	p.awaitLoss()
	require.ErrorContains(t, p.b.lost, "tls:")
}

// No later record shows the gap, so it takes the mesh's count of frames.
func TestADroppedLastRecordLosesThePeer(t *testing.T) {
	t.Parallel()
	p, x := interceptedPair(t, Options{Encrypt: true}, 4*time.Second)
	x.hold(p, 1, func() { p.a.send("one") })
	p.awaitLoss()
	require.ErrorContains(t, p.b.lost, "not delivering")
}

func TestAStreamThatEndsAloneLosesThePeer(t *testing.T) {
	t.Parallel()
	p, x := interceptedPair(t, Options{}, time.Minute)
	x.locked(func() { x.toB[stream].Close() })
	p.awaitLoss()
	require.Contains(t, fmt.Sprint(p.a.lost, p.b.lost), "carries its messages has ended")
}
