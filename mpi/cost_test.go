package mpi_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/mpi"
)

// pair returns two ranks on shared memory, for one goroutine to drive. No cache line
// changes core, so what these benchmarks time and profile is the layers alone.
func pair(b *testing.B, opts ...mpi.Option) (sender, receiver *mpi.Comm) {
	launcher, joined := local.NewJob(2), make(chan *mpi.Comm, 2)
	for rank := range 2 {
		go func() {
			job, err := mpi.Init(b.Context(), slices.Concat(opts, []mpi.Option{mpi.Option(launcher.Option(rank)), mpi.WithTransport("shm")})...)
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

func BenchmarkSendThenRecv(b *testing.B) { sendThenRecv(b) }

func sendThenRecv(b *testing.B, opts ...mpi.Option) {
	ctx, buf := context.Background(), mpi.Slice(make([]byte, 8))
	sender, receiver := pair(b, opts...)
	for b.Loop() {
		if err := sender.Send(ctx, buf, receiver.Rank(), 0); err != nil {
			b.Fatal(err)
		}
		if _, err := receiver.Recv(ctx, buf, sender.Rank(), 0); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkWindowOf64(b *testing.B) { windowOf64(b) }

func windowOf64(b *testing.B, opts ...mpi.Option) {
	ctx, out, in := context.Background(), make([]byte, 8), make([]byte, 64*8)
	sender, receiver := pair(b, opts...)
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
func BenchmarkAllreduceOfOne(b *testing.B) { allreduceOfOne(b) }

func allreduceOfOne(b *testing.B, opts ...mpi.Option) {
	first, second := pair(b, opts...)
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

// What a profile adds is the difference from the benchmarks of the same names, which make 2 calls,
// 130 calls, and one on each rank.
func BenchmarkProfiled(b *testing.B) {
	b.Run("SendThenRecv", func(b *testing.B) { sendThenRecv(b, mpi.WithSetting("WEFT_PROFILE", b.TempDir())) })
	b.Run("WindowOf64", func(b *testing.B) { windowOf64(b, mpi.WithSetting("WEFT_PROFILE", b.TempDir())) })
	b.Run("AllreduceOfOne", func(b *testing.B) { allreduceOfOne(b, mpi.WithSetting("WEFT_PROFILE", b.TempDir())) })
}
