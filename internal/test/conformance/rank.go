package conformance

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// A rank is the caller of one endpoint, and its sink. It checks on every
// upcall the rules that hold at all times.
type rank struct {
	job      *job
	self     mtl.Peer
	endpoint mtl.Endpoint
	peers    []peer

	started, woken atomic.Bool
	closed         bool
	paused         bool // takes no turns
	mayBeLost      bool // a Lost to or about this rank is no failure
	sleepsWhenIdle bool // sleeps whenever Arm allows it
	asleep         bool
	armed          bool // Arm has answered other than Busy
	polling        bool
	posting        bool
	upcalls        int

	lastID    mtl.ID
	transfers map[mtl.ID]*pending
	posts     map[mtl.ID]*post
	onPacket  func(from *rank)
	onDone    func(error)
}

// A peer is what a rank knows of another.
type peer struct {
	conn      conn
	packets   []packet // every packet queued for the peer so far
	committed int      // how many of those the link has taken
	arrived   int      // how many packets have come from the peer
	dropped   bool
	lost      error
}

type packet struct {
	size int
	more bool
}

// A conn is what a Conn and a Route's control side have in common.
type conn interface {
	mtl.Conn
	Remote() mtl.Remote
	Accessor() mtl.Accessor
}

type linkConn struct{ mtl.Conn }

func (c linkConn) Remote() mtl.Remote {
	remote, _ := c.Conn.(mtl.Remote)
	return remote
}

func (c linkConn) Accessor() mtl.Accessor {
	accessor, _ := c.Conn.(mtl.Accessor)
	return accessor
}

type routeConn struct{ matching.Route }

func (r routeConn) Reserve(n int) []byte { return r.ReserveControl(n) }

func newRank(j *job, self mtl.Peer, size int) *rank {
	return &rank{job: j, self: self, peers: make([]peer, size), transfers: map[mtl.ID]*pending{}, posts: map[mtl.ID]*post{}}
}

func (r *rank) start() {
	if r.started.Swap(true) {
		return
	}
	switch endpoint := r.endpoint.(type) {
	case mtl.Link:
		endpoint.Start(r)
	case matching.Transport:
		endpoint.Start(r)
	}
}

func (r *rank) close() {
	if r.closed {
		return
	}
	r.closed, r.mayBeLost = true, true
	if err := r.endpoint.Close(); err != nil {
		r.job.Errorf("rank %d: Close: %v", r.self, err)
	}
}

// conn connects on first use. It wakes the rank, as any call of a program does.
func (r *rank) conn(to *rank) conn {
	r.start()
	r.asleep = false
	p := &r.peers[to.self]
	if p.conn == nil {
		switch endpoint := r.endpoint.(type) {
		case mtl.Link:
			p.conn = linkConn{endpoint.Connect(to.self)}
		case matching.Transport:
			p.conn = routeConn{endpoint.Connect(to.self)}
		}
	}
	return p.conn
}

// send sends packets of these sizes, now or as room comes.
func (r *rank) send(to *rank, sizes ...int) {
	for _, size := range sizes {
		r.enqueue(to, packet{size: size})
	}
}

func (r *rank) enqueue(to *rank, p packet) {
	r.conn(to)
	r.peers[to.self].packets = append(r.peers[to.self].packets, p)
	r.sendBacklog(to.self)
}

// backlog counts the packets that wait for room.
func (r *rank) backlog(to *rank) int {
	return len(r.peers[to.self].packets) - r.peers[to.self].committed
}

func (r *rank) sendBacklog(to mtl.Peer) (moved bool) {
	p := &r.peers[to]
	for ; p.committed < len(p.packets); p.committed++ {
		next, send := p.packets[p.committed], r.reserveAndCommit
		if r.job.injects != nil && r.job.injects(p.committed) && next.size >= injectedWords {
			send = r.inject
		}
		if !send(to, next, packetSeed(r.self, to, p.committed)) {
			r.endpoint.Flush()
			break
		}
		moved = true
	}
	return moved
}

// reserveAndCommit sends p with the pattern of seed, and reports whether the link took it.
func (r *rank) reserveAndCommit(to mtl.Peer, p packet, seed int) bool {
	peer := &r.peers[to]
	room := peer.conn.Reserve(p.size)
	if room == nil {
		return false
	}
	if len(room) != p.size || peer.lost != nil {
		r.job.Errorf("rank %d: Reserve(%d) for rank %d (lost: %v) gave %d bytes", r.self, p.size, to, peer.lost, len(room))
	}
	if copier := copierOf(peer.conn); copier != nil && seed>>8%3 != 0 {
		data := make([]byte, p.size)
		fill(data, seed)
		head := seed >> 8 % min(p.size, 70) // The part that is copied starts at any alignment.
		copier.Copy(room[copy(room, data[:head]):], data[head:])
	} else {
		fill(room, seed)
	}
	peer.conn.Commit(p.more)
	return true
}

// copierOf returns nil unless c is a link's Conn and a [matching.Copier].
func copierOf(c conn) matching.Copier {
	link, _ := c.(linkConn)
	copier, _ := link.Conn.(matching.Copier)
	return copier
}

func packetSeed(from, to mtl.Peer, index int) int { return index<<8 | int(from)<<4 | int(to) }

// turn polls, retries what was refused, and tries to sleep if sleepsWhenIdle is set.
func (r *rank) turn() bool {
	if r.closed || r.paused || r.asleep && !r.woken.Load() {
		return false
	}
	r.start()
	r.asleep = false
	if r.sleepsWhenIdle {
		r.endpoint.Flush()
	}
	moved := r.poll()
	for to := range r.peers {
		moved = r.sendBacklog(mtl.Peer(to)) || moved
	}
	if r.sleepsWhenIdle && !moved {
		r.woken.Store(false)
		rest := r.endpoint.Arm()
		r.asleep, r.armed = rest == mtl.Sleep, rest != mtl.Busy
	}
	return moved
}

func (r *rank) poll() bool {
	before := r.upcalls
	r.polling = true
	n := r.endpoint.Poll()
	r.polling = false
	if n == 0 && r.upcalls != before {
		r.job.Errorf("rank %d: Poll made upcalls and returned zero", r.self)
	}
	return n != 0
}

func (r *rank) newID() mtl.ID {
	r.lastID += 1<<40 + 1 // so that a link must keep both halves of the id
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
	case !r.mayBeLost && !r.job.ranks[who].mayBeLost:
		r.job.Errorf("rank %d: lost rank %d, which is alive: %v", r.self, who, why)
	}
	r.peers[who].lost = why
	for id, p := range r.transfers {
		if p.peer == who {
			delete(r.transfers, id)
			p.ended, p.err = true, why
		}
	}
}

// Wake implements [mtl.Sink].
func (r *rank) Wake() { r.woken.Store(true) }
