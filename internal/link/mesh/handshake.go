package mesh

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"

	"github.com/weft-hpc/weft/mtl"
)

// A lifeline carries, in this order:
//
//	dialer:   magic | from u32 | to u32 | nonce
//	listener: nonce | proof
//	dialer:   proof
//	listener: welcome
//	both:     cookie u64 | length u16 | offer   (the lower rank first)
//	both:     ready
//	either:   notes: kind u8 | frames u32       (the last is a goodbye)
//
// A proof is an HMAC of the greeting, both nonces and the prover's role, under the
// listener's secret, which only the job's members can look up.
const (
	magic      = "weftnet1"
	secretSize = 32
	nonceSize  = 16
	helloSize  = len(magic) + 8 + nonceSize
	proofSize  = sha256.Size

	welcome = 'w'
	ready   = 'r'

	noteQuestion = 'q'
	noteAnswer   = 'a'
	noteExcuse   = 'e' // an answer from a rank that another may be holding up
	byeClosed    = 'c'
	byeDropped   = 'd'
	byeUnheard   = 'u' // dropped by an audit
)

var errStranger = errors.New("another process answers there")

// card is a rank's address: where it listens, and the secret that admits a caller.
type card struct {
	secret [secretSize]byte
	at     netip.AddrPort
}

func (c card) marshal() []byte {
	return append(wire.AppendUint16(c.secret[:], c.at.Port()), c.at.Addr().AsSlice()...)
}

func parseCard(b []byte) (card, error) {
	if len(b) > secretSize+2 {
		if addr, ok := netip.AddrFromSlice(b[secretSize+2:]); ok {
			return card{[secretSize]byte(b), netip.AddrPortFrom(addr, wire.Uint16(b[secretSize:]))}, nil
		}
	}
	return card{}, fmt.Errorf("its address, of %d bytes, is not that of a network link", len(b))
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func (c card) proof(role string, hello, nonce []byte) []byte {
	mac := hmac.New(sha256.New, c.secret[:])
	mac.Write(slices.Concat([]byte(role), hello, nonce))
	return mac.Sum(nil)
}

// converse writes a message, if there is one, and reads an answer of n bytes.
func converse(conn io.ReadWriter, message []byte, n int) ([]byte, error) {
	if len(message) > 0 {
		if _, err := conn.Write(message); err != nil {
			return nil, err
		}
	}
	answer := make([]byte, n)
	_, err := io.ReadFull(conn, answer)
	return answer, err
}

// expect writes a message and reads one byte, which must be want.
func expect(conn io.ReadWriter, message []byte, want byte) error {
	got, err := converse(conn, message, 1)
	if err != nil || got[0] == want {
		return err
	}
	return fmt.Errorf("bad handshake: got %q, want %q", got[0], want)
}

// greet is the dialer's half of the proof of membership; c is the listener's card.
func (c card) greet(conn io.ReadWriter, from, to mtl.Peer) error {
	hello := wire.AppendUint32(wire.AppendUint32([]byte(magic), uint32(from)), uint32(to))
	hello = append(hello, random(nonceSize)...)
	answer, err := converse(conn, hello, nonceSize+proofSize)
	if err != nil {
		return err
	}
	nonce, proof := answer[:nonceSize], answer[nonceSize:]
	if !hmac.Equal(proof, c.proof("listener", hello, nonce)) {
		return errStranger
	}
	return expect(conn, c.proof("dialer", hello, nonce), welcome)
}

// admit is the listener's half. It returns the rank that is calling.
func (c card) admit(conn io.ReadWriter, self mtl.Peer, size int) (mtl.Peer, error) {
	hello, err := converse(conn, nil, helloSize)
	if err != nil {
		return 0, err
	}
	if string(hello[:len(magic)]) != magic {
		return 0, errStranger
	}
	// A rank of another job is answered too: the proof tells it of its mistake.
	nonce := random(nonceSize)
	proof, err := converse(conn, slices.Concat(nonce, c.proof("listener", hello, nonce)), proofSize)
	if err != nil {
		return 0, err
	}
	from, to := mtl.Peer(wire.Uint32(hello[len(magic):])), mtl.Peer(wire.Uint32(hello[len(magic)+4:]))
	if !hmac.Equal(proof, c.proof("dialer", hello, nonce)) || to != self || from == self || from < 0 || int(from) >= size {
		return 0, errStranger
	}
	_, err = conn.Write([]byte{welcome})
	return from, err
}

// cookies are what frames must carry to count. Neither is ever zero.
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
	head, err := converse(conn, nil, 10)
	if err != nil {
		return offer{}, err
	}
	n := int(wire.Uint16(head[8:]))
	if n > MaxOffer {
		return offer{}, fmt.Errorf("bad handshake: an offer of %d bytes, above the limit of %d", n, MaxOffer)
	}
	port, err := converse(conn, nil, n)
	return offer{wire.Uint64(head), port}, err
}

// note is a message on an open lifeline: part of an audit, or a goodbye, which is the
// last unless its rank dies.
type note struct {
	kind   byte
	frames uint32 // how many were sent
}

func (n note) marshal() []byte { return wire.AppendUint32([]byte{n.kind}, n.frames) }

func readNote(conn io.ReadWriter) (note, error) {
	b, err := converse(conn, nil, 5)
	return note{b[0], wire.Uint32(b[1:])}, err
}
