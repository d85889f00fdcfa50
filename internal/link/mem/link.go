// Package mem is a link between ranks that live in one process. A rank
// reaches itself through it, and tests run whole jobs on it with no device.
//
// A rank's mailbox is all that other ranks touch, and no goroutine ever holds
// two mailboxes' locks.
package mem

import (
	"errors"
	"sync"

	"github.com/weft-hpc/weft/mtl"
)

var (
	errClosed  = errors.New("it closed its link")
	errDropped = errors.New("it dropped this rank")
)

// Network joins the links that it opens.
type Network struct {
	name   string
	boxes  sync.Map // mtl.Peer to *mailbox
	shared sharedMemory
	loans  loans
}

// NewNetwork returns a network with no ranks yet.
func NewNetwork() *Network { return &Network{name: "memory"} }

// Self returns a link on which a rank can reach only itself.
func Self(rank mtl.Peer) mtl.Link { return (&Network{name: "self"}).open(rank) }

// Open returns a rank's link. It never fails.
func (n *Network) Open(cfg mtl.Config) (mtl.Link, error) { return n.open(cfg.Self), nil }

func (n *Network) open(rank mtl.Peer) *link {
	return &link{
		network:   n,
		self:      rank,
		box:       n.mailbox(rank),
		conns:     map[mtl.Peer]*conn{},
		lostPeers: map[mtl.Peer]bool{},
	}
}

func (n *Network) mailbox(rank mtl.Peer) *mailbox {
	box, _ := n.boxes.LoadOrStore(rank, &mailbox{contacts: map[mtl.Peer]*mailbox{}, exposed: map[uint64]exposure{}})
	return box.(*mailbox)
}

type link struct {
	network   *Network
	self      mtl.Peer
	box       *mailbox
	sink      mtl.Sink
	conns     map[mtl.Peer]*conn
	lostPeers map[mtl.Peer]bool // Their packets no longer count. The value is true once the loss is reported.
	reserved  []byte            // the reserved packet
	spare     batch             // This is swapped with the mailbox's, so that Poll allocates nothing.
	transfers []transfer
	armed     bool
}

func (l *link) Name() string    { return l.network.name }
func (l *link) Address() []byte { return nil }
func (l *link) Flush()          {}

func (l *link) Start(sink mtl.Sink) { l.sink = sink }

func (l *link) Connect(to mtl.Peer) mtl.Conn {
	c := &conn{link: l, to: to, box: l.network.mailbox(to)}
	_, c.lost = l.lostPeers[to]
	l.conns[to] = c
	l.box.addContact(to, c.box)
	if !c.box.addContact(l.self, l.box) {
		l.box.post(delivery{from: to, lost: errClosed}, nil)
	}
	return c
}

func (l *link) Poll() int {
	if l.armed {
		l.armed = false
		l.box.setSleeper(nil)
	}
	events := 0
	if l.box.pending.Load() {
		events = l.deliver()
	}
	if len(l.transfers) > 0 {
		l.copyPiece()
		events++
	}
	return events
}

func (l *link) deliver() int {
	m := l.box.takeBatch(l.spare)
	data := m.data
	for _, delivery := range m.deliveries {
		if delivery.lost != nil {
			l.reportLost(delivery.from, delivery.lost)
			continue
		}
		if _, lost := l.lostPeers[delivery.from]; !lost {
			l.sink.Packet(delivery.from, data[:delivery.size:delivery.size])
		}
		data = data[delivery.size:]
		delivery.conn.free(delivery.size)
	}
	l.spare = batch{m.deliveries[:0], m.data[:0]}
	return max(len(m.deliveries), 1) // A wake-up with no delivery says that there is room to send.
}

func (l *link) reportLost(peer mtl.Peer, why error) {
	if l.lostPeers[peer] {
		return
	}
	l.lostPeers[peer] = true
	if c := l.conns[peer]; c != nil {
		c.lost = true
	}
	l.releaseMemory(peer)
	l.sink.Lost(peer, why)
}

func (l *link) Arm() mtl.Rest {
	l.armed = true
	l.box.setSleeper(l.sink)
	if l.box.pending.Load() || len(l.transfers) > 0 {
		return mtl.Busy
	}
	return mtl.Sleep
}

func (l *link) Close() error {
	for _, box := range l.box.close() {
		box.post(delivery{from: l.self, lost: errClosed}, nil)
	}
	return nil
}
