package mesh

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/mtl"
)

// connector is the part of a mesh that runs on goroutines: it makes and watches the control
// connections, and tells [Mesh.Poll] what happens to them.
type connector struct {
	cfg      mtl.Config
	listener *Listener
	newPort  func(mtl.Peer) (Port, error)
	wake     func()
	purpose  byte // of its control connections

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	closing atomic.Bool

	events   list.Inbox[event]
	mu       sync.Mutex
	controls map[mtl.Peer]*controlConn
}

// event is a message to [Mesh.Poll]. It reports a loss if it has one, or else a joined port
// if it has one, or else that the peer is ready. Whoever takes the event owns its port. An
// event with no control connection says that it is time for a delivery check.
type event struct {
	control *controlConn
	port    Port
	cookies cookies
	loss    loss
}

func newConnector(listener *Listener, newPort func(mtl.Peer) (Port, error)) *connector {
	c := &connector{cfg: listener.cfg, listener: listener.Retain(), newPort: newPort, purpose: forControl, controls: make(map[mtl.Peer]*controlConn)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *connector) start(wake func()) {
	c.wake = wake
	c.running.Go(c.serveAccepted)
}

func (c *connector) serveAccepted() {
	for {
		select {
		case s := <-c.listener.accepted:
			if control, _ := c.controlOf(s.hello.from); s.hello.purpose == forStream {
				c.running.Go(func() { control.offerStream(s.socket) })
			} else {
				c.running.Go(func() { control.run(s) })
			}
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *connector) close() {
	if c.ctx.Err() == nil {
		c.cancel()
		c.running.Wait()
		c.listener.Release()
	}
}

func (c *connector) post(e event) {
	c.events.Post(e)
	if !c.closing.Load() {
		c.wake()
	}
}

// controlOf returns a peer's control connection, and whether this is its first use.
func (c *connector) controlOf(peer mtl.Peer) (*controlConn, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if control := c.controls[peer]; control != nil {
		return control, false
	}
	control := &controlConn{owner: c, peer: peer, streams: make(chan *net.TCPConn), attached: make(chan struct{}), opened: make(chan struct{})}
	control.ctx, control.cancel = context.WithCancel(c.ctx)
	c.controls[peer] = control
	return control, true
}

func (c *connector) connect(to mtl.Peer) *controlConn {
	control, first := c.controlOf(to)
	switch {
	case first && to == c.cfg.Self:
		c.running.Go(control.loopBack)
	case first:
		c.running.Go(func() {
			if s, err := c.listener.dial(control.ctx, to, c.purpose); err != nil {
				control.failUnpaired(err)
			} else {
				control.run(s)
			}
		})
	}
	return control
}
