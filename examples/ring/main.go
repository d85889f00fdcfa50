// Ring passes a token round the ranks, each of which adds its rank to it.
//
//	weft run -n 4 ./examples/ring -laps 1000
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

func main() {
	laps := flag.Uint("laps", 10, "times the token goes round")
	flag.Parse()
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		token, err := circulate(ctx, world, *laps)
		if err == nil && world.Rank() == 0 {
			fmt.Printf("ring: %d ranks, %d laps: token %d\n", world.Size(), *laps, token)
		}
		return err
	})
}

// circulate returns, on rank 0, the token after its last lap.
func circulate(ctx context.Context, world *mpi.Comm, laps uint) (int, error) {
	rank, size := world.Rank(), world.Size()
	right, left := (rank+1)%size, (rank+size-1)%size
	var in, out int
	for range laps {
		if rank == 0 {
			// Rank 0 sends and receives in one call, because a lone rank is its own neighbor.
			out = in
			if _, err := world.Sendrecv(ctx, mpi.Value(&out), right, 0, mpi.Value(&in), left, 0); err != nil {
				return 0, err
			}
			continue
		}
		if _, err := world.Recv(ctx, mpi.Value(&in), left, 0); err != nil {
			return 0, err
		}
		out = in + rank
		if err := world.Send(ctx, mpi.Value(&out), right, 0); err != nil {
			return 0, err
		}
	}
	return in, nil
}
