package mesh

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weft-hpc/weft/mtl"
)

// A control connection carries, in this order:
//
//	dialer:   magic | from u32 | to u32 | nonce   (the hello)
//	listener: nonce | proof
//	dialer:   proof
//	listener: welcome
//	both:     cookie u64 | length u16 | offer     (the lower rank first)
//	both:     ready
//	either:   messages: kind u8 | frames u32      (the last is a goodbye)
//
// A proof is an HMAC of the prover's role, the hello and the listener's nonce. Its key is
// the listener's secret, which only the job's members can look up.
const (
	magic      = "weftnet1"
	secretSize = 32
	nonceSize  = 16
	helloSize  = len(magic) + 8 + nonceSize
	proofSize  = sha256.Size

	welcome = 'w'
	ready   = 'r'

	checkQuery        = 'q'
	checkReply        = 'a'
	checkReplyStalled = 'e' // a reply from a rank that is itself waiting for a third
	byeClosed         = 'c'
	byeDropped        = 'd'
	byeUndelivered    = 'u' // dropped by a delivery check
)

var errNotMember = errors.New("another process answers there")

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func (a address) proof(role string, hello, nonce []byte) []byte {
	mac := hmac.New(sha256.New, a.secret[:])
	mac.Write(slices.Concat([]byte(role), hello, nonce))
	return mac.Sum(nil)
}

// roundTrip writes a message, if there is one, and reads a response of n bytes.
func roundTrip(conn io.ReadWriter, message []byte, n int) ([]byte, error) {
	if len(message) > 0 {
		if _, err := conn.Write(message); err != nil {
			return nil, err
		}
	}
	response := make([]byte, n)
	_, err := io.ReadFull(conn, response)
	return response, err
}

// expect writes a message and reads one byte, which must be want.
func expect(conn io.ReadWriter, message []byte, want byte) error {
	got, err := roundTrip(conn, message, 1)
	if err != nil || got[0] == want {
		return err
	}
	return fmt.Errorf("bad handshake: got %q, want %q", got[0], want)
}

// challenge is the dialer's first step. It checks that the listener holds the secret of a, and
// returns the dialer's own proof. The listener ignores a connection on which that never comes.
func (a address) challenge(conn io.ReadWriter, from, to mtl.Peer) (proof []byte, err error) {
	hello := wire.AppendUint32(wire.AppendUint32([]byte(magic), uint32(from)), uint32(to))
	hello = append(hello, random(nonceSize)...)
	response, err := roundTrip(conn, hello, nonceSize+proofSize)
	if err != nil {
		return nil, err
	}
	nonce := response[:nonceSize]
	if !hmac.Equal(response[nonceSize:], a.proof("listener", hello, nonce)) {
		return nil, errNotMember
	}
	return a.proof("dialer", hello, nonce), nil
}

// admit is the listener's half of the handshake. It returns the rank that has dialed.
func (a address) admit(conn io.ReadWriter, self mtl.Peer, size int) (mtl.Peer, error) {
	hello, err := roundTrip(conn, nil, helloSize)
	if err != nil {
		return 0, err
	}
	if string(hello[:len(magic)]) != magic {
		return 0, errNotMember
	}
	// A rank of another job is answered too: the proof tells it of its mistake.
	nonce := random(nonceSize)
	proof, err := roundTrip(conn, slices.Concat(nonce, a.proof("listener", hello, nonce)), proofSize)
	if err != nil {
		return 0, err
	}
	from, to := mtl.Peer(wire.Uint32(hello[len(magic):])), mtl.Peer(wire.Uint32(hello[len(magic)+4:]))
	if !hmac.Equal(proof, a.proof("dialer", hello, nonce)) || to != self || from == self || from < 0 || int(from) >= size {
		return 0, errNotMember
	}
	_, err = conn.Write([]byte{welcome})
	return from, err
}

// cookies are the random numbers without which a frame is ignored. Neither is ever zero.
type cookies struct{ ours, theirs uint64 }

func newCookie() uint64 { return wire.Uint64(random(8)) | 1 }

// offer is one side's part in pairing the devices.
type offer struct {
	cookie uint64
	port   []byte
}

func (o offer) write(conn io.Writer) error {
	_, err := conn.Write(append(wire.AppendUint16(wire.AppendUint64(nil, o.cookie), uint16(len(o.port))), o.port...))
	return err
}

func readOffer(conn io.ReadWriter) (offer, error) {
	head, err := roundTrip(conn, nil, 10)
	if err != nil {
		return offer{}, err
	}
	n := int(wire.Uint16(head[8:]))
	if n > MaxOffer {
		return offer{}, fmt.Errorf("bad handshake: an offer of %d bytes, above the limit of %d", n, MaxOffer)
	}
	port, err := roundTrip(conn, nil, n)
	return offer{wire.Uint64(head), port}, err
}

// controlMessage is sent on an open control connection. It is part of a delivery check, or
// it is a goodbye, which comes last unless its rank dies first.
type controlMessage struct {
	kind   byte
	frames uint32 // how many frames its sender has sent
}

func (m controlMessage) marshal() []byte { return wire.AppendUint32([]byte{m.kind}, m.frames) }

func readControlMessage(conn io.ReadWriter) (controlMessage, error) {
	b, err := roundTrip(conn, nil, 5)
	return controlMessage{b[0], wire.Uint32(b[1:])}, err
}
