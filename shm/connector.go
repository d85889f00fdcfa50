package shm

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/mtl"
)

var errHungUp = errors.New("its process ended, or closed its link")

// connector does all that may block, on goroutines of its own: it dials, accepts, and
// listens for the doorbell. It tells Poll what has happened through a queue of events.
type connector struct {
	cfg      mtl.Config
	dataSize int
	address  address
	listener *net.UnixListener
	sink     mtl.Sink
	running  sync.WaitGroup
	events   list.Inbox[connEvent]

	mu      sync.Mutex
	sockets map[*net.UnixConn]bool // the open ones; nil once the connector is closed
}

// connEvent is a new segment, or the loss of a peer.
type connEvent struct {
	peer     mtl.Peer
	lost     error
	outgoing bool
	segment  *segment
	doorbell doorbell
}

func (n connEvent) discard() {
	if n.segment != nil {
		n.doorbell.close()
		n.segment.unmap()
	}
}

func newConnector(cfg mtl.Config, dataSize int) (*connector, error) {
	c := &connector{cfg: cfg, dataSize: dataSize, address: newAddress(), sockets: map[*net.UnixConn]bool{}}
	var err error
	if c.listener, err = net.ListenUnix("unix", c.address.socket()); err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	return c, nil
}

func (c *connector) start(sink mtl.Sink) {
	c.sink = sink
	c.running.Go(c.accept)
}

func (c *connector) accept() {
	for warned := false; ; {
		socket, err := c.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			if !warned {
				warned = true
				c.cfg.Log.Warn("weft: shm cannot accept a peer and keeps trying; raise ulimit -n", "error", err)
			}
			time.Sleep(10 * time.Millisecond)
		case c.track(socket):
			c.running.Go(func() { c.serve(socket, c.acceptSegment) })
		}
	}
}

func (c *connector) dial(to mtl.Peer) {
	c.running.Go(func() {
		socket, theirs, err := c.connect(to)
		if err != nil {
			c.post(connEvent{peer: to, lost: err})
		} else if c.track(socket) {
			c.serve(socket, func(socket *net.UnixConn) (connEvent, bool) { return c.offerSegment(socket, to, theirs), true })
		}
	})
}

// serve runs a handshake on a socket, and then turns each byte that arrives into a wake-up.
// Once a segment has been posted, the socket is the link's doorbell, and the link closes it.
func (c *connector) serve(socket *net.UnixConn, handshake func(*net.UnixConn) (n connEvent, inJob bool)) {
	defer c.untrack(socket)
	n, inJob := handshake(socket)
	if n.segment != nil && c.cfg.Neighbors <= fewNeighbors {
		n.segment.faultIn(slotsBeforeFaultIn, 0)
	}
	if inJob {
		c.post(n)
	}
	if n.segment == nil {
		socket.Close()
		return
	}
	if listenForWakes(socket, c.sink) {
		c.post(connEvent{peer: n.peer, lost: errHungUp})
	}
}

// track closes the socket and reports false if the connector is closed.
func (c *connector) track(socket *net.UnixConn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sockets == nil {
		socket.Close()
		return false
	}
	c.sockets[socket] = true
	return true
}

func (c *connector) untrack(socket *net.UnixConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sockets, socket)
}

func (c *connector) closed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sockets == nil
}

func (c *connector) post(n connEvent) {
	c.events.Post(n)
	c.sink.Wake()
}

func (c *connector) close() error {
	err := c.listener.Close()
	c.mu.Lock()
	for socket := range c.sockets {
		socket.Close()
	}
	c.sockets = nil
	c.mu.Unlock()
	c.running.Wait()
	for _, n := range c.events.Take() {
		n.discard()
	}
	return err
}
