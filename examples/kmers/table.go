package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// A table counts keys. It is one row of slots, of which each rank has an equal share. A key has the
// first slot, from its hash on, that was free when the key was first added.
type table struct {
	window         *mpi.Window[uint64]
	slots, perRank int
}

// A slot is two elements of the window: its key plus one, or zero while it is free, and its count.
const slotSize, free = 2, 0

var (
	one     = []uint64{1}
	errFull = errors.New("the table is full")
)

func newTable(ctx context.Context, world *mpi.Comm, slots int) (table, error) {
	perRank := slots/world.Size() + 1
	window, err := mpi.NewWindow[uint64](ctx, world, perRank*slotSize)
	return table{window, perRank * world.Size(), perRank}, err
}

// add waits to learn the key's slot. It does not wait for the count to be changed.
func (t table) add(ctx context.Context, key uint64) error {
	first := int(rand.NewPCG(key, key).Uint64() % uint64(t.slots))
	for tried := range t.slots {
		slot := (first + tried) % t.slots
		rank, at := slot/t.perRank, slot%t.perRank*slotSize
		was, err := mpi.CompareAndSwap(ctx, t.window, free, key+1, rank, at)
		if err != nil {
			return err
		}
		if was == free || was == key+1 {
			return mpi.Accumulate(t.window, one, rank, at+1, mpi.AtomicSum)
		}
	}
	return errFull
}

// local is collective. It returns the counts in this rank's part, once all ranks have done adding.
func (t table) local(ctx context.Context) (map[uint64]uint64, error) {
	if err := t.window.Fence(ctx); err != nil {
		return nil, err
	}
	counts := map[uint64]uint64{}
	for slot := range slices.Chunk(t.window.Local(), slotSize) {
		if slot[0] != free {
			counts[slot[0]-1] = slot[1]
		}
	}
	return counts, nil
}
