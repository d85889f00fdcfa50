package check

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// everySizeUpTo covers the lengths at which devices stop copying a message into its request.
const everySizeUpTo = 256

// sizesAround returns the short sizes, and those next to each threshold and each power of two.
func sizesAround(thresholds []int, maxSize int) (sizes []int) {
	for size := range everySizeUpTo {
		sizes = append(sizes, size)
	}
	for size := everySizeUpTo; size <= maxSize; size *= 2 {
		thresholds = append(thresholds, size)
	}
	for _, size := range append(thresholds, maxSize) {
		if 0 < size && size <= maxSize {
			sizes = append(sizes, size-1, size, size+1)
		}
	}
	return slices.DeleteFunc(sorted(sizes), func(size int) bool { return size > maxSize })
}

func sorted(numbers []int) []int {
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// verify sends each size both ways, and returns those that arrived changed at either end.
func (e end) verify(ctx context.Context, thresholds []int) (wrong []int, err error) {
	theirs, err := swap(ctx, e, thresholds) // They follow from settings that may differ.
	if err != nil {
		return nil, err
	}
	sizes := sizesAround(append(theirs, thresholds...), len(e.heap))
	for _, sending := range []bool{e.leads, !e.leads} {
		if sending {
			err = e.sendPatterns(ctx, sizes)
		} else {
			wrong, err = e.recvPatterns(ctx, sizes)
		}
		if err != nil {
			return nil, err
		}
	}
	theirs, err = swap(ctx, e, wrong)
	return sorted(append(theirs, wrong...)), err
}

func (e end) sendPatterns(ctx context.Context, sizes []int) error {
	for _, size := range sizes {
		if err := e.send(ctx, pattern(e.heap[:size], e.world.Rank())); err != nil {
			return err
		}
	}
	return nil
}

func (e end) recvPatterns(ctx context.Context, sizes []int) (wrong []int, err error) {
	for _, size := range sizes {
		status, err := e.world.Recv(ctx, mpi.Slice(e.heap), e.peer, tag)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(e.heap[:mpi.Count[byte](status)], pattern(e.want[:size], e.peer)) {
			wrong = append(wrong, size)
		}
	}
	return wrong, nil
}

// pattern fills b with bytes that follow from its length and its sender, and returns it.
func pattern(b []byte, sender int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(len(b)))
	binary.LittleEndian.PutUint64(seed[8:], uint64(sender))
	_, _ = rand.NewChaCha8(seed).Read(b) // It never fails.
	return b
}
