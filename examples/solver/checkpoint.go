package main

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// copies is how many other ranks keep each part, and so how many may die at once with no work lost.
const copies = 3

// checkpoint is what one rank keeps of the rod at some step: its own part, and those before it.
type checkpoint struct {
	step  int
	parts map[int][]float64
}

// save returns a checkpoint of this rank's part, together with the other ranks.
func (p problem) save(ctx context.Context, c *mpi.Comm, step int, own []float64) (checkpoint, error) {
	rank, size := c.Rank(), c.Size()
	saved := checkpoint{step, map[int][]float64{rank: own}}
	for d := 1; d <= min(copies, size-1); d++ {
		to, from := (rank+d)%size, (rank-d+size)%size
		saved.parts[from] = make([]float64, p.length(from, size))
		if _, err := c.Sendrecv(ctx, mpi.Slice(own), to, checkpointTag, mpi.Slice(saved.parts[from]), from, checkpointTag); err != nil {
			return saved, err
		}
	}
	return saved, nil
}

// holding says that a rank has a part at some step.
type holding struct{ rank, part, step int }

// restore returns the step of the last checkpoint, and the part of it that belongs to this rank's
// place in c. If some part has died with all of its copies, that is step 0.
func (p problem) restore(ctx context.Context, c *mpi.Comm, kept checkpoint) (step int, own []float64, err error) {
	var mine []holding
	for part := range kept.parts {
		mine = append(mine, holding{c.Rank(), part, kept.step})
	}
	all, err := mpi.Allgatherv(ctx, c, mine)
	if err != nil {
		return 0, nil, err
	}
	sources := map[int]holding{}
	for _, h := range slices.Concat(all...) {
		sources[h.part] = h
	}
	if len(sources) < c.Size() {
		return 0, p.initial(c.Rank(), c.Size()), nil
	}
	outgoing := map[int][]float64{}
	for part, h := range sources {
		if h.rank == c.Rank() {
			outgoing[part] = kept.parts[part]
		}
	}
	incoming, err := mpi.AlltoallSparse(ctx, c, outgoing)
	source := sources[c.Rank()]
	return source.step, incoming[source.rank], err
}
