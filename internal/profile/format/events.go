package format

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"time"
)

// An events file is [EventsHeader] and then one event after another, in the order in which the
// calls returned. Numbers are little-endian, and all but the context are signed.
//
//	event:   call (4 bytes), number of messages (4), start (8), time (8), waiting (8); the messages
//	message: peer (4), tag (4), context (4), 1 if it was received or else 0 (4), bytes (8)

// EventsHeader begins an events file. It ends with the [Version].
const EventsHeader = "weft events 1\n"

// These are the lengths of the records.
const (
	EventSize   = 32
	MessageSize = 24
)

// Event is one call. Its times are not shared with other calls, as those of a [Call] are.
type Event struct {
	Call                 int // This is an index of [Rank.Calls].
	Start, Time, Waiting time.Duration
	Messages             []Message
}

// Message is a send that a call began, or a receive whose result it returned. The nth send and the
// nth receive with the same two ranks, context and tag belong together.
type Message struct {
	Peer, Tag int
	Context   uint32
	Received  bool
	Bytes     int64
}

var le = binary.LittleEndian

// AppendEvent appends the stored form of e to b.
func AppendEvent(b []byte, e *Event) []byte {
	b = le.AppendUint64(b, uint64(uint32(e.Call))|uint64(len(e.Messages))<<32)
	b = le.AppendUint64(b, uint64(e.Start))
	b = le.AppendUint64(b, uint64(e.Time))
	b = le.AppendUint64(b, uint64(e.Waiting))
	for _, m := range e.Messages {
		var received uint64
		if m.Received {
			received = 1
		}
		b = le.AppendUint64(b, uint64(uint32(m.Peer))|uint64(m.Tag)<<32)
		b = le.AppendUint64(b, uint64(m.Context)|received<<32)
		b = le.AppendUint64(b, uint64(m.Bytes))
	}
	return b
}

// ReadEvents reads an events file. With an error it returns the whole events that came before.
func ReadEvents(from io.Reader) (events []Event, err error) {
	r := bufio.NewReader(from)
	var header [len(EventsHeader)]byte
	if err := fill(r, header[:]); err != nil {
		return nil, err
	}
	if string(header[:]) != EventsHeader {
		return nil, ErrDamaged
	}
	for {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			return events, nil
		}
		e, err := readEvent(r)
		if err != nil {
			return events, err
		}
		events = append(events, e)
	}
}

func readEvent(r io.Reader) (Event, error) {
	var b [EventSize]byte
	if err := fill(r, b[:]); err != nil {
		return Event{}, err
	}
	short := func(at int) int { return int(int32(le.Uint32(b[at:]))) }
	long := func(at int) time.Duration { return time.Duration(le.Uint64(b[at:])) }
	e := Event{Call: short(0), Start: long(8), Time: long(16), Waiting: long(24)}
	for range short(4) {
		if err := fill(r, b[:MessageSize]); err != nil {
			return Event{}, err
		}
		e.Messages = append(e.Messages, Message{
			Peer: short(0), Tag: short(4), Context: uint32(short(8)), Received: short(12) == 1, Bytes: int64(long(16)),
		})
	}
	return e, nil
}

func fill(r io.Reader, b []byte) error {
	_, err := io.ReadFull(r, b)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCutOff
	}
	return err
}
