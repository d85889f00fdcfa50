package agree

import (
	"encoding/binary"
	"slices"
)

// Kind says what a [Message] is for.
type Kind uint8

// These are the kinds of message.
const (
	Ask      Kind = iota + 1 // The sender is the receiver's parent, and waits for it.
	Vote                     // The value holds the votes of the sender and of all below it.
	Decision                 // The value is the decision.
	Absent                   // The sender will never take part. Its value is empty.
)

// Message is what members send each other.
type Message struct {
	Kind
	Value
}

// WantsAnswer reports whether the sender of m waits for a message from its receiver.
func (m Message) WantsAnswer() bool { return m.Kind == Ask || m.Kind == Vote }

// Fits reports whether m can come from a group of size ranks.
func (m Message) Fits(size int) bool {
	return m.Kind == Absent || m.Voters.fits(size) && m.Acknowledged.fits(size) && m.Lost.fits(size)
}

// A message is a byte for its kind, a byte for OK, the id, and three sets of one length.
const headerSize = 6

// EncodedSize returns the length of a message in a group of size ranks.
func EncodedSize(size int) int { return headerSize + 3*((size+7)/8) }

// Encode returns the bytes of m.
func (m Message) Encode() []byte {
	header := []byte{byte(m.Kind), 0}
	if m.OK {
		header[1] = 1
	}
	return slices.Concat(binary.LittleEndian.AppendUint32(header, m.ID), m.Voters, m.Acknowledged, m.Lost)
}

// Decode is the inverse of Encode, and reports whether b is a message. The result keeps b.
func Decode(b []byte) (m Message, ok bool) {
	if len(b) < headerSize || (len(b)-headerSize)%3 != 0 || Kind(b[0]) < Ask || Kind(b[0]) > Absent || b[1] > 1 {
		return m, false
	}
	sets, n := Set(b[headerSize:]), (len(b)-headerSize)/3
	return Message{Kind(b[0]), Value{
		OK: b[1] == 1, ID: binary.LittleEndian.Uint32(b[2:]),
		Voters: sets[:n], Acknowledged: sets[n : 2*n], Lost: sets[2*n:],
	}}, true
}
