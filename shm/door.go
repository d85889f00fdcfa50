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

// door does all that may block, on goroutines of its own: dialing, accepting, and
// listening for the doorbell. It tells Poll through a queue of news.
type door struct {
	cfg      mtl.Config
	dataSize int
	address  address
	listener *net.UnixListener
	sink     mtl.Sink
	running  sync.WaitGroup
	news     list.Inbox[news]

	mu      sync.Mutex
	sockets map[*net.UnixConn]bool // open ones; nil once the door is closed
}

// news is a new segment, or the end of a peer.
type news struct {
	peer     mtl.Peer
	hangUp   error
	outgoing bool
	segment  *segment
	wire     wire
}

func (n news) discard() {
	if n.segment != nil {
		n.wire.close()
		n.segment.unmap()
	}
}

func openDoor(cfg mtl.Config, dataSize int) (*door, error) {
	d := &door{cfg: cfg, dataSize: dataSize, address: newAddress(), sockets: map[*net.UnixConn]bool{}}
	var err error
	if d.listener, err = net.ListenUnix("unix", d.address.socket()); err != nil {
		return nil, fmt.Errorf("shm: %w", err)
	}
	return d, nil
}

func (d *door) start(sink mtl.Sink) {
	d.sink = sink
	d.running.Go(d.accept)
}

func (d *door) accept() {
	for warned := false; ; {
		socket, err := d.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			if !warned {
				warned = true
				d.cfg.Log.Warn("weft: shm cannot accept a peer and keeps trying; raise ulimit -n", "error", err)
			}
			time.Sleep(10 * time.Millisecond)
		case d.track(socket):
			d.running.Go(func() { d.serve(socket, d.admit) })
		}
	}
}

func (d *door) dial(to mtl.Peer) {
	d.running.Go(func() {
		socket, theirs, err := d.call(to)
		if err != nil {
			d.post(news{peer: to, hangUp: err})
		} else if d.track(socket) {
			d.serve(socket, func(socket *net.UnixConn) (news, bool) { return d.greet(socket, to, theirs), true })
		}
	})
}

// serve shakes hands on a socket, and then turns each byte on it into a wake-up.
// Once a segment is posted the link closes the socket, as it rings through it.
func (d *door) serve(socket *net.UnixConn, shake func(*net.UnixConn) (n news, member bool)) {
	defer d.untrack(socket)
	n, member := shake(socket)
	if member {
		d.post(n)
	}
	if n.segment == nil {
		socket.Close()
		return
	}
	for rings := make([]byte, 64); ; d.sink.Wake() {
		if _, err := socket.Read(rings); err != nil {
			if !errors.Is(err, net.ErrClosed) {
				d.post(news{peer: n.peer, hangUp: errHungUp})
			}
			return
		}
	}
}

// track closes the socket and reports false if the door is closed.
func (d *door) track(socket *net.UnixConn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sockets == nil {
		socket.Close()
		return false
	}
	d.sockets[socket] = true
	return true
}

func (d *door) untrack(socket *net.UnixConn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.sockets, socket)
}

func (d *door) closed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.sockets == nil
}

func (d *door) post(n news) {
	d.news.Post(n)
	d.sink.Wake()
}

func (d *door) close() error {
	err := d.listener.Close()
	d.mu.Lock()
	for socket := range d.sockets {
		socket.Close()
	}
	d.sockets = nil
	d.mu.Unlock()
	d.running.Wait()
	for _, n := range d.news.Take() {
		n.discard()
	}
	return err
}
