// Package shm is the link between ranks on one host, in pure Go. It is not offered to
// programs, and may change in any release.
//
// Each direction of a pair in use has a shared segment, with one writer and one reader. The
// writer makes it and hands it over a Unix socket. That socket then serves as the doorbell
// and, when it closes, tells of the peer's death. Neither has a name in the file system, so
// nothing outlives the processes. Long messages may be copied straight from one process to
// the other, by both at once.
//
// Each packet is announced by a word called its flag. The packet's bytes are written before
// the flag, with release order, and read after it, with acquire order.
//
// A rank that wants to sleep sets its "asleep" word and then looks for work. Its peer publishes
// work and then looks at that word. All four accesses are sequentially consistent, so one of
// the two sees the other, on arm64 too.
package shm

import (
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/sys/hugepage"
	"github.com/weft-hpc/weft/mtl"
)

type link struct {
	sharer
	sink      mtl.Sink
	connector *connector
	limits    mtl.Limits
	conns     paged.Table[conn]
	hugePages hugepage.Promoter

	readers       []*reader
	unfenced      []*writer // that have published a packet with no fence after it
	exposing      []*conn   // whose peer may want help with a read
	readingConns  []*conn   // whose peer's memory this rank is reading
	ending        []*conn   // that have failed or been dropped, and are not yet reported lost
	prefetch      prefetcher
	sentSincePoll int
	exchangeLeft  int // See [exchangeMemory].
	armed         bool
}

// Open returns a rank's link to the others on its host.
func Open(cfg mtl.Config) (mtl.Link, error) {
	size := dataSize(cfg.Neighbors)
	d, err := newConnector(cfg, size)
	if err != nil {
		return nil, err
	}
	packet := min(size/4-cacheLine, 16<<10+2*cacheLine)
	return &link{connector: d, limits: mtl.Limits{Packet: packet, Eager: min(size/4, 64<<10), Read: 32 << 10, Rivals: true}}, nil
}

func (l *link) Name() string    { return "shm" }
func (l *link) Address() []byte { return l.connector.address.encode() }

func (l *link) Start(sink mtl.Sink) {
	l.sink = sink
	l.connector.start(sink)
}

func (l *link) Connect(to mtl.Peer) mtl.Conn {
	c := l.conn(to)
	if c.endReason == nil {
		l.connector.dial(to)
	}
	return c
}

func (l *link) conn(peer mtl.Peer) *conn {
	c := l.conns.Get(int(peer))
	if c == nil {
		c = &conn{link: l, peer: peer}
		l.conns.Add(int(peer), c)
	}
	return c
}

func (l *link) Poll() (events int) {
	l.sentSincePoll = 0
	if l.armed {
		l.disarm()
	}
	for _, r := range l.readers {
		if r.hasPacket() && !r.conn.dropped {
			events += r.deliver()
		} else {
			r.packetsInARow = 0
		}
	}
	if len(l.exposing)+len(l.readingConns)+len(l.ending) > 0 || l.connector.events.Due() {
		events += l.takeEvents() + l.helpReads() + l.advanceReads() + l.reportLosses()
	}
	if len(l.prefetch) > 0 && events == 0 {
		l.prefetch.step()
	}
	return events
}

func (l *link) takeEvents() int {
	all := l.connector.events.Take()
	for _, n := range all {
		c := l.conn(n.peer)
		switch {
		case n.lost != nil:
			c.hungUp = true
			c.startEnd(n.lost)
		case c.dropped || n.outgoing && c.endReason != nil || !n.outgoing && c.in != nil:
			n.discard()
		case n.outgoing:
			c.out = &writer{segment: *n.segment, doorbell: n.doorbell, link: l}
		default:
			c.in = &reader{segment: *n.segment, doorbell: n.doorbell, conn: c, sink: l.sink, peer: c.peer}
			l.readers = append(l.readers, c.in)
		}
	}
	return len(all)
}

func (l *link) reportLosses() (events int) {
	for i := 0; i < len(l.ending); i++ {
		c := l.ending[i]
		if !c.tryFinishEnding() {
			continue
		}
		l.ending = slices.Delete(l.ending, i, i+1)
		l.readers = slices.DeleteFunc(l.readers, func(r *reader) bool { return r.conn == c })
		c.release()
		l.sink.Lost(c.peer, c.endReason)
		i, events = i-1, events+1
	}
	return events
}

func (l *link) Flush() {
	for _, w := range l.unfenced {
		if w.unfenced {
			w.fenceAndWake()
		}
	}
	l.unfenced = l.unfenced[:0]
}

func (l *link) Arm() mtl.Rest {
	l.armed = true
	busy := l.connector.events.Due()
	for _, c := range l.conns.All() {
		if c.in != nil {
			c.in.readerAsleep.Store(1)
			busy = busy || !c.dropped && c.in.hasPacket() || c.readCanAdvance()
		}
		if w := c.out; w != nil && (w.refusedLen > 0 || len(c.exposed) > 0) {
			w.writerAsleep.Store(1)
			busy = busy || w.refusedNowFits() || c.canHelp()
		}
	}
	if busy || slices.ContainsFunc(l.ending, (*conn).tryFinishEnding) {
		return mtl.Busy
	}
	return mtl.Sleep
}

// disarm spares the peers their system calls.
func (l *link) disarm() {
	l.armed = false
	for _, c := range l.conns.All() {
		if c.in != nil {
			c.in.readerAsleep.Store(0)
		}
		if c.out != nil && c.out.writerAsleep.Load() != 0 {
			c.out.writerAsleep.Store(0)
		}
	}
}

// closeWait is how long Close waits for a peer that is writing into this rank's memory. One
// that is running finishes its piece in microseconds.
const closeWait = time.Second

func (l *link) Close() error {
	deadline := time.Now().Add(closeWait)
	for _, c := range l.conns.All() {
		c.startEnd(errors.New("closed"))
		for !c.tryAbandonReads() && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
			l.takeEvents() // The peer may have died.
		}
		if !c.tryAbandonReads() {
			c.strandReads()
		}
		c.release()
	}
	return l.connector.close()
}
