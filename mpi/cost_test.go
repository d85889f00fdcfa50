package mpi_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/mpi"
)

// pair returns two ranks on shared memory, for one goroutine to drive. No cache line
// changes core, so what these benchmarks time and profile is the layers alone.
func pair(b *testing.B) (sender, receiver *mpi.Comm) {
	launcher, joined := local.NewJob(2), make(chan *mpi.Comm, 2)
	for rank := range 2 {
		go func() {
			job, err := mpi.Init(b.Context(), mpi.Option(launcher.Option(rank)), mpi.WithTransport("shm"))
			if err != nil {
				panic(err)
			}
			// Until both directions are open no credit comes back, and a Send would wait.
			if err := job.World().Barrier(b.Context()); err != nil {
				panic(err)
			}
			joined <- job.World()
		}()
	}
	sender, receiver = <-joined, <-joined
	b.Cleanup(func() {
		closed := make(chan error)
		go func() { closed <- sender.Job().Close(context.Background()) }()
		require.NoError(b, receiver.Job().Close(context.Background()))
		require.NoError(b, <-closed)
	})
	b.ReportAllocs()
	return sender, receiver
}

func BenchmarkSendThenRecv(b *testing.B) {
	ctx, buf := context.Background(), mpi.Slice(make([]byte, 8))
	sender, receiver := pair(b)
	for b.Loop() {
		if err := sender.Send(ctx, buf, receiver.Rank(), 0); err != nil {
			b.Fatal(err)
		}
		if _, err := receiver.Recv(ctx, buf, sender.Rank(), 0); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWindowOf64(b *testing.B) {
	ctx, out, in := context.Background(), make([]byte, 8), make([]byte, 64*8)
	sender, receiver := pair(b)
	var sends, receives [64]mpi.Request
	for b.Loop() {
		for i := range sends {
			receives[i] = receiver.Irecv(mpi.Slice(in[8*i:][:8]), sender.Rank(), 0)
			sends[i] = sender.Isend(mpi.Slice(out), receiver.Rank(), 0)
		}
		require.NoError(b, mpi.WaitAll(ctx, sends[:]...))
		require.NoError(b, mpi.WaitAll(ctx, receives[:]...))
	}
}

// The ranks wait for each other here, so only the functions above pml's spin count.
func BenchmarkAllreduceOfOne(b *testing.B) {
	first, second := pair(b)
	sum := func(c *mpi.Comm) (err error) {
		dst, src := make([]float64, 1), []float64{1}
		for i := 0; i < b.N && err == nil; i++ {
			err = mpi.Allreduce(b.Context(), c, dst, src, mpi.Sum)
		}
		return err
	}
	done := make(chan error)
	go func() { done <- sum(second) }()
	require.NoError(b, sum(first))
	require.NoError(b, <-done)
}
