package pml

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// WireVersion changes with the meaning of any byte that ranks exchange, in any layer.
const WireVersion = 2

// The kinds of envelope.
const (
	kindEager             uint8 = iota + 1 // the message, or its first fragment
	kindSync                               // the whole message; its sender awaits a finish
	kindRendezvous                         // none of the message; maybe a key to read it by
	kindAwaitedRendezvous                  // the same, from a sender that waits for it and so would stream at once
)

var envelopeKinds = map[uint8]string{kindEager: "eager", kindSync: "sync", kindRendezvous: "rendezvous", kindAwaitedRendezvous: "awaited"}

type controlKind uint64

// The kinds of control packet, and the fields that each uses.
const (
	hello     controlKind = iota + 1 // first contact, so that both ends know of each other
	credit                           // size: bytes of credit returned
	fragment                         // send, offset, size: more of an eager message of that size
	clearSend                        // send, recv, size: stream so many bytes
	data                             // recv, offset: part of a stream
	finish                           // send, offset: received, by a read of so many nanoseconds if that was timed
	cancel                           // send: withdraw it, if it is unmatched
	withdrawn                        // send: it was
	refused                          // send: the receiver closed without it
	closing                          // size: no envelopes after so many
	round                            // offset: a round of the closing barrier
	bye                              // size, offset: eager messages that nobody received, and the first one's tag
	byeSeen                          // the answer to bye
	watch                            // start to watch for losses
	suspicion                        // offset: a world rank that is said to be lost
	wake                             // a flag in shared memory has been set
	oneSided                         // the payload is for the layer that serves windows
	agreement                        // send, recv, offset, size: a piece of a message; send has the communicator's bits, and recv the agreement's number
	revoked                          // send: a context id
	passOn                           // send: that of a revocation which the sender cannot spread
	departed                         // send, offset: the sender has left the collectives of that context, for the loss of that member
	expel                            // the receiver has been declared lost
	abort                            // offset, size: the rank that its launcher so numbers has ended the job with that status
	askTime                          // offset: the sender's clock
	tellTime                         // offset, size: that of the question, and the sender's clock
)

func (k controlKind) String() string {
	names := [...]string{"hello", "credit", "fragment", "clear", "data", "finish", "cancel",
		"withdrawn", "refused", "closing", "round", "bye", "bye-seen", "watch", "suspicion", "wake", "window",
		"agreement", "revoked", "pass-on", "departed", "expel", "abort", "ask-time", "tell-time"}
	if k-hello >= controlKind(len(names)) {
		return fmt.Sprintf("kind %d", uint64(k))
	}
	return names[k-hello]
}

// control is the header of a control packet: five little-endian words.
type control struct {
	kind         controlKind
	send, recv   mtl.ID
	offset, size int64
}

const (
	controlSize = 40
	keySize     = 32
)

var le = binary.LittleEndian

func (c *control) encode(p []byte) {
	_ = p[controlSize-1]
	le.PutUint64(p, uint64(c.kind))
	le.PutUint64(p[8:], uint64(c.send))
	le.PutUint64(p[16:], uint64(c.recv))
	le.PutUint64(p[24:], uint64(c.offset))
	le.PutUint64(p[32:], uint64(c.size))
}

func decodeControl(p []byte) (c control, payload []byte, ok bool) {
	if len(p) < controlSize {
		return c, nil, false
	}
	c.kind = controlKind(le.Uint64(p))
	c.send, c.recv = mtl.ID(le.Uint64(p[8:])), mtl.ID(le.Uint64(p[16:]))
	c.offset, c.size = int64(le.Uint64(p[24:])), int64(le.Uint64(p[32:]))
	return c, p[controlSize:], c.offset >= 0 && c.size >= 0
}

func encodeKey(p []byte, k mtl.Key) {
	for i, word := range k {
		le.PutUint64(p[8*i:], word)
	}
}

func decodeKey(p []byte) (k mtl.Key) {
	for i := range k {
		k[i] = le.Uint64(p[8*i:])
	}
	return k
}

// isWholeEager reports whether an envelope is well formed, has all of its message with it, and wants no answer.
func isWholeEager(env matching.Envelope, payload int) bool {
	return env.Kind == kindEager && env.Len == int64(payload)
}

// wellFormed reports whether an envelope and the bytes that came with it agree.
func wellFormed(env matching.Envelope, payload int, window int64) bool {
	switch n := int64(payload); env.Kind {
	case kindEager:
		return isWholeEager(env, payload) || env.Len > n && env.Len <= window && env.SendID != 0
	case kindSync:
		return env.Len == n && env.SendID != 0
	case kindRendezvous, kindAwaitedRendezvous:
		return env.Len >= 0 && env.SendID != 0 && (n == 0 || n == keySize)
	}
	return false
}
