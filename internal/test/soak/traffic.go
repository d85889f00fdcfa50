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

// digestTag ends a sender's epoch. Messages have the tags below it.
const digestTag = 100

func shortDelay(rng *rand.Rand) time.Duration {
	return time.Duration(rng.Int64N(int64(time.Microsecond) << rng.IntN(13)))
}

// withRandomDeadline returns a context that, one time in eight, soon ends.
func withRandomDeadline(ctx context.Context, rng *rand.Rand) (context.Context, context.CancelFunc) {
	if rng.IntN(8) == 0 {
		return context.WithTimeout(ctx, shortDelay(rng))
	}
	return ctx, func() {}
}

// waitOrCancel waits for r, and one time in eight soon cancels it.
func waitOrCancel(ctx context.Context, rng *rand.Rand, r mpi.Request) (mpi.Status, error) {
	if rng.IntN(8) == 0 {
		defer time.AfterFunc(shortDelay(rng), r.Cancel).Stop()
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
	comm   *mpi.Comm
	dst    int
	counts *counts
}

// An outgoing message is one whose outcome is not yet in the digest.
type outgoing struct {
	entry
	data    []byte
	request mpi.Request
	err     error // of a blocking call
}

func (s sender) run(ctx context.Context, rng *rand.Rand, end time.Time) error {
	var digest streamDigest
	for number := uint64(1); time.Now().Before(end); {
		burst := make([]outgoing, 1+rng.IntN(8))
		for i := range burst {
			burst[i] = s.start(ctx, rng, number)
			number++
		}
		for _, m := range burst {
			if err := s.finish(ctx, rng, m, &digest); err != nil {
				return fmt.Errorf("to rank %d: %w", s.dst, err)
			}
		}
	}
	return s.comm.Send(ctx, mpi.Value(&digest), s.dst, digestTag)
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
	if m.entry, m.err = newEntry(rng.IntN(digestTag), m.data); m.err != nil {
		return m
	}
	buf := anyLayout(rng, m.data)
	if rng.IntN(3) > 0 {
		m.request = startedSends[rng.IntN(len(startedSends))](s.comm, buf, s.dst, m.tag)
		return m
	}
	ctx, cancel := withRandomDeadline(ctx, rng)
	defer cancel()
	m.err = blockingSends[rng.IntN(len(blockingSends))](s.comm, ctx, buf, s.dst, m.tag)
	clear(m.data)
	return m
}

func (s sender) finish(ctx context.Context, rng *rand.Rand, m outgoing, digest *streamDigest) error {
	_, err := waitOrCancel(ctx, rng, m.request)
	clear(m.data)
	switch err = errors.Join(m.err, err); {
	case err == nil:
		s.counts[sent].Add(1)
		return digest.add(m.entry)
	case withdrawn(err):
		s.counts[sendsWithdrawn].Add(1)
	case errors.Is(err, mpi.ErrNoBuffer):
		s.counts[sendsRefused].Add(1)
	default:
		return err
	}
	return nil
}

type receiver struct {
	comm   *mpi.Comm
	src    int
	counts *counts
}

func (r receiver) run(ctx context.Context, rng *rand.Rand, _ time.Time) error {
	digests, room, senders := make([]streamDigest, r.comm.Size()), make([]byte, maxSize), 1
	if r.src == mpi.AnySource {
		senders = r.comm.Size()
	}
	for senders > 0 {
		data, status, err := r.receive(ctx, rng, room)
		switch {
		case withdrawn(err):
			r.counts[receivesWithdrawn].Add(1)
			continue
		case err != nil:
			return err
		case status.Tag == digestTag:
			senders--
			err = digests[status.Source].compare(data)
		default:
			err = digests[status.Source].record(status.Tag, data)
			r.counts[received].Add(1)
			r.counts[bytesReceived].Add(int64(len(data)))
		}
		if err != nil {
			return fmt.Errorf("from rank %d: %w", status.Source, err)
		}
	}
	return nil
}

func (r receiver) receive(parent context.Context, rng *rand.Rand, room []byte) (data []byte, status mpi.Status, err error) {
	ctx, cancel := withRandomDeadline(parent, rng)
	defer cancel()
	switch rng.IntN(5) {
	case 0:
		return mpi.RecvSlice[byte](ctx, r.comm, r.src, mpi.AnyTag)
	case 1:
		var m mpi.Message
		if m, err = r.comm.Mprobe(ctx, r.src, mpi.AnyTag); err == nil {
			room = make([]byte, m.Status().Bytes)
			status, err = m.Recv(parent, anyLayout(rng, room))
		}
	case 2:
		status, err = waitOrCancel(parent, rng, r.comm.Irecv(anyLayout(rng, room), r.src, mpi.AnyTag))
	case 3:
		if _, err = r.comm.Probe(ctx, r.src, mpi.AnyTag); err != nil {
			break
		}
		fallthrough // with the same wildcards, since what it saw may be withdrawn
	default:
		status, err = r.comm.Recv(ctx, anyLayout(rng, room), r.src, mpi.AnyTag)
	}
	if err != nil {
		return nil, status, err
	}
	return room[:status.Bytes], status, nil
}
