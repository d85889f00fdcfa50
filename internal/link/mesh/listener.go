package mesh

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

const defaultTimeout = time.Minute

// Listener is where a rank's peers reach it: a TCP socket on each interface that may lead to
// them. Its address depends on no device, so a rank can publish it first and open a link later.
type Listener struct {
	cfg        mtl.Config
	address    address
	interfaces []Interface // one for each socket of address
	primary    Interface

	handshakeTimeout time.Duration

	bound     []*os.File // sockets that do not listen yet
	listening []*net.TCPListener
	accepted  chan *session
	seen      sync.Map // the nonces of members' hellos

	holders atomic.Int32
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Bind reserves a port on each interface that setting, the text of WEFT_INTERFACE, allows. A job
// on one host gets loopback. If the setting is blank, the address known comes first: it is one by
// which this rank has already reached another, or the zero Addr. Nothing can connect before
// [Listener.Listen]. The caller holds the result until it calls [Listener.Release].
func Bind(cfg mtl.Config, setting string, known netip.Addr) (*Listener, error) {
	interfaces, err := interfacesFor(cfg, setting, known)
	if err != nil {
		return nil, ExplainFileLimit(err)
	}
	return bind(cfg, interfaces)
}

// Listen returns shared, retained, or if that is nil a new listener that is listening.
func Listen(shared *Listener, cfg mtl.Config, setting string) (*Listener, error) {
	if shared != nil {
		return shared.Retain(), nil
	}
	l, err := Bind(cfg, setting, netip.Addr{})
	if err != nil {
		return nil, err
	}
	if err := l.Listen(); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// bind passes over an address that cannot be bound, such as one that IPv6 is still checking.
func bind(cfg mtl.Config, interfaces []Interface) (*Listener, error) {
	if cfg.Timeout <= 0 {
		cfg.Timeout = defaultTimeout
	}
	cfg.Log = cmp.Or(cfg.Log, slog.Default())
	l := &Listener{cfg: cfg, address: address{secret: [secretSize]byte(random(secretSize))}, accepted: make(chan *session)}
	var failure error
	for _, at := range interfaces[:min(len(interfaces), maxSockets)] {
		socket, port, err := bindSocket(at.Addr)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("binding a socket on %v: %w", at, ExplainFileLimit(err)))
			continue
		}
		l.bound, l.interfaces = append(l.bound, socket), append(l.interfaces, at)
		l.address.sockets = append(l.address.sockets, netip.AddrPortFrom(at.Addr, port))
	}
	if len(l.bound) == 0 {
		return nil, failure
	}
	l.primary, l.handshakeTimeout = l.interfaces[0], defaultHandshakeTimeout
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l.Retain(), nil
}

func bindSocket(addr netip.Addr) (socket *os.File, port uint16, err error) {
	family, name := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: addr.As16()})
	if addr.Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Addr: addr.As4()}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	if err = unix.Bind(fd, name); err == nil {
		name, err = unix.Getsockname(fd)
	}
	if err != nil {
		unix.Close(fd)
		return nil, 0, err
	}
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		port = uint16(name.Port)
	case *unix.SockaddrInet6:
		port = uint16(name.Port)
	}
	return os.NewFile(uintptr(fd), "listener"), port, nil
}

// Listen starts to accept and authenticate peers. Their connections wait for a [Mesh] to start.
func (l *Listener) Listen() error {
	for ; len(l.bound) > 0; l.bound = l.bound[1:] {
		socket := l.bound[0]
		if err := unix.Listen(int(socket.Fd()), math.MaxUint16); err != nil { // the kernel lowers this to its limit
			return os.NewSyscallError("listen", err)
		}
		listener, err := net.FileListener(socket)
		if err != nil {
			return ExplainFileLimit(err)
		}
		socket.Close()
		tcp := listener.(*net.TCPListener)
		l.listening = append(l.listening, tcp)
		l.running.Go(func() { l.acceptAll(tcp) })
	}
	return nil
}

// Address is what peers need to reach the listener. It holds this rank's secret.
func (l *Listener) Address() []byte { return l.address.marshal() }

// Primary returns the interface for a device that can use only one. It is the first in
// order, unless [Listener.FindRoute] has found that another is the one that works.
func (l *Listener) Primary() Interface { return l.primary }

// Retain adds a holder, which must call Release.
func (l *Listener) Retain() *Listener {
	l.holders.Add(1)
	return l
}

// Release closes the listener, unless it has other holders.
func (l *Listener) Release() {
	if l.holders.Add(-1) > 0 {
		return
	}
	l.cancel()
	for _, socket := range l.bound {
		socket.Close()
	}
	for _, socket := range l.listening {
		socket.Close()
	}
	l.running.Wait()
}
