package main

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func sieve(n int) (primes []int) {
	composite := make([]bool, n)
	for v := 2; v < n; v++ {
		if !composite[v] {
			primes = append(primes, v)
			for multiple := v * v; multiple < n; multiple += v {
				composite[multiple] = true
			}
		}
	}
	return primes
}

func TestFarmMatchesASerialSieve(t *testing.T) {
	for _, n := range []int{0, 12, 20*taskSize + 4} {
		for _, size := range []int{1, 3, 8} {
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
				primes, err := farm(ctx, world, n, 3)
				if world.Rank() == 0 {
					assert.Equal(t, sieve(n), primes)
				}
				return err
			})
		}
	}
}

func TestFarmGrows(t *testing.T) {
	const n = 20 * taskSize
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		all, err := grow(ctx, world, 3)
		if err != nil {
			return err
		}
		assert.Equal(t, 5, all.Size())
		primes, err := farm(ctx, all, n, 2)
		if all.Rank() == 0 {
			assert.Equal(t, sieve(n), primes)
		}
		return err
	})
}

func TestFarmOutlivesItsWorkers(t *testing.T) {
	const n = 40 * taskSize
	want := sieve(n)
	for _, survivors := range []int{1, 3} {
		var dying sync.WaitGroup
		dying.Add(6 - survivors)
		mpitest.Run(t, 6, func(ctx context.Context, world *mpi.Comm) error {
			if world.Rank() >= survivors {
				return dieWithATask(ctx, world, &dying)
			}
			dying.Wait() // Otherwise the survivors might leave no task for the others.
			primes, err := farm(ctx, world, n, 2)
			if world.Rank() == 0 {
				assert.Equal(t, want, primes)
			}
			return err
		}, mpi.WithSetting("KEEP_GOING", "1"))
	}
}

// dieWithATask asks for a task as a worker does. An even rank dies when it has it, and an odd one at once.
func dieWithATask(ctx context.Context, world *mpi.Comm, dying *sync.WaitGroup) error {
	err := world.Send(ctx, mpi.Slice([]int{1}), 0, resultTag)
	if dying.Done(); err == nil && world.Rank()%2 == 0 {
		_, err = world.Recv(ctx, mpi.Value(new(task)), 0, 1)
	}
	if err == nil {
		mpitest.Kill(world)
	}
	return err
}
