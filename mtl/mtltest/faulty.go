package mtltest

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"github.com/weft-hpc/weft/mtl"
)

// Faults says how a [Faulty] link misbehaves.
type Faults struct {
	// Seed decides every fault. The same calls in the same order meet the same
	// faults, so a job driven from one goroutine over [Memory] replays exactly.
	Seed uint64
	// Victim dies at its DieAt'th step, counting from 1 each packet that it sends
	// or is sent and each call of a Remote, an Accessor or a Publisher. Its link is
	// closed, and it and its peers lose each other. With DieAt zero, nobody dies.
	Victim mtl.Peer
	DieAt  int
}

var (
	errInjected = errors.New("mtltest: injected fault")
	errDied     = errors.New("mtltest: injected death")
)

// Faulty wraps open's links in ones that do, at random, all that the contract
// allows: Reserve finds no room, packets and completions come late, held packets
// stay until flushed, Expose, Publish and transfers fail at once, Read and Get fail after
// writing wrong bytes, Put fails partway, and a packet is overwritten when its upcall returns.
// A link is an [mtl.Publisher], and a Conn an [mtl.Remote] or an [mtl.Accessor], if the one that
// it wraps is.
func Faulty(open func(mtl.Config) (mtl.Link, error), faults Faults) func(mtl.Config) (mtl.Link, error) {
	return func(cfg mtl.Config) (mtl.Link, error) {
		inner, err := open(cfg)
		if err != nil {
			return nil, err
		}
		l := &faultyLink{
			Link:      inner,
			self:      cfg.Self,
			rand:      rand.New(rand.NewPCG(faults.Seed, uint64(cfg.Self))),
			transfers: map[mtl.ID]faultyTransfer{},
		}
		if cfg.Self == faults.Victim {
			l.stepsLeft = faults.DieAt
		}
		for peer := range mtl.Peer(cfg.Size) {
			l.conns = append(l.conns, &faultyConn{link: l, peer: peer})
		}
		if publisher, ok := inner.(mtl.Publisher); ok {
			return faultyPublisher{l, publisher}, nil
		}
		return l, nil
	}
}

// maxDelayed bounds the delayed upcalls, so that a sender still finds the link full.
const maxDelayed = 64

type faultyLink struct {
	mtl.Link
	self      mtl.Peer
	sink      mtl.Sink
	rand      *rand.Rand
	conns     []*faultyConn
	transfers map[mtl.ID]faultyTransfer
	delayed   int // events that wait in conns

	stepsLeft     int
	dying, closed bool // death is decided at a step, and carried out by Poll
}

// A faultyTransfer is a transfer that the inner link has.
type faultyTransfer struct {
	conn *faultyConn
	err  error // It is reported even if the inner link succeeds.
}

// An event is an upcall that has been delayed.
type event struct {
	packet []byte
	done   mtl.ID
	lost   bool
	err    error
}

func (l *faultyLink) oneIn(n int) bool { return l.rand.IntN(n) == 0 }

// step counts one step towards death, and reports whether the rank still lives.
func (l *faultyLink) step() bool {
	if l.stepsLeft--; l.stepsLeft == 0 {
		l.dying = true
		l.sink.Wake()
	}
	return !l.dying
}

func (l *faultyLink) Start(sink mtl.Sink) {
	l.sink = sink
	l.Link.Start(delayingSink{l})
}

func (l *faultyLink) Connect(to mtl.Peer) mtl.Conn {
	c := l.conns[to]
	if l.closed {
		c.limits = mtl.Limits{Packet: 256}
		return c
	}
	c.inner = l.Link.Connect(to)
	c.limits = c.inner.Limits()
	return c.withOptionalInterfaces()
}

func (l *faultyLink) Poll() (moved int) {
	if l.dying && !l.closed {
		l.die()
	}
	if !l.closed && l.delayed < maxDelayed {
		moved = l.Link.Poll()
	}
	for _, c := range l.conns {
		moved += c.pollSends() + c.pollUpcalls()
	}
	return moved
}

func (l *faultyLink) die() {
	_ = l.Close() // a rank that has died cannot report an error
	for _, c := range l.conns {
		if c.peer != l.self && !c.innerLost {
			c.innerLost = true
			c.delay(event{lost: true, err: errDied})
		}
	}
}

func (l *faultyLink) Flush() {
	for _, c := range l.conns {
		c.release()
	}
}

func (l *faultyLink) Arm() mtl.Rest {
	if l.delayed > 0 || l.dying && !l.closed {
		return mtl.Busy
	}
	if l.closed {
		return mtl.Sleep
	}
	for _, c := range l.conns {
		if c.fullPolls > 0 || c.refused && c.hasRoom() {
			return mtl.Busy
		}
	}
	return l.Link.Arm()
}

func (l *faultyLink) Close() error {
	if l.closed {
		return nil
	}
	l.closed = true
	return l.Link.Close()
}

// A delayingSink takes the inner link's upcalls, and queues them for a later Poll.
type delayingSink struct{ link *faultyLink }

func (d delayingSink) Packet(from mtl.Peer, p []byte) {
	if d.link.step() {
		d.link.conns[from].delay(event{packet: append([]byte(nil), p...)})
	}
}

func (d delayingSink) Done(id mtl.ID, err error) {
	t := d.link.transfers[id]
	t.conn.delay(event{done: id, err: cmp.Or(err, t.err)})
	delete(d.link.transfers, id)
}

func (d delayingSink) Lost(peer mtl.Peer, why error) {
	c := d.link.conns[peer]
	c.innerLost = true
	c.delay(event{lost: true, err: why})
}

func (d delayingSink) Wake() { d.link.sink.Wake() }
