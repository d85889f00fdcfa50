package conformance

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// A rank plays the caller of one endpoint. As its handler, it checks on every
// upcall the rules that hold at all times.
type rank struct {
	job   *job
	self  mtl.Peer
	end   mtl.Endpoint
	peers []peer

	started, woken atomic.Bool
	closed         bool
	paused         bool // takes no turns
	mortal         bool // may lose and be lost
	drowsy         bool // sleeps whenever Arm allows it
	asleep         bool
	rested         bool // Arm has answered other than Busy
	polling        bool
	posting        bool
	upcalls        int

	lastID   mtl.ID
	reads    map[mtl.ID]*read
	posts    map[mtl.ID]*post
	onPacket func(from *rank)
}

// A peer is what a rank knows of another.
type peer struct {
	way       way
	packets   []packet // all that were ever to go there
	committed int
	arrived   int // packets from there
	dropped   bool
	lost      error
}

type packet struct {
	size int
	more bool
}

// A way is what a Conn and a Route's control side have in common.
type way interface {
	mtl.Conn
	Remote() mtl.Remote
}

type connWay struct{ mtl.Conn }

func (c connWay) Remote() mtl.Remote {
	remote, _ := c.Conn.(mtl.Remote)
	return remote
}

type routeWay struct{ matching.Route }

func (r routeWay) Reserve(n int) []byte { return r.ReserveControl(n) }

func newRank(j *job, self mtl.Peer, size int) *rank {
	return &rank{job: j, self: self, peers: make([]peer, size), reads: map[mtl.ID]*read{}, posts: map[mtl.ID]*post{}}
}

func (r *rank) start() {
	if r.started.Swap(true) {
		return
	}
	switch end := r.end.(type) {
	case mtl.Link:
		end.Start(r)
	case matching.Transport:
		end.Start(r)
	}
}

func (r *rank) close() {
	if r.closed {
		return
	}
	r.closed, r.mortal = true, true
	if err := r.end.Close(); err != nil {
		r.job.Errorf("rank %d: Close: %v", r.self, err)
	}
}

// way connects on first use. It rouses the rank, as any call of a program does.
func (r *rank) way(to *rank) way {
	r.start()
	r.asleep = false
	p := &r.peers[to.self]
	if p.way == nil {
		switch end := r.end.(type) {
		case mtl.Link:
			p.way = connWay{end.Connect(to.self)}
		case matching.Transport:
			p.way = routeWay{end.Connect(to.self)}
		}
	}
	return p.way
}

// send sends packets of these sizes, now or as room comes.
func (r *rank) send(to *rank, sizes ...int) {
	for _, size := range sizes {
		r.enqueue(to, packet{size: size})
	}
}

func (r *rank) enqueue(to *rank, p packet) {
	r.way(to)
	r.peers[to.self].packets = append(r.peers[to.self].packets, p)
	r.push(to.self)
}

// backlog counts the packets that wait for room.
func (r *rank) backlog(to *rank) int {
	return len(r.peers[to.self].packets) - r.peers[to.self].committed
}

func (r *rank) push(to mtl.Peer) (moved bool) {
	p := &r.peers[to]
	for ; p.committed < len(p.packets); p.committed++ {
		next := p.packets[p.committed]
		room := p.way.Reserve(next.size)
		if room == nil {
			r.end.Flush()
			break
		}
		if len(room) != next.size || p.lost != nil {
			r.job.Errorf("rank %d: Reserve(%d) for rank %d (lost: %v) gave %d bytes", r.self, next.size, to, p.lost, len(room))
		}
		fill(room, packetSeed(r.self, to, p.committed))
		p.way.Commit(next.more)
		moved = true
	}
	return moved
}

func packetSeed(from, to mtl.Peer, index int) int { return index<<8 | int(from)<<4 | int(to) }

// turn polls, retries what was refused, and tries to sleep if the rank is drowsy.
func (r *rank) turn() bool {
	if r.closed || r.paused || r.asleep && !r.woken.Load() {
		return false
	}
	r.start()
	r.asleep = false
	if r.drowsy {
		r.end.Flush()
	}
	moved := r.poll()
	for to := range r.peers {
		moved = r.push(mtl.Peer(to)) || moved
	}
	if r.drowsy && !moved {
		r.woken.Store(false)
		rest := r.end.Arm()
		r.asleep, r.rested = rest == mtl.Sleep, rest != mtl.Busy
	}
	return moved
}

func (r *rank) poll() bool {
	before := r.upcalls
	r.polling = true
	n := r.end.Poll()
	r.polling = false
	if n == 0 && r.upcalls != before {
		r.job.Errorf("rank %d: Poll made upcalls and returned zero", r.self)
	}
	return n != 0
}

func (r *rank) newID() mtl.ID {
	r.lastID += 1<<40 + 1 // both halves must survive
	return r.lastID
}

func (r *rank) upcall(name string, allowed bool) {
	r.upcalls++
	if !allowed {
		r.job.Errorf("rank %d: %s was called outside Poll", r.self, name)
	}
}

// Packet implements [mtl.Sink].
func (r *rank) Packet(from mtl.Peer, got []byte) {
	r.upcall("Packet", r.polling)
	p, sender := &r.peers[from], r.job.ranks[from]
	sent := sender.peers[r.self]
	switch {
	case p.lost != nil || p.dropped:
		r.job.Errorf("rank %d: packet from rank %d after its loss or Drop", r.self, from)
	case p.arrived >= sent.committed:
		r.job.Errorf("rank %d: more packets from rank %d than the %d it sent", r.self, from, sent.committed)
	default:
		want := pattern(packetSeed(from, r.self, p.arrived), sent.packets[p.arrived].size)
		index := p.arrived
		p.arrived++
		if r.onPacket != nil {
			r.onPacket(sender) // first, since got must outlive whatever an upcall does
		}
		if !bytes.Equal(got, want) {
			r.job.Errorf("rank %d: packet %d from rank %d is damaged or out of order: %d bytes, sent %d",
				r.self, index, from, len(got), len(want))
		}
	}
}

// Lost implements [mtl.Sink].
func (r *rank) Lost(who mtl.Peer, why error) {
	r.upcall("Lost", r.polling)
	switch {
	case r.peers[who].lost != nil:
		r.job.Errorf("rank %d: lost rank %d twice: %v", r.self, who, why)
	case why == nil:
		why = errors.New("no reason")
		r.job.Errorf("rank %d: lost rank %d with no reason", r.self, who)
	case !r.mortal && !r.job.ranks[who].mortal:
		r.job.Errorf("rank %d: lost rank %d, which is well: %v", r.self, who, why)
	}
	r.peers[who].lost = why
	for id, rd := range r.reads {
		if rd.from == who {
			delete(r.reads, id)
			rd.ended, rd.err = true, why
		}
	}
}

// Wake implements [mtl.Sink].
func (r *rank) Wake() { r.woken.Store(true) }
