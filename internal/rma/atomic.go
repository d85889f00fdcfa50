package rma

import (
	"context"

	"github.com/weft-hpc/weft/internal/coll/vec"
)

// One atomic instruction for each element could not keep up with a vector loop. So a part is
// cut into blocks, which are dealt in turn to a few stripes, and every atomic operation holds the
// mutex of its block's stripe. If a process dies meanwhile, each element has been changed or has not.
const (
	blockSize   = 16 << 10
	stripeCount = 32
)

// stripe fills a cache line.
type stripe struct {
	mutex
	operand     Word   // A kernel's arguments escape, so one on the stack would be allocated.
	idleFetches uint64 // This counts the fetches that changed nothing.
	_           [40]byte
}

func (a *area) stripe(offset int) *stripe { return &a.stripes[uint(offset)/blockSize%stripeCount] }

func (a *area) accumulate(self holder, k *kernel, offset int, src []byte) {
	for len(src) > 0 {
		s, n := a.stripe(offset), min(len(src), blockSize-offset%blockSize)
		if !s.tryLock(self) {
			s.lock(self)
		}
		acc, done := a.data[offset:offset+n], 0
		if noteWrite(acc); n >= vec.MinVector && k.leading != nil {
			done = k.leading(&acc[0], &src[0], n)
		}
		if done < n {
			k.combine(acc[done:], src[done:n])
		}
		s.unlock()
		offset, src = offset+n, src[n:]
	}
}

// operands are those of an operation that fetches.
type operands struct{ value, expected Word }

// fetchesPerPoll is how many fetches that change nothing go by between two polls.
const fetchesPerPoll = 32

// apply applies an operation to one element, whose stripe is locked, and returns what that was.
// A program that keeps fetching to no effect is waiting for another rank, which may need this
// one's progress or its core, so now and then apply asks for a poll.
func (w *Window) apply(s *stripe, element []byte, op Atomic, in operands) (old Word, poll bool) {
	old = loadWord(element)
	if op == Load || op == compareAndSwap && old != in.expected || op == Swap && old == in.value {
		s.idleFetches++
		return old, s.idleFetches%fetchesPerPoll == 0
	}
	s.operand = in.value
	w.kernels[op].combine(element, s.operand.bytes(len(element)))
	return old, false
}

// Accumulate starts to combine src, which is n elements, with those of a rank from index at.
func (w *Window) Accumulate(src []byte, n, rank, at int, op Atomic) error {
	if !w.allows(op) {
		return failed("Accumulate", w.refuseAtomic(op))
	}
	a := w.direct(rank, at, n)
	if a == nil {
		return failed("Accumulate", w.accessSlowly(accumulate, op, src, n, rank, at))
	}
	a.accumulate(w.holder, &w.kernels[op], at*w.width, src)
	return nil
}

// FetchAndOp combines a value with one element, and returns what that was.
func (w *Window) FetchAndOp(ctx context.Context, value Word, rank, at int, op Atomic) (Word, error) {
	if !w.allows(op) {
		return 0, failed("FetchAndOp", w.refuseAtomic(op))
	}
	old, err := w.fetch(ctx, w.direct(rank, at, 1), rank, at, op, operands{value: value})
	return old, failed("FetchAndOp", err)
}

// CompareAndSwap replaces an integer that has the expected value, and returns what it was.
func (w *Window) CompareAndSwap(ctx context.Context, expected, value Word, rank, at int) (Word, error) {
	old, err := w.fetch(ctx, w.direct(rank, at, 1), rank, at, compareAndSwap, operands{value, expected})
	return old, failed("CompareAndSwap", err)
}

// fetch applies op in the area, which is nil if it has not been found without the lock.
func (w *Window) fetch(ctx context.Context, a *area, rank, at int, op Atomic, in operands) (Word, error) {
	if err := checkContext(ctx); err != nil {
		return 0, err
	}
	if a == nil {
		return w.fetchSlowly(ctx, rank, at, op, in)
	}
	offset := at * w.width
	s := a.stripe(offset)
	if !s.tryLock(w.holder) {
		if _, err := s.wait(ctx, w.holder); err != nil {
			return 0, err
		}
	}
	old, poll := w.apply(s, a.data[offset:offset+w.width], op, in)
	if s.unlock(); poll {
		w.driver.Enter()
		w.driver.PollOnce()
		w.driver.Leave()
	}
	return old, nil
}

func (w *Window) fetchSlowly(ctx context.Context, rank, at int, op Atomic, in operands) (Word, error) {
	if w.mustRecord(ctx) {
		defer w.recordAccess(&ctx, rank, w.width).End()
	}
	t, err := w.enter(rank, at, 1)
	if err != nil {
		return 0, err
	}
	if a := t.part.ready.Load(); a != nil {
		w.driver.Leave()
		return w.fetch(ctx, a, rank, at, op, in)
	}
	defer w.driver.Leave()
	if t.err != nil {
		return 0, t.err
	}
	return t.fetch(ctx, op, at*w.width, in)
}

// fetch sends the operation to its target, and waits for the reply.
func (t *target) fetch(ctx context.Context, op Atomic, offset int, in operands) (Word, error) {
	if err := t.admit(ctx); err != nil {
		return 0, err
	}
	r := t.window.record(fetch)
	r.detail, r.offset = uint8(op), offset
	t.request(r).operands = in
	t.peer.send()
	return t.awaitReply(ctx, t.started, forFetch)
}
