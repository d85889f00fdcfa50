package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

// ledgerTag ends a sender's epoch. Messages have the tags below it.
const ledgerTag = 100

func shortWhile(rng *rand.Rand) time.Duration {
	return time.Duration(rng.Int64N(int64(time.Microsecond) << rng.IntN(13)))
}

// impatient returns a context that, one time in eight, soon ends.
func impatient(ctx context.Context, rng *rand.Rand) (context.Context, context.CancelFunc) {
	if rng.IntN(8) == 0 {
		return context.WithTimeout(ctx, shortWhile(rng))
	}
	return ctx, func() {}
}

// waitOrCancel waits for r, and one time in eight soon cancels it.
func waitOrCancel(ctx context.Context, rng *rand.Rand, r mpi.Request) (mpi.Status, error) {
	if rng.IntN(8) == 0 {
		defer time.AfterFunc(shortWhile(rng), r.Cancel).Stop()
	}
	return r.Wait(ctx)
}

func withdrawn(err error) bool {
	return errors.Is(err, mpi.ErrCanceled) || errors.Is(err, context.DeadlineExceeded)
}

// anyLayout returns a buffer with the bytes of b in order, which is sometimes in pieces.
func anyLayout(rng *rand.Rand, b []byte) mpi.Buffer {
	if rng.IntN(4) > 0 {
		return mpi.Slice(b)
	}
	cut := rng.IntN(len(b) + 1)
	rest := mpi.View(b[cut:], datatype.Of[byte](), len(b)-cut)
	return mpi.Join(mpi.Slice(b[:cut]), rest)
}

type sender struct {
	lane  *mpi.Comm
	dst   int
	tally *tally
}

// An outgoing message is one whose outcome is not yet in the ledger.
type outgoing struct {
	entry
	data    []byte
	request mpi.Request
	err     error // of a blocking call
}

func (s sender) run(ctx context.Context, rng *rand.Rand, end time.Time) error {
	var book ledger
	for number := uint64(1); time.Now().Before(end); {
		burst := make([]outgoing, 1+rng.IntN(8))
		for i := range burst {
			burst[i] = s.start(ctx, rng, number)
			number++
		}
		for _, m := range burst {
			if err := s.finish(ctx, rng, m, &book); err != nil {
				return fmt.Errorf("to rank %d: %w", s.dst, err)
			}
		}
	}
	return s.lane.Send(ctx, mpi.Value(&book), s.dst, ledgerTag)
}

var (
	blockingSends = []func(*mpi.Comm, context.Context, mpi.Buffer, int, int) error{
		(*mpi.Comm).Send, (*mpi.Comm).Ssend, (*mpi.Comm).Bsend, (*mpi.Comm).Rsend,
	}
	startedSends = []func(*mpi.Comm, mpi.Buffer, int, int) mpi.Request{
		(*mpi.Comm).Isend, (*mpi.Comm).Issend, (*mpi.Comm).Ibsend, (*mpi.Comm).Irsend,
		func(c *mpi.Comm, buf mpi.Buffer, dst, tag int) mpi.Request { return c.SendInit(buf, dst, tag).Start() },
	}
)

// Each message has a buffer of its own, so one that stays pinned shows in the live heap.
func (s sender) start(ctx context.Context, rng *rand.Rand, number uint64) (m outgoing) {
	m.data = newMessage(rng, number)
	if m.entry, m.err = newEntry(rng.IntN(ledgerTag), m.data); m.err != nil {
		return m
	}
	buf := anyLayout(rng, m.data)
	if rng.IntN(3) > 0 {
		m.request = startedSends[rng.IntN(len(startedSends))](s.lane, buf, s.dst, m.tag)
		return m
	}
	ctx, cancel := impatient(ctx, rng)
	defer cancel()
	m.err = blockingSends[rng.IntN(len(blockingSends))](s.lane, ctx, buf, s.dst, m.tag)
	clear(m.data)
	return m
}

func (s sender) finish(ctx context.Context, rng *rand.Rand, m outgoing, book *ledger) error {
	_, err := waitOrCancel(ctx, rng, m.request)
	clear(m.data)
	switch err = errors.Join(m.err, err); {
	case err == nil:
		s.tally[sent].Add(1)
		return book.add(m.entry)
	case withdrawn(err):
		s.tally[sendsWithdrawn].Add(1)
	case errors.Is(err, mpi.ErrNoBuffer):
		s.tally[sendsRefused].Add(1)
	default:
		return err
	}
	return nil
}

type receiver struct {
	lane  *mpi.Comm
	src   int
	tally *tally
}

func (r receiver) run(ctx context.Context, rng *rand.Rand, _ time.Time) error {
	books, room, senders := make([]ledger, r.lane.Size()), make([]byte, maxSize), 1
	if r.src == mpi.AnySource {
		senders = r.lane.Size()
	}
	for senders > 0 {
		data, status, err := r.receive(ctx, rng, room)
		switch {
		case withdrawn(err):
			r.tally[receivesWithdrawn].Add(1)
			continue
		case err != nil:
			return err
		case status.Tag == ledgerTag:
			senders--
			err = books[status.Source].compare(data)
		default:
			err = books[status.Source].record(status.Tag, data)
			r.tally[received].Add(1)
			r.tally[bytesReceived].Add(int64(len(data)))
		}
		if err != nil {
			return fmt.Errorf("from rank %d: %w", status.Source, err)
		}
	}
	return nil
}

func (r receiver) receive(patient context.Context, rng *rand.Rand, room []byte) (data []byte, status mpi.Status, err error) {
	ctx, cancel := impatient(patient, rng)
	defer cancel()
	switch rng.IntN(5) {
	case 0:
		return mpi.RecvSlice[byte](ctx, r.lane, r.src, mpi.AnyTag)
	case 1:
		var m mpi.Message
		if m, err = r.lane.Mprobe(ctx, r.src, mpi.AnyTag); err == nil {
			room = make([]byte, m.Status().Bytes)
			status, err = m.Recv(patient, anyLayout(rng, room))
		}
	case 2:
		status, err = waitOrCancel(patient, rng, r.lane.Irecv(anyLayout(rng, room), r.src, mpi.AnyTag))
	case 3:
		if _, err = r.lane.Probe(ctx, r.src, mpi.AnyTag); err != nil {
			break
		}
		fallthrough // with the same wildcards, since what it saw may be withdrawn
	default:
		status, err = r.lane.Recv(ctx, anyLayout(rng, room), r.src, mpi.AnyTag)
	}
	if err != nil {
		return nil, status, err
	}
	return room[:status.Bytes], status, nil
}
