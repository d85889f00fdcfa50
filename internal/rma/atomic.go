package rma

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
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
	operand   Word   // A kernel's arguments escape, so one on the stack would be allocated.
	fruitless uint64 // This counts the fetches that changed nothing.
	_         [40]byte
}

func (a *area) stripe(offset int) *stripe { return &a.stripes[uint(offset)/blockSize%stripeCount] }

func (a *area) accumulate(self holder, k kernel, offset int, src []byte) {
	for len(src) > 0 {
		s, n := a.stripe(offset), min(len(src), blockSize-offset%blockSize)
		s.lock(self)
		k(a.data[offset:offset+n], src[:n])
		s.unlock()
		offset, src = offset+n, src[n:]
	}
}

// operands are those of an operation that fetches.
type operands struct{ value, expected Word }

// fetchesPerPoll is how many fetches that change nothing go by between two polls.
const fetchesPerPoll = 32

// fetch applies an operation to one element, and returns what that was. A program that keeps
// fetching to no effect is waiting for another rank, which may need this one's progress or
// its core, so now and then fetch asks for a poll.
func (w *Window) fetch(ctx context.Context, a *area, op Atomic, offset int, in operands) (old Word, poll bool, err error) {
	s, element := a.stripe(offset), a.data[offset:offset+w.width]
	if !s.tryLock(w.holder) {
		if _, err := s.wait(ctx, w.holder); err != nil {
			return old, false, err
		}
	}
	copy(old[:], element)
	if op == Load || op == compareAndSwap && old != in.expected || op == Swap && old == in.value {
		s.fruitless++
		poll = s.fruitless%fetchesPerPoll == 0
	} else {
		s.operand = in.value
		w.kernels[op](element, s.operand[:w.width])
	}
	s.unlock()
	return old, poll, nil
}

// Accumulate starts to combine src, which is n elements, with those of a rank from index at.
func (w *Window) Accumulate(src []byte, n, rank, at int, op Atomic) error {
	if err := w.checkAtomic(op); err != nil {
		return failed("Accumulate", err)
	}
	a := w.direct(rank, at, n)
	if a == nil {
		var err error
		if a, err = w.start(accumulate, uint8(op), datatype.Slice(src), n, rank, at); a == nil {
			return failed("Accumulate", err)
		}
	}
	a.accumulate(w.holder, w.kernels[op], at*w.width, src)
	return nil
}

// FetchAndOp combines a value with one element, and returns what that was.
func (w *Window) FetchAndOp(ctx context.Context, value Word, rank, at int, op Atomic) (old Word, err error) {
	if err = w.checkAtomic(op); err == nil {
		old, err = w.fetchFrom(ctx, rank, at, op, operands{value: value})
	}
	return old, failed("FetchAndOp", err)
}

// CompareAndSwap replaces an integer that has the expected value, and returns what it was.
func (w *Window) CompareAndSwap(ctx context.Context, expected, value Word, rank, at int) (Word, error) {
	old, err := w.fetchFrom(ctx, rank, at, compareAndSwap, operands{value, expected})
	return old, failed("CompareAndSwap", err)
}

func (w *Window) fetchFrom(ctx context.Context, rank, at int, op Atomic, in operands) (Word, error) {
	if err := checkContext(ctx); err != nil {
		return Word{}, err
	}
	a := w.direct(rank, at, 1)
	if a == nil {
		t, err := w.enter(rank, at, 1)
		if err != nil {
			return Word{}, err
		}
		if a = t.area(); a == nil || t.err != nil {
			defer w.driver.Leave()
			return t.fetch(ctx, op, at*w.width, in)
		}
		w.driver.Leave()
	}
	old, poll, err := w.fetch(ctx, a, op, at*w.width, in)
	if poll {
		w.driver.Enter()
		w.driver.PollOnce()
		w.driver.Leave()
	}
	return old, err
}

// fetch sends the operation to its target, and waits for the reply.
func (t *target) fetch(ctx context.Context, op Atomic, offset int, in operands) (Word, error) {
	if err := t.admit(ctx); err != nil {
		return Word{}, err
	}
	r := t.window.record(fetch)
	r.detail, r.offset = uint8(op), offset
	t.request(r).operands = in
	t.peer.send()
	return t.awaitReply(ctx, t.started, forFetch)
}
