package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/mpi"
)

// onRanks stands in for a launcher in the examples: it does what n processes that
// call mpi.Main(run) would.
func onRanks(n int, run func(ctx context.Context, world *mpi.Comm) error) {
	launcher := local.NewJob(n)
	var running sync.WaitGroup
	for rank := range n {
		running.Go(func() {
			ctx := context.Background()
			job, err := mpi.Init(ctx, mpi.Option(launcher.Option(rank)))
			if err == nil {
				err = run(ctx, job.World())
			}
			if err == nil {
				err = job.Close(ctx)
			}
			if err != nil {
				log.Fatalf("rank %d: %v", rank, err)
			}
		})
	}
	running.Wait()
}

// With no launcher, a program is a job of one rank. Start more with "weft run -n 4".
func ExampleMain() {
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(ctx, world, world.Rank()+1, mpi.Sum)
		fmt.Printf("rank %d of %d: sum %d\n", world.Rank(), world.Size(), sum)
		return err
	})
	// Output:
	// rank 0 of 1: sum 1
}

func ExampleInit() {
	ctx := context.Background()
	job, err := mpi.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ranks:", job.World().Size())
	if err := job.Close(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ranks: 1
}

func ExampleAlloc() {
	onRanks(2, func(ctx context.Context, world *mpi.Comm) error {
		buf, err := mpi.Alloc[float64](world.Job(), 1<<16)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			buf[100] = 2.5
			return world.Send(ctx, mpi.Slice(buf), 1, 0)
		}
		_, err = world.Recv(ctx, mpi.Slice(buf), 0, 0)
		fmt.Println(buf[100])
		return err
	})
	// Output:
	// 2.5
}

// A view sends a column of a matrix. The receiver needs only as many bytes.
func ExampleView() {
	onRanks(2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			matrix := []int32{
				1, 2, 3,
				4, 5, 6,
			}
			column := datatype.Vector(2, 1, 3, datatype.Of[int32]())
			return world.Send(ctx, mpi.View(matrix[1:], column, 1), 1, 0)
		}
		got := make([]int32, 2)
		_, err := world.Recv(ctx, mpi.Slice(got), 0, 0)
		fmt.Println(got)
		return err
	})
	// Output:
	// [2 5]
}

func ExampleJoin() {
	onRanks(2, func(ctx context.Context, world *mpi.Comm) error {
		var step int64
		values := make([]float64, 2)
		message := mpi.Join(mpi.Value(&step), mpi.Slice(values))
		if world.Rank() == 0 {
			step, values[1] = 7, 0.5
			return world.Send(ctx, message, 1, 0)
		}
		_, err := world.Recv(ctx, message, 0, 0)
		fmt.Println(step, values)
		return err
	})
	// Output:
	// 7 [0 0.5]
}

// Not even a wildcard takes a message from another communicator.
func ExampleComm_Dup() {
	onRanks(2, func(ctx context.Context, world *mpi.Comm) error {
		private, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			return errors.Join(
				private.Bsend(ctx, mpi.Slice([]byte("private")), 1, 0),
				world.Bsend(ctx, mpi.Slice([]byte("public")), 1, 0))
		}
		for _, c := range []*mpi.Comm{world, private} {
			text, _, err := mpi.RecvSlice[byte](ctx, c, mpi.AnySource, mpi.AnyTag)
			if err != nil {
				return err
			}
			fmt.Println(string(text))
		}
		return nil
	})
	// Output:
	// public
	// private
}

func ExampleComm_Split() {
	onRanks(4, func(ctx context.Context, world *mpi.Comm) error {
		half, err := world.Split(ctx, world.Rank()%2, 0)
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(ctx, half, world.Rank(), mpi.Sum)
		fmt.Printf("rank %d is rank %d of its half, which sums to %d\n", world.Rank(), half.Rank(), sum)
		return err
	})
	// Unordered output:
	// rank 0 is rank 0 of its half, which sums to 2
	// rank 1 is rank 0 of its half, which sums to 4
	// rank 2 is rank 1 of its half, which sums to 2
	// rank 3 is rank 1 of its half, which sums to 4
}

func ExampleComm_SplitShared() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		host, err := world.SplitShared(ctx)
		if err == nil && host.Rank() == 0 {
			fmt.Println("ranks on this host:", host.Size())
		}
		return err
	})
	// Output:
	// ranks on this host: 3
}

func ExampleComm_Grid() {
	onRanks(6, func(_ context.Context, world *mpi.Comm) error {
		grid, err := world.Grid([]int{0, 0}, []bool{true, false})
		if err != nil || world.Rank() != 0 {
			return err
		}
		above, below, err := grid.Shift(0, 1)
		fmt.Println(grid.Dims(), above, below)
		return err
	})
	// Output:
	// [3 2] 4 2
}
