package join

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/psk"
)

// dial returns a connection to a port, once an Accept has taken it.
func (r *Rank) dial(ctx context.Context, name portName) (net.Conn, error) {
	conn, err := r.reach(ctx, name)
	if err == nil {
		if err = during(ctx, conn, func() error { return takeTurn(conn) }); err == nil {
			return conn, nil
		}
		conn.Close()
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("%w: the port is closed, its job has ended, or it cannot be reached from here: %v", errs.ErrPeerLost, err) //nolint:errorlint // A timeout here is not the caller's.
}

func takeTurn(conn net.Conn) error {
	turn := make([]byte, 1)
	if _, err := io.ReadFull(conn, turn); err != nil {
		return err
	}
	_, err := conn.Write(turn)
	return err
}

// reach tries all of a port's sockets at once, and returns the first on which it authenticates.
func (r *Rank) reach(ctx context.Context, name portName) (net.Conn, error) {
	config, err := psk.Config(name.Secret[:], tlsPurpose)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: config}
	if name.Namespace == r.namespace {
		return dialer.DialContext(ctx, "unix", name.localSocket())
	}
	if len(name.sockets) == 0 {
		return nil, errors.New("it is on another host, and listens only there; WEFT_INTERFACE in its job names the interfaces to listen on")
	}
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	for _, socket := range name.sockets {
		go func() {
			conn, err := dialer.DialContext(ctx, "tcp", socket.String())
			attempts <- attempt{conn, err}
		}()
	}
	var winner net.Conn
	for range name.sockets {
		switch a := <-attempts; {
		case a.err != nil:
			err = errors.Join(err, a.err)
		case winner != nil:
			a.conn.Close()
		default:
			winner = a.conn
			cancel()
		}
	}
	if winner != nil {
		return winner, nil
	}
	return nil, err
}
