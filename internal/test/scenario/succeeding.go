package scenario

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// links sends one message to each other rank, takes theirs with AnySource, and
// prints "rank R to P by LINK" for each.
func links(ctx context.Context, world *mpi.Comm) error {
	var receives []mpi.Request
	for peer := range world.Size() {
		if peer != world.Rank() {
			receives = append(receives, world.Irecv(mpi.Value(new(int64)), mpi.AnySource, 0))
		}
	}
	for peer := range world.Size() {
		if peer == world.Rank() {
			continue
		}
		before := world.Job().Stats().Links
		if err := world.Ssend(ctx, mpi.Value(new(int64)), peer, 0); err != nil {
			return err
		}
		for name, sent := range world.Job().Stats().Links {
			if sent.Messages > before[name].Messages {
				fmt.Printf("rank %d to %d by %s\n", world.Rank(), peer, name)
			}
		}
	}
	return mpi.WaitAll(ctx, receives...)
}

// footprint passes a message round the ring, and prints the ranks' mean
// proportional set size in KiB, taken while all of them are alive.
func footprint(ctx context.Context, world *mpi.Comm) error {
	if err := shift(ctx, world, make([]byte, 8), make([]byte, 8)); err != nil {
		return err
	}
	rollup, err := os.ReadFile("/proc/self/smaps_rollup")
	if err != nil {
		return err
	}
	var pss int
	_, field, _ := strings.Cut(string(rollup), "\nPss:")
	if _, err := fmt.Sscan(field, &pss); err != nil {
		return fmt.Errorf("reading Pss: %w", err)
	}
	total, err := mpi.AllreduceValue(ctx, world, pss, mpi.Sum)
	if err == nil && world.Rank() == 0 {
		fmt.Println(total / world.Size())
	}
	return err
}

// readSlowly prints "rank R read N bytes, SHA-256" of its standard input.
func readSlowly(_ context.Context, world *mpi.Comm) error {
	sum, total := sha256.New(), int64(0)
	for {
		n, err := io.CopyN(sum, os.Stdin, 100_003)
		total += n
		if errors.Is(err, io.EOF) {
			fmt.Printf("rank %d read %d bytes, %x\n", world.Rank(), total, sum.Sum(nil))
			return nil
		}
		if err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// checkpoint is the manual's recipe for a checkpoint on SIGTERM. It prints "rank R is
// process P" once it catches the signal, and writes its last step to "checkpoint.R".
func checkpoint(ctx context.Context, world *mpi.Comm) error {
	term := make(chan os.Signal, 1)
	signal.Notify(term, syscall.SIGTERM)
	fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid())
	for step := 0; ; step++ {
		signaled, err := mpi.AllreduceValue(ctx, world, len(term), mpi.Max)
		if err != nil {
			return err
		}
		if signaled > 0 {
			return os.WriteFile(fmt.Sprint("checkpoint.", world.Rank()), fmt.Append(nil, step), 0o600)
		}
	}
}

// Lines is the number of lines that each rank prints in "print".
const Lines = 10000

// printLines prints "rank R line N", in two writes each.
func printLines(_ context.Context, world *mpi.Comm) error {
	for line := range Lines {
		fmt.Printf("rank %d ", world.Rank())
		fmt.Printf("line %d\n", line)
	}
	return nil
}
