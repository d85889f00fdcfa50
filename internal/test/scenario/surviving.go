package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
)

// These scenarios are for jobs that keep going, of four ranks unless they say otherwise.

// shrinkTo makes collectives, and recovers from each loss, until so many ranks are left.
func shrinkTo(ctx context.Context, c *mpi.Comm, size int) (*mpi.Comm, error) {
	for c.Size() > size {
		switch err := c.Barrier(ctx); {
		case errors.Is(err, mpi.ErrPeerLost):
			if c, err = c.Shrink(ctx); err != nil {
				return nil, err
			}
		case err != nil:
			return nil, err
		default:
			time.Sleep(time.Millisecond)
		}
	}
	return c, nil
}

// outliveTwo has rank 0 killed, and then rank 2 panic.
func outliveTwo(ctx context.Context, world *mpi.Comm) error {
	if _, err := world.Agree(ctx, true); err != nil {
		return err
	}
	if world.Rank() == 0 {
		_ = unix.Kill(os.Getpid(), unix.SIGKILL)
		select {}
	}
	c, err := shrinkTo(ctx, world, 3)
	if err != nil {
		return err
	}
	if world.Rank() == 2 {
		panic(ErrPlanned)
	}
	if c, err = shrinkTo(ctx, c, 2); err != nil {
		return err
	}
	return nameSurvivors(ctx, world, c)
}

// outliveHalf prints "rank R is process P", and goes on with then once two ranks have been killed.
func outliveHalf(then func(ctx context.Context, world, survivors *mpi.Comm) error) body {
	return func(ctx context.Context, world *mpi.Comm) error {
		fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid())
		survivors, err := shrinkTo(ctx, world, 2)
		if err != nil {
			return err
		}
		return then(ctx, world, survivors)
	}
}

func nameSurvivors(ctx context.Context, world, survivors *mpi.Comm) error {
	ranks := make([]int, survivors.Size())
	if err := mpi.Allgather(ctx, survivors, ranks, []int{world.Rank()}); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "the survivors are", ranks)
	return nil
}

// abortOrSleep has the first survivor abort, while the others do nothing that its death would end.
func abortOrSleep(_ context.Context, world, survivors *mpi.Comm) error {
	if survivors.Rank() == 0 {
		world.Job().Abort(7, ErrPlanned)
	}
	time.Sleep(time.Hour)
	return nil
}

// abortSpawned is for three ranks, which spawn a fourth. Each prints "rank R is process P". The
// fourth aborts once a rank has been killed.
func abortSpawned(ctx context.Context, world *mpi.Comm) error {
	all, err := parentOrSpawn(ctx, world, command(1, "abort-spawned"))
	if err != nil {
		return err
	}
	if _, err := all.Agree(ctx, true); err != nil {
		return err
	}
	fmt.Printf("rank %d is process %d\n", all.Rank(), os.Getpid())
	if _, err := shrinkTo(ctx, all, 3); err != nil {
		return err
	}
	if world.Job().Parent() != nil {
		world.Job().Abort(7, ErrPlanned)
	}
	time.Sleep(time.Hour)
	return nil
}

// abortApart is for two jobs of one rank. The first prints a port's name and outlives the second,
// which finds that name in the variable PORT_NAME, connects and aborts.
func abortApart(ctx context.Context, world *mpi.Comm) error {
	if name := os.Getenv("PORT_NAME"); name != "" {
		both, err := world.Connect(ctx, name, 0)
		if err == nil {
			err = both.Barrier(ctx)
		}
		world.Job().Abort(7, err)
	}
	port, err := world.Job().Listen()
	if err != nil {
		return err
	}
	fmt.Println(port.Name())
	both, err := world.Accept(ctx, port, 0)
	if err == nil {
		_, err = shrinkTo(ctx, both, 1)
	}
	return err
}
