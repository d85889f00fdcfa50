package join

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
)

const (
	// maxMessage bounds what one root sends the other in a round.
	maxMessage = 1 << 30
	// contextGrace is how long a side's collectives go on after the caller's context has ended. If
	// that ends on all ranks, the root has this long to say so, and the communicator stays usable.
	contextGrace = 2 * time.Second
)

// A message holds what some members give in a round, in their order, or why one of them has failed.
type message struct {
	Parts   [][]byte `json:",omitempty"`
	Failure *failure `json:",omitempty"`
}

func (m message) encode() []byte {
	b, _ := json.Marshal(m) // A message holds nothing that JSON cannot.
	return b
}

// An opener is how a root finds the other root. It is given what the members of its own side have
// said of themselves.
type opener interface {
	open(ctx context.Context, side [][]byte) (net.Conn, error)
	// end is called once if open has been, with the outcome. It may explain a failure better.
	end(outcome error) error
}

// A meeting is one member's part in the rounds of a joining.
type meeting struct {
	ctx     context.Context
	lenient context.Context // It ends contextGrace after ctx.
	side    *coll.Group
	root    int
	first   bool  // This side's ranks come first.
	failed  error // No more rounds follow.

	// Only the root has these.
	opener opener
	opened bool
	conn   net.Conn
}

// withGrace returns a context that ends contextGrace after ctx.
func withGrace(ctx context.Context) (context.Context, func()) {
	lenient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(contextGrace, cancel) })
	cancelDeadline := func() {}
	if deadline, has := ctx.Deadline(); has { // Hang reports look for a deadline.
		lenient, cancelDeadline = context.WithDeadline(lenient, deadline.Add(contextGrace))
	}
	return lenient, func() {
		stop()
		cancelDeadline()
		cancel()
	}
}

// exchange is one round. It returns the parts of all members of both sides, or on all of them
// an error if one has a problem.
func (m *meeting) exchange(mine []byte, problem error) ([][]byte, error) {
	if m.failed != nil {
		return nil, m.failed
	}
	var all message
	gathered, err := coll.Gatherv(m.lenient, m.side, message{[][]byte{mine}, newFailure(problem)}.encode(), m.root)
	if m.side.Comm().Rank() == m.root {
		if err == nil {
			all.Parts, err = m.lead(gathered)
		}
		if err != nil {
			all.Failure = newFailure(m.hangUp(err))
		}
		if shared := m.share(&all); shared == nil {
			err = nil
		} else if err == nil {
			err = shared
		}
	} else if err == nil {
		err = m.share(&all)
	}
	if m.failed = err; err == nil && all.Failure != nil {
		m.failed = all.Failure
	}
	return all.Parts, m.failed
}

// share copies the root's message to the rest of its side.
func (m *meeting) share(all *message) error {
	b := all.encode()
	length := len(b)
	if err := coll.Bcast(m.lenient, m.side, datatype.Value(&length), m.root); err != nil {
		return err
	}
	b = slices.Grow(b, max(length-len(b), 0))[:length]
	if err := coll.Bcast(m.lenient, m.side, datatype.Slice(b), m.root); err != nil {
		return err
	}
	return json.Unmarshal(b, all)
}

// lead is the root's part of a round.
func (m *meeting) lead(gathered [][]byte) (parts [][]byte, err error) {
	ours := combine(gathered)
	if !m.opened && ours.Failure == nil {
		m.opened = true
		if m.conn, err = m.opener.open(m.ctx, ours.Parts); err != nil {
			return nil, err
		}
	}
	var theirs message
	if m.conn != nil {
		err = during(m.ctx, m.conn, func() error { return swap(m.conn, m.first, ours, &theirs) })
	}
	switch {
	case ours.Failure != nil:
		return nil, ours.Failure
	case err != nil:
		return nil, err
	case errors.Is(theirs.Failure.orNil(), errs.ErrInvalid):
		return nil, fmt.Errorf("on the other side: %w", theirs.Failure)
	case theirs.Failure != nil:
		return nil, fmt.Errorf("%w: on the other side: %s", errs.ErrPeerLost, theirs.Failure.Text)
	case m.first:
		return append(ours.Parts, theirs.Parts...), nil
	}
	return append(theirs.Parts, ours.Parts...), nil
}

// combine makes one message of those of a side's members.
func combine(gathered [][]byte) (side message) {
	for _, b := range gathered {
		var m message
		if err := json.Unmarshal(b, &m); err != nil {
			m.Failure = newFailure(err)
		}
		if m.Failure != nil {
			return message{Failure: m.Failure}
		}
		side.Parts = append(side.Parts, m.Parts...)
	}
	return side
}

// swap sends one message and receives another. The roots take turns, as a message may be longer
// than a socket holds.
func swap(conn io.ReadWriter, sendsFirst bool, ours message, theirs *message) error {
	steps := []func() error{func() error { return writeMessage(conn, ours) }, func() error { return readMessage(conn, theirs) }}
	if !sendsFirst {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("%w: the other side has ended or given up: %v", errs.ErrPeerLost, err) //nolint:errorlint // Its kind is not the caller's business.
		}
	}
	return nil
}

func writeMessage(w io.Writer, m message) error {
	b := m.encode()
	_, err := w.Write(append(le.AppendUint32(nil, uint32(len(b))), b...))
	return err
}

// readMessage takes memory only as the bytes arrive.
func readMessage(r io.Reader, m *message) error {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	b, err := io.ReadAll(io.LimitReader(r, min(int64(le.Uint32(header[:])), maxMessage)))
	if err != nil {
		return err
	}
	return json.Unmarshal(b, m)
}

// hangUp ends the root's dealings with the other side, and returns the outcome to report.
func (m *meeting) hangUp(outcome error) error {
	if m.opened && m.opener != nil {
		outcome, m.opener = m.opener.end(outcome), nil
	}
	if m.conn != nil {
		m.conn.Close()
	}
	return outcome
}

// greatest is a round in which each of size members gives a number.
func (m *meeting) greatest(size int, mine uint64, problem error) (most uint64, err error) {
	all, err := m.exchange(le.AppendUint64(nil, mine), problem)
	if err != nil {
		return 0, err
	}
	if len(all) != size || slices.ContainsFunc(all, func(b []byte) bool { return len(b) != 8 }) {
		return 0, errOutOfStep
	}
	for _, b := range all {
		most = max(most, le.Uint64(b))
	}
	return most, nil
}

var errOutOfStep = fmt.Errorf("%w: the other side sent what this rank cannot read", errs.ErrPeerLost)
