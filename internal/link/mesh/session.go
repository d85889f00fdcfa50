package mesh

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/weft-hpc/weft/internal/psk"
)

var errEncryptionDiffers = errors.New("only one of the two encrypts its traffic: give all ranks the same WEFT_TRANSPORT and WEFT_NETWORK")

// session is a TCP connection on which both ends have authenticated.
type session struct {
	io.ReadWriter // the socket, or TLS over it
	transcript
	socket *net.TCPConn
	dialed bool // by this rank
}

func newSession(socket *net.TCPConn, t transcript) *session {
	return &session{ReadWriter: socket, transcript: t, socket: socket}
}

// secure starts TLS if the purpose, which is this rank's own, calls for it. Its key comes from
// this session's handshake, so it also vouches for the ranks that the hello named.
func (s *session) secure(purpose byte) error {
	switch {
	case s.hello.purpose != purpose:
		return errEncryptionDiffers
	case purpose != forEncryptedControl:
		return nil
	}
	config, err := psk.Config(s.proof("tls"), "weft control connection")
	if err != nil {
		return err
	}
	conn := tls.Server(s.socket, config)
	if s.dialed {
		conn = tls.Client(s.socket, config)
	}
	s.ReadWriter = conn
	return conn.Handshake()
}

// exportKeys returns a key for each direction of the stream, or nil if the session is not encrypted.
func (s *session) exportKeys() (send, receive []byte, err error) {
	conn, encrypted := s.ReadWriter.(*tls.Conn)
	if !encrypted {
		return nil, nil, nil
	}
	state := conn.ConnectionState()
	keys, err := state.ExportKeyingMaterial("EXPORTER-weft-stream", nil, 2*KeySize)
	switch {
	case err != nil:
		return nil, nil, err
	case s.dialed:
		return keys[:KeySize], keys[KeySize:], nil
	}
	return keys[KeySize:], keys[:KeySize], nil
}

// explain says what the failure of the session means.
func (s *session) explain(err error) error {
	return fmt.Errorf("connection with %v: %w", s.socket.RemoteAddr(), cause(err))
}
