package osu

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

// In a one-sided benchmark rank 0 is the origin, and works on the part of rank 1, the target.
const origin, target = 0, 1

// A syncOption is the way in which a step's operations are completed.
type syncOption int

const (
	byFlush syncOption = iota
	byLock
	byFence
)

// String returns the words of OSU's header.
func (s syncOption) String() string {
	return [...]string{byFlush: "MPI_Win_flush", byLock: "MPI_Win_lock/unlock", byFence: "MPI_Win_fence"}[s]
}

func parseSync(text string) (syncOption, error) {
	switch normalize(text) {
	case "", "flush":
		return byFlush, nil
	case "lock":
		return byLock, nil
	case "fence":
		return byFence, nil
	}
	return 0, fmt.Errorf("-s %q: choose flush, lock or fence; weft's windows have no epochs, and no local flush", text)
}

func parseCreation(text string) (lent bool, err error) {
	switch normalize(text) {
	case "", "allocate":
		return false, nil
	case "create":
		return true, nil
	}
	return false, fmt.Errorf("-w %q: choose allocate or create; weft has no dynamic windows", text)
}

// creation returns the words of OSU's header.
func (p *plan) creation() string {
	if p.lent {
		return "MPI_Win_create"
	}
	return "MPI_Win_allocate"
}

// openWindow gives the target a place for each slot, with every page written.
func (s *setup) openWindow(ctx context.Context) (err error) {
	var memory []byte
	if s.world.Rank() == target {
		memory = newBuffer(s.slots * s.size)
	}
	if s.lent {
		s.memory, err = mpi.WindowOver(ctx, s.world, memory)
	} else if s.memory, err = mpi.NewWindow[byte](ctx, s.world, len(memory)); err == nil {
		copy(s.memory.Local(), memory)
	}
	return err
}

// part returns the slots of this rank's part, each as the sum of a message from each of the senders.
func (s setup) part(senders ...int) []payload {
	if s.world.Rank() != target {
		return nil
	}
	slots := make([]payload, s.slots)
	for i := range slots {
		slots[i].data = s.memory.Local()[i*s.size:][:s.size]
		for _, from := range senders {
			slots[i].messages = append(slots[i].messages, message{from, 1 - from, i})
		}
	}
	return slots
}

// oneSided returns a worker whose step, on the origin, is an operation for each slot and their completion.
func (s setup) oneSided(p *worker, operation func(ctx context.Context, slot int) error) []*worker {
	w, isOrigin := s.memory, s.world.Rank() == origin
	p.step = func(ctx context.Context, _ int) (err error) {
		if isOrigin && s.sync == byLock {
			err = w.RLock(ctx, target)
		}
		for slot := 0; isOrigin && err == nil && slot < s.slots; slot++ {
			err = operation(ctx, slot)
		}
		switch {
		case err != nil:
			return err
		case s.sync == byFence:
			return w.Fence(ctx)
		case !isOrigin:
			return nil
		case s.sync == byLock:
			return w.RUnlock(ctx, target)
		}
		return w.Flush(ctx, target)
	}
	return []*worker{p}
}

func put(s setup) []*worker {
	p := s.pairWorker(s.world.Rank() == origin, false)
	p.receives = s.part(origin)
	return s.oneSided(p, func(_ context.Context, slot int) error { return s.memory.Put(p.sends[slot].data, target, slot*s.size) })
}

func get(s setup) []*worker {
	p := s.pairWorker(false, s.world.Rank() == origin)
	p.sends = s.part(target)
	return s.oneSided(p, func(_ context.Context, slot int) error {
		return s.memory.Get(p.receives[slot].data, target, slot*s.size)
	})
}

// atomicWorker returns a worker whose part starts as the target's message, and ends as the sum of the results.
func (s setup) atomicWorker(fetches bool, results ...int) *worker {
	isOrigin := s.world.Rank() == origin
	p := s.pairWorker(isOrigin, isOrigin && fetches)
	if !isOrigin {
		p.sends, p.receives = s.part(target), s.part(results...)
	}
	return p
}

func accumulate(s setup) []*worker {
	p := s.atomicWorker(false, origin, target)
	return s.oneSided(p, func(context.Context, int) error {
		return mpi.Accumulate(s.memory, p.sends[0].data, target, 0, mpi.AtomicSum)
	})
}

func fetchAndOp(s setup) []*worker {
	p := s.atomicWorker(true, origin, target)
	return s.oneSided(p, func(ctx context.Context, _ int) (err error) {
		p.receives[0].data[0], err = mpi.FetchAndOp(ctx, s.memory, p.sends[0].data[0], target, 0, mpi.AtomicSum)
		return err
	})
}

// In compareAndSwap the origin has a copy of the target's message, so that each comparison succeeds.
func compareAndSwap(s setup) []*worker {
	p, expected := s.atomicWorker(true, origin), newPayload(newBuffer(1), message{target, origin, 0})
	p.sends = append(p.sends, expected)
	return s.oneSided(p, func(ctx context.Context, _ int) (err error) {
		p.receives[0].data[0], err = mpi.CompareAndSwap(ctx, s.memory, expected.data[0], p.sends[0].data[0], target, 0)
		return err
	})
}
