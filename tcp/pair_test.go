package tcp

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

// rank is a link and what it has been told.
type rank struct {
	*link
	conn    *conn
	packets []string
	done    map[mtl.ID]error
	lost    error
}

func (r *rank) Packet(_ mtl.Peer, p []byte) { r.packets = append(r.packets, string(p)) }
func (r *rank) Done(id mtl.ID, err error)   { r.done[id] = err }
func (r *rank) Lost(_ mtl.Peer, why error)  { r.lost = why }
func (r *rank) Wake()                       {}

func (r *rank) send(packet string) {
	copy(r.conn.Reserve(len(packet)), packet)
	r.conn.Commit(false)
}

// pair is two ranks, of which a dials b.
type pair struct {
	testing.TB
	a, b    *rank
	address []byte // at which a looks for b
}

func openPair(t testing.TB, o Options, timeout time.Duration) *pair {
	p := &pair{TB: t}
	open := func(self mtl.Peer) *rank {
		cfg := mtl.Config{Self: self, Size: 2, Neighbors: 2, Timeout: timeout, Lookup: func(mtl.Peer) ([]byte, error) { return p.address, nil }}
		if o.Interface != "" {
			cfg.Neighbors = 1
		}
		l, err := Open(cfg, o)
		require.NoError(t, err)
		t.Cleanup(func() { l.Close() })
		r := &rank{link: l.(*link), done: map[mtl.ID]error{}}
		l.Start(r)
		return r
	}
	p.a, p.b = open(0), open(1)
	p.address = p.b.Address()
	return p
}

func connectedPair(t testing.TB, o Options) *pair { return openPair(t, o, time.Minute).connect() }

func (p *pair) connect() *pair {
	p.a.conn = p.a.Connect(1).(*conn)
	p.until(p.a.conn.Open)
	p.b.conn = p.b.Connect(0).(*conn)
	p.until(p.b.conn.Open)
	p.Cleanup(func() { // Otherwise each rank's Close would wait for the other.
		p.a.conn.Drop(errNotOpen)
		p.b.conn.Drop(errNotOpen)
	})
	return p
}

func (p *pair) until(done func() bool) {
	p.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); {
		require.True(p, time.Now().Before(deadline), "the ranks hang, having lost each other for: %v; %v", p.a.lost, p.b.lost)
		if p.a.Poll()+p.b.Poll() == 0 {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func (p *pair) awaitLoss() {
	p.Helper()
	p.until(func() bool { return p.a.lost != nil && p.b.lost != nil })
}

// startRead has b start to read src from a, as operation 1.
func (p *pair) startRead(src []byte) (dst []byte, key mtl.Key) {
	key, err := p.a.conn.Expose(src)
	require.NoError(p, err)
	dst = make([]byte, len(src))
	require.NoError(p, p.b.conn.Read(dst, key, 1))
	return dst, key
}

// exchange sends text each way in a packet, and from a to b many times over in a read.
func (p *pair) exchange(text string) {
	p.a.packets, p.b.packets, p.b.done = nil, nil, map[mtl.ID]error{}
	p.a.send(text)
	p.b.send(text)
	src := bytes.Repeat([]byte(text), 10000)
	dst, _ := p.startRead(src)
	p.until(func() bool { return len(p.a.packets) > 0 && len(p.b.done) > 0 })
	require.Equal(p, []string{text, text}, append(p.a.packets, p.b.packets...))
	require.NoError(p, p.b.done[1])
	require.True(p, bytes.Equal(src, dst))
}
