// Package check is "weft check": it finds out what each rank of a job was given, tests and
// times pairs of ranks, and says what is amiss and how to cure it.
//
// Every rank takes part in one pair on its own host, and in one with each neighboring host. A
// host takes part in one pair at a time, so that no pair slows another. The work therefore
// grows with the ranks on a host, and not with the number of hosts.
package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/object"
)

// Run is collective on world. Its ranks send messages of up to maxSize bytes, which must be
// the same on all. self is the rank behind world. Only rank 0 gets the report.
func Run(ctx context.Context, world *mpi.Comm, self *rank.Rank, maxSize int) (*Report, error) {
	t, err := newTester(ctx, world, self, maxSize)
	if err != nil {
		return nil, err
	}
	mine := part{Rank: describe(self)}
	for _, round := range schedule(hosts(world.Size(), self.Host)) {
		if err := world.Barrier(ctx); err != nil {
			return nil, err
		}
		i := slices.IndexFunc(round, func(p [2]int) bool { return slices.Contains(p[:], world.Rank()) })
		if i < 0 {
			continue
		}
		pair, err := t.test(ctx, round[i])
		if err != nil {
			return nil, fmt.Errorf("between ranks %d and %d: %w", round[i][0], round[i][1], err)
		}
		if pair.Ranks[0] == world.Rank() {
			mine.Pairs = append(mine.Pairs, pair)
		}
	}
	parts, err := object.Gather(ctx, world, mine, 0)
	if err != nil || world.Rank() != 0 {
		return nil, err
	}
	return newReport(parts, maxSize), nil
}

// A part is what one rank adds to the report.
type part struct {
	Rank  Rank
	Pairs []Pair
}

func newReport(parts []part, maxSize int) *Report {
	r := &Report{MaxSize: maxSize, Settings: givenSettings(), Pairs: []Pair{}}
	for _, p := range parts {
		r.Ranks, r.Pairs = append(r.Ranks, p.Rank), append(r.Pairs, p.Pairs...)
	}
	r.Findings = findings(r.Ranks, r.Pairs)
	return r
}
