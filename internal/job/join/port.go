package join

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/psk"
)

const (
	tlsPurpose = "weft port"
	// A caller has handshakeTimeout to authenticate, and a socket serves only maxHandshakes at
	// once, so that other programs can hold few descriptors.
	handshakeTimeout = 10 * time.Second
	maxHandshakes    = 256
	// yourTurn goes to a caller when an Accept takes it, and comes back if it is still waiting.
	yourTurn = 't'
)

var errPortClosed = fmt.Errorf("%w: the port is closed", errs.ErrClosed)

// Port is where the roots of other sides call. Those that know its secret wait in line.
type Port struct {
	owner     *Rank
	name      portName
	tls       *tls.Config
	listeners []net.Listener
	callers   chan net.Conn

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Listen opens a port, which other hosts can reach if this one has a way to them.
func (r *Rank) Listen() (*Port, error) { return r.listen(false) }

func (r *Rank) listen(localOnly bool) (_ *Port, err error) {
	if r.Refusal != nil {
		return nil, r.Refusal
	}
	p := &Port{owner: r, callers: make(chan net.Conn)}
	p.name.portHeader = portHeader{Namespace: r.namespace, Job: r.self.Job, Rank: uint32(r.self.Rank), Family: r.self.Family}
	rand.Read(p.name.Secret[:])
	rand.Read(p.name.Local[:])
	if p.tls, err = psk.Config(p.name.Secret[:], tlsPurpose); err != nil {
		return nil, err
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if err = p.bind(localOnly); err == nil {
		err = r.addPort(p)
	}
	if err != nil {
		return nil, errors.Join(mesh.ExplainFileLimit(err), p.Close())
	}
	for _, l := range p.listeners {
		p.running.Go(func() { p.serve(l) })
	}
	return p, nil
}

func (p *Port) bind(localOnly bool) error {
	local, err := net.Listen("unix", p.name.localSocket())
	if err != nil {
		return err
	}
	p.listeners = append(p.listeners, local)
	s := p.owner.Settings
	if localOnly || strings.EqualFold(strings.TrimSpace(s.Transport), "shm") {
		return nil
	}
	interfaces, err := mesh.ExternalInterfaces(s.Interface)
	if errors.Is(err, errs.ErrInvalid) { // Any other error says that no interface leaves this host.
		return err
	}
	var failure error
	for _, at := range interfaces[:min(len(interfaces), maxSockets)] {
		l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(at.Addr, 0)))
		if failure = cmp.Or(failure, err); err == nil {
			p.listeners, p.name.sockets = append(p.listeners, l), append(p.name.sockets, l.Addr().(*net.TCPAddr).AddrPort())
		}
	}
	if len(p.name.sockets) > 0 {
		return nil
	}
	return failure
}

// Name returns what Connect needs.
func (p *Port) Name() string { return p.name.String() }

// Close refuses the callers that wait and all later ones. It may be called again.
func (p *Port) Close() error {
	p.cancel()
	for _, l := range p.listeners {
		l.Close()
	}
	p.running.Wait()
	p.owner.removePort(p)
	return nil
}

func (p *Port) serve(l net.Listener) {
	handshakes := make(chan struct{}, maxHandshakes)
	for p.ctx.Err() == nil {
		socket, err := l.Accept()
		if err != nil {
			if p.ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond) // The process may be out of descriptors.
			}
			continue
		}
		handshakes <- struct{}{}
		p.running.Go(func() {
			conn := tls.Server(socket, p.tls)
			err := handshake(p.ctx, conn)
			if <-handshakes; err != nil {
				socket.Close()
				return
			}
			select {
			case p.callers <- conn:
			case <-p.ctx.Done():
				socket.Close()
			}
		})
	}
}

func handshake(ctx context.Context, conn *tls.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	return conn.HandshakeContext(ctx)
}

// accept returns the next caller that has not given up.
func (p *Port) accept(ctx context.Context) (net.Conn, error) {
	for ctx.Err() == nil {
		select {
		case conn := <-p.callers:
			if offerTurn(ctx, conn) == nil {
				return conn, nil
			}
			conn.Close()
		case <-p.ctx.Done():
			return nil, errPortClosed
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

func offerTurn(ctx context.Context, conn net.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	return during(ctx, conn, func() error {
		turn := []byte{yourTurn}
		if _, err := conn.Write(turn); err != nil {
			return err
		}
		_, err := io.ReadFull(conn, turn)
		return err
	})
}

// during calls f, whose reads and writes of conn fail once ctx has ended.
func during(ctx context.Context, conn net.Conn, f func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
	if err := f(); stop() {
		return err
	}
	return context.Cause(ctx)
}
