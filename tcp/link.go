package tcp

import (
	"slices"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// A packet has room for a round number of bytes and the headers of the layers above.
var (
	plainLimits     = mtl.Limits{Packet: 64<<10 + 128, Eager: 128 << 10, Read: 64 << 10}
	encryptedLimits = mtl.Limits{Packet: 32<<10 + 128, Eager: 128 << 10, Read: 64 << 10}
)

// maxSpareBuffers is how many buffers the link keeps while no peer needs them.
const maxSpareBuffers = 16

// link is an [mtl.Link] and an [mtl.Publisher].
type link struct {
	name      string
	frameSize int
	mesh      *mesh.Mesh
	poller    poller
	sink      mtl.Sink
	started   atomic.Bool // The notifier's goroutine uses the sink only once this is set.

	sending  []*port // those that have something to write
	unparsed *port   // the one in whose buffer Extract has left something, if any
	// corked holds back what upcalls send until the poll's end, when it leaves in one write for each peer.
	corked bool
	spare  [][]byte

	published map[uint64][]byte
	lastKey   uint64
}

func (l *link) Name() string    { return l.name }
func (l *link) Address() []byte { return l.mesh.Address() }
func (l *link) Flush()          { l.mesh.Flush() }

func (l *link) Start(sink mtl.Sink) {
	l.sink = sink
	l.started.Store(true)
	l.mesh.Start(sink)
}

func (l *link) wake() {
	if l.started.Load() {
		l.sink.Wake()
	}
}

func (l *link) Connect(to mtl.Peer) mtl.Conn { return &conn{l.mesh.Connect(to)} }

func (l *link) Poll() (moved int) {
	l.corked = true
	if p := l.unparsed; p != nil {
		l.unparsed = nil
		p.resume()
		moved++
	}
	for _, p := range l.poller.readable() {
		if p.receive() {
			moved++
		}
	}
	if len(l.sending) > 0 {
		moved += l.transmit()
	}
	l.corked = false
	return moved + l.mesh.Poll()
}

// transmit gives a turn to each port that has something to write.
func (l *link) transmit() (moved int) {
	for _, p := range l.sending {
		if l.poller.mayBeWritable(p) && p.transmit() {
			moved++
		}
	}
	l.sending = slices.DeleteFunc(l.sending, func(p *port) bool {
		p.listed = p.Sending()
		return !p.listed
	})
	return moved
}

func (l *link) Arm() mtl.Rest {
	rest := l.mesh.Arm()
	if rest == mtl.Busy || l.unparsed != nil || slices.ContainsFunc(l.sending, func(p *port) bool { return !p.full }) {
		return mtl.Busy
	}
	return min(rest, l.poller.arm())
}

func (l *link) Close() error {
	if l.mesh != nil {
		l.mesh.Close(l.finishSending)
		l.poller.close()
		l.mesh, l.sending, l.spare, l.published = nil, nil, nil, nil
	}
	return nil
}

// finishSending writes what has been committed, and reports whether any is left. It discards what
// arrives, because to close a socket that has unread bytes would also destroy those yet to leave.
func (l *link) finishSending() (sending bool) {
	for _, p := range l.poller.ports {
		p.discardInput()
		p.write()
		sending = sending || !p.out.empty() && p.writable() && p.conn.Open()
	}
	return sending
}

// getBuffer returns an empty buffer that has room for two frames. It is the one that was
// used last, and so is likely to be in the cache.
func (l *link) getBuffer() []byte {
	last := len(l.spare) - 1
	if last < 0 {
		return make([]byte, 0, 2*(l.frameSize+recordOverhead))
	}
	b := l.spare[last]
	l.spare[last], l.spare = nil, l.spare[:last]
	return b
}

func (l *link) putBuffer(b []byte) {
	if b != nil && len(l.spare) < maxSpareBuffers {
		l.spare = append(l.spare, b[:0])
	}
}

// Device names the network interface that this rank prefers.
func (l *link) Device() string { return l.mesh.Interface().String() }
