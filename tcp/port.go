package tcp

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// port is the socket to one peer, and all that is on its way through it. It is a [mesh.Port]
// and a [mesh.StreamPort]. It is also a [mesh.LossyPort], since something between the hosts may
// swallow the end of the stream, and leave the control connection alone.
type port struct {
	link *link
	conn *mesh.Conn // nil until attached
	fd   int

	in  input
	out output
	origin
	target
	lastPiece byte   // the kind of the last record that addPiece made
	progress  uint32 // It grows when bytes come, and when those of a put leave.

	full    bool   // The socket did not take all of the last write.
	listed  bool   // It is in link.sending.
	watched uint32 // the events for which it is in the poller's set
}

func (l *link) newPort(mtl.Peer) (mesh.Port, error) { return &port{link: l, fd: -1}, nil }

// Offer is empty, as the mesh makes the connection.
func (p *port) Offer() []byte { return nil }

func (p *port) Join(offer []byte) error {
	if len(offer) > 0 {
		return fmt.Errorf("it does not use %s", p.link.name)
	}
	return nil
}

func (p *port) Adopt(s mesh.Stream) error {
	if p.fd = s.FD; s.SendKey == nil {
		return nil
	}
	p.out.cipher, p.in.cipher = new(recordCipher), new(recordCipher)
	return errors.Join(p.out.cipher.setKey(s.SendKey), p.in.cipher.setKey(s.ReceiveKey))
}

func (p *port) Attach(c *mesh.Conn) error {
	p.conn = c
	p.link.poller.add(p)
	return nil
}

// Detach has nothing to wait for: the peer's bytes move only inside this rank's own calls.
func (p *port) Detach() bool { return true }

func (p *port) Close() {
	if p.conn != nil {
		p.link.poller.remove(p)
	}
	if p.fd >= 0 {
		unix.Close(p.fd)
	}
	p.in, p.out, p.origin, p.target, p.full = input{ended: true}, output{ended: true}, origin{}, target{}, false
}

func (p *port) Sending() bool {
	return p.writable() && (!p.out.empty() || p.mayRequest() || len(p.putting) > 0 || p.answers.Len() > 0)
}

func (p *port) Reads() (pending bool, ended uint32) { return p.transfers.Len() > 0, p.progress }

// streamEnded stops all writing, and leaves it to the mesh to find out why the socket failed.
func (p *port) streamEnded(err error) {
	if !p.out.ended {
		p.out.ended = true
		p.conn.StreamEnded(fmt.Errorf("the connection that carries its messages has ended: %w", err))
	}
	p.full = false
	p.link.poller.update(p)
}
