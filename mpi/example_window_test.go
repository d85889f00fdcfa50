package mpi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

// Each rank writes its number into the part of the next.
func ExampleNewWindow() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		next := (world.Rank() + 1) % world.Size()
		if err := errors.Join(w.Put([]int{world.Rank()}, next, 0), w.Fence(ctx)); err != nil {
			return err
		}
		fmt.Println(world.Rank(), w.Local())
		return w.Close(ctx)
	})
	// Unordered output:
	// 0 [2]
	// 1 [0]
	// 2 [1]
}

// Rank 0 reads from a table that rank 1 already has.
func ExampleWindowOver() {
	onRanks(2, func(ctx context.Context, world *mpi.Comm) error {
		var table []float64
		if world.Rank() == 1 {
			table = []float64{0.5, 1.5, 2.5, 3.5}
		}
		w, err := mpi.WindowOver(ctx, world, table)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			pair := make([]float64, 2)
			if err := errors.Join(w.Get(pair, 1, w.Len(1)-2), w.Flush(ctx, 1)); err != nil {
				return err
			}
			fmt.Println(pair)
		}
		return w.Close(ctx)
	})
	// Output:
	// [2.5 3.5]
}

// Each rank fills one column of a matrix on rank 0.
func ExampleWindow_PutView() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, world, 2*3)
		if err != nil {
			return err
		}
		me, column := world.Rank(), datatype.Vector(2, 1, 3, datatype.Of[int]())
		if err := errors.Join(w.PutView(mpi.Slice([]int{me, 10 + me}), 0, me, column, 1), w.Fence(ctx)); err != nil {
			return err
		}
		if me == 0 {
			fmt.Println(w.Local())
		}
		return w.Close(ctx)
	})
	// Output:
	// [0 1 2 10 11 12]
}

// The lock makes one step of a get and a put.
func ExampleWindow_Lock() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		if err := w.Lock(ctx, 0); err != nil {
			return err
		}
		v := make([]int, 1)
		if err := errors.Join(w.Get(v, 0, 0), w.Flush(ctx, 0)); err != nil {
			return err
		}
		v[0] = 2*v[0] + 1
		fmt.Println(v[0])
		return errors.Join(w.Put(v, 0, 0), w.Unlock(ctx, 0), w.Close(ctx))
	})
	// Output:
	// 1
	// 3
	// 7
}

func ExampleWindow_PutNotify() {
	onRanks(2, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[byte](ctx, world, 5)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			err = w.PutNotify([]byte("hello"), 1, 0)
		} else if err = w.WaitNotify(ctx, 0); err == nil {
			fmt.Printf("%s\n", w.Local())
		}
		return errors.Join(err, w.Close(ctx))
	})
	// Output:
	// hello
}

// All ranks add to a histogram on rank 0.
func ExampleAccumulate() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, world, 4)
		if err != nil {
			return err
		}
		if err := errors.Join(mpi.Accumulate(w, []int{1, 1}, 0, world.Rank(), mpi.AtomicSum), w.Fence(ctx)); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Close(ctx)
	})
	// Output:
	// [1 2 2 1]
}

// A counter on rank 0 hands each task to whichever rank is free.
func ExampleFetchAndOp() {
	const tasks = 4
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		counter, err := mpi.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		for {
			task, err := mpi.FetchAndOp(ctx, counter, 1, 0, 0, mpi.AtomicSum)
			if err != nil || task >= tasks {
				return errors.Join(err, counter.Close(ctx))
			}
			fmt.Println("task", task)
		}
	})
	// Unordered output:
	// task 0
	// task 1
	// task 2
	// task 3
}

// Only one rank finds the element empty.
func ExampleCompareAndSwap() {
	onRanks(3, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		was, err := mpi.CompareAndSwap(ctx, w, 0, 1+world.Rank(), 0, 0)
		fmt.Println("first:", was == 0)
		return errors.Join(err, w.Close(ctx))
	})
	// Unordered output:
	// first: true
	// first: false
	// first: false
}
