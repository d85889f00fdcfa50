package mesh

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/mtl"
)

// Every connection starts with this handshake:
//
//	dialer:   magic | from u32 | to u32 | purpose u8 | nonce | proof   (the hello)
//	listener: nonce | proof
//	dialer:   proof
//	listener: welcome
//
// A proof is an HMAC of the prover's role and of the hello and nonces so far. Its key is the
// listener's secret, which only the job's members can look up. A control connection then
// carries the following, inside TLS if the mesh is encrypted:
//
//	both:     cookie u64 | length u16 | offer     (the lower rank first)
//	dialer:   streamDialed                        (only for a [StreamPort])
//	both:     ready
//	either:   messages: kind u8 | frames u32      (the last is a goodbye)
const (
	magic      = "weftnet2"
	secretSize = 32
	nonceSize  = 16
	proofSize  = sha256.Size
	helloSize  = len(magic) + 9 + nonceSize + proofSize

	// These are the purposes of a connection.
	forControl          = 'c'
	forEncryptedControl = 'e'
	forStream           = 's'

	streamDialed = 's'
	welcome      = 'w'
	ready        = 'r'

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

// hello is the dialer's first message.
type hello struct {
	from, to mtl.Peer
	purpose  byte
	nonce    [nonceSize]byte
}

func newHello(from, to mtl.Peer, purpose byte) hello {
	return hello{from, to, purpose, [nonceSize]byte(random(nonceSize))}
}

// marshal leaves out the proof.
func (h hello) marshal() []byte {
	b := wire.AppendUint32(wire.AppendUint32([]byte(magic), uint32(h.from)), uint32(h.to))
	return append(append(b, h.purpose), h.nonce[:]...)
}

// transcript is what the two ends of one handshake have in common.
type transcript struct {
	listener address
	hello    hello
	nonce    []byte // the listener's, or nil before it has answered
}

// proof is different for each role, and tells nothing about those of other roles.
func (t transcript) proof(role string) []byte {
	mac := hmac.New(sha256.New, t.listener.secret[:])
	mac.Write(slices.Concat([]byte(role), t.hello.marshal(), t.nonce))
	return mac.Sum(nil)
}

// challenge is the dialer's first step. It checks that the listener holds the secret of a. The
// listener ignores a connection on which [transcript.confirm] never follows.
func (a address) challenge(conn io.ReadWriter, h hello) (transcript, error) {
	t := transcript{listener: a, hello: h}
	response, err := roundTrip(conn, append(h.marshal(), t.proof("hello")...), nonceSize+proofSize)
	if err != nil {
		return t, err
	}
	if t.nonce = response[:nonceSize]; !hmac.Equal(response[nonceSize:], t.proof("listener")) {
		return t, errNotMember
	}
	return t, nil
}

// confirm is the dialer's second step.
func (t transcript) confirm(conn io.ReadWriter) error {
	return expect(conn, t.proof("dialer"), welcome)
}

// readHello is the listener's first step. It passes only a hello that a member has made, and
// each of those once. seen holds their nonces.
func (a address) readHello(conn io.ReadWriter, seen *sync.Map) (transcript, error) {
	b, err := roundTrip(conn, nil, helloSize)
	if err != nil {
		return transcript{}, err
	}
	b, ours := bytes.CutPrefix(b, []byte(magic))
	if !ours {
		return transcript{}, errNotMember
	}
	t := transcript{listener: a, hello: hello{mtl.Peer(wire.Uint32(b)), mtl.Peer(wire.Uint32(b[4:])), b[8], [nonceSize]byte(b[9:])}}
	if !hmac.Equal(b[9+nonceSize:], t.proof("hello")) {
		_, _ = conn.Write(make([]byte, nonceSize+proofSize)) // This tells a rank of another job of its mistake.
		return transcript{}, errNotMember
	}
	if _, replayed := seen.LoadOrStore(t.hello.nonce, nil); replayed {
		return transcript{}, errNotMember
	}
	return t, nil
}

// admit is the listener's second step.
func (t *transcript) admit(conn io.ReadWriter, self mtl.Peer, size int) error {
	t.nonce = random(nonceSize)
	proof, err := roundTrip(conn, slices.Concat(t.nonce, t.proof("listener")), proofSize)
	if err != nil {
		return err
	}
	if h := t.hello; !hmac.Equal(proof, t.proof("dialer")) || h.to != self || h.from == self || h.from < 0 || int(h.from) >= size {
		return errNotMember
	}
	_, err = conn.Write([]byte{welcome})
	return err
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
