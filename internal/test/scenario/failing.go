package scenario

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/weft-hpc/weft/mpi"
)

// rankOne has rank 1 act while the others wait for a message from it.
func rankOne(act func(*mpi.Comm) error) body {
	return func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			return act(world)
		}
		_, err := world.Recv(ctx, mpi.Slice([]byte{}), 1, 0)
		return err
	}
}

// exitWithInit is "exit" with survivors that exit too, and do not abort.
func exitWithInit() {
	ctx := context.Background()
	job, err := mpi.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(rankOne(func(*mpi.Comm) error { os.Exit(3); return nil })(ctx, job.World()))
}

// exitEarly has rank 1 exit, as if all were well, before Init.
func exitEarly() {
	if cmp.Or(os.Getenv("PMI_RANK"), os.Getenv("PMIX_RANK")) != "1" {
		mpi.Main(hello)
	}
}

// traffic prints "rank R is process P" once messages flow, and then passes small
// and large ones round the ring until something stops it.
func traffic(ctx context.Context, world *mpi.Comm) error {
	out, in := make([]byte, 1<<20), make([]byte, 1<<20)
	sizes := []int{8, 4 << 10, len(out)}
	for round := 0; ; round++ {
		if err := shift(ctx, world, out[:sizes[round%len(sizes)]], in); err != nil {
			return err
		}
		if round == 0 {
			fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid())
		}
	}
}

// hangInCycle has every rank receive before it sends.
func hangInCycle(ctx context.Context, world *mpi.Comm) error {
	left, right := neighbors(world)
	halo := make([]float64, 512)
	if _, err := world.Recv(ctx, mpi.Slice(halo), left, 0); err != nil {
		return err
	}
	return world.Send(ctx, mpi.Slice(halo), right, 0)
}

// announceAndHang prints "rank R is process P" before it hangs in a cycle.
func announceAndHang(ctx context.Context, world *mpi.Comm) error {
	fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid())
	return hangInCycle(ctx, world)
}

// hangOnTag has rank 0 send a request on one tag, and rank 1 expect it on another.
func hangOnTag(ctx context.Context, world *mpi.Comm) error {
	const requestTag, wrongTag, replyTag = 5, 6, 7
	var value int64
	if world.Rank() == 0 {
		_, err := world.Sendrecv(ctx, mpi.Value(new(int64)), 1, wrongTag, mpi.Value(&value), 1, replyTag)
		return err
	}
	_, err := world.Recv(ctx, mpi.Value(&value), 0, requestTag)
	return err
}
