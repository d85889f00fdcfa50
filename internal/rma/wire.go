package rma

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A packet is one or more records, each followed by its payload. All numbers are little-endian.
//
//	kind u8 | detail u8 | zero u16 | window u32 | offset u64 | size u64 | payload
const (
	recordSize   = 24
	operandsSize = 16
)

// kind is what a record asks for, or answers.
type kind uint8

// The kinds of record, and the fields that each uses. Offsets and sizes count bytes.
const (
	put        kind = iota + 1 // offset, size; the data
	accumulate                 // detail: an Atomic; offset, size; the data
	get                        // offset, size; the reply is data
	fetch                      // detail: an Atomic; offset; the operands; the reply is value
	flush                      // the reply is done
	notify                     // a notice for WaitNotify
	lock                       // detail: a mode; it gets a lockAnswer
	withdraw                   // take back the lock request, unless it has had its answer
	unlock                     // detail: a mode

	data  // size; the next piece for the oldest request that awaits its reply
	value // the operands, of which the first is the element as it was
	done  // the reply to a flush, and to any request once the window is closed

	lockAnswer // detail: an answer; offset: the lost holder, if it is broken

	// These are hints, which may come after their window has been closed.
	lockHolder   // offset: a rank that holds the lock that the receiver waits for
	watch        // the sender sleeps in the queue of the receiver's lock
	relay        // offset: a rank that the receiver is to give its answer
	wake         // offset: a rank for which the receiver may have to wait no longer
	awaitNotices // the sender waits for notices, and must be told if the window is closed
	keyTaken     // the sender starts transfers by RDMA
	keyReturned  // those have ended, and it will start no more
	closed       // the sender has closed the window without the others
	kindsEnd
)

func (k kind) hasData() bool     { return k == put || k == accumulate || k == data }
func (k kind) hasOperands() bool { return k == fetch || k == value }
func (k kind) hasReply() bool    { return k == get || k == fetch || k == flush }
func (k kind) isRequest() bool   { return k <= unlock }
func (k kind) isReply() bool     { return k >= data && k <= done }
func (k kind) isHint() bool      { return k >= lockHolder }

type record struct {
	kind         kind
	detail       uint8
	window       uint32
	offset, size int
}

func (r *record) payloadSize() int {
	switch {
	case r.kind.hasData():
		return r.size
	case r.kind.hasOperands():
		return operandsSize
	}
	return 0
}

var le = binary.LittleEndian

func (r *record) encode(p []byte) {
	le.PutUint64(p, uint64(r.kind)|uint64(r.detail)<<8|uint64(r.window)<<32)
	le.PutUint64(p[8:], uint64(r.offset))
	le.PutUint64(p[16:], uint64(r.size))
}

func (in *operands) encode(p []byte) {
	le.PutUint64(p, uint64(in.value))
	le.PutUint64(p[8:], uint64(in.expected))
}

func decodeOperands(p []byte) operands { return operands{Word(le.Uint64(p)), Word(le.Uint64(p[8:]))} }

var errMalformed = errors.New("it is cut short, or of no known kind")

// decode reads the first record of a packet, and splits what follows into its payload and the rest.
func (r *record) decode(packet []byte) (payload, rest []byte, err error) {
	if len(packet) < recordSize {
		return nil, nil, errMalformed
	}
	r.kind, r.detail, r.window = kind(packet[0]), packet[1], le.Uint32(packet[4:])
	r.offset, r.size = int(le.Uint64(packet[8:])), int(le.Uint64(packet[16:]))
	n, rest := r.payloadSize(), packet[recordSize:]
	if r.kind == 0 || r.kind >= kindsEnd || r.offset < 0 || r.size < 0 || n > len(rest) {
		return nil, nil, errMalformed
	}
	return rest[:n:n], rest[n:], nil
}

func (r record) refused(why error) error {
	return fmt.Errorf("it sent a bad record for a window, %+v: %w", r, why)
}
