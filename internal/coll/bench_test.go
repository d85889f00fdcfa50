package coll_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// BenchmarkAllreduce sets Allreduce on two ranks beside a bare exchange of as many bytes.
func BenchmarkAllreduce(b *testing.B) {
	for _, n := range []int{1, 1 << 10, 1 << 17} {
		for _, name := range []string{"Sendrecv", "Allreduce"} {
			b.Run(fmt.Sprint(n, "/", name), func(b *testing.B) {
				mpitest.Run(b, 2, func(ctx context.Context, world *mpi.Comm) (err error) {
					dst, src, peer := make([]float64, n), make([]float64, n), 1-world.Rank()
					clear(src) // so that its pages are its own
					for i := 0; i < b.N && err == nil; i++ {
						if name == "Sendrecv" {
							_, err = world.Sendrecv(ctx, mpi.Slice(src), peer, 0, mpi.Slice(dst), peer, 0)
						} else {
							err = mpi.Allreduce(ctx, world, dst, src, mpi.Sum)
						}
					}
					return err
				}, mpi.WithTransport("shm"))
			})
		}
	}
}

// timed is a collective whose vector or block has as many elements as own.
type timed struct {
	name string
	call func(ctx context.Context, g *coll.Group, own, all, other []float64) error
}

var timedCollectives = []timed{
	{"Allreduce", func(ctx context.Context, g *coll.Group, own, all, _ []float64) error {
		return coll.Allreduce(ctx, g, own, all[:len(own)], mpi.Sum)
	}},
	{"Reduce", func(ctx context.Context, g *coll.Group, own, all, _ []float64) error {
		return errors.Join(coll.Reduce(ctx, g, own, all[:len(own)], mpi.Sum, 0), coll.Barrier(ctx, g))
	}},
	{"Bcast", func(ctx context.Context, g *coll.Group, own, _, _ []float64) error {
		return errors.Join(coll.Bcast(ctx, g, mpi.Slice(own), 0), coll.Barrier(ctx, g))
	}},
	{"Gather", func(ctx context.Context, g *coll.Group, own, all, _ []float64) error {
		return errors.Join(coll.Gather(ctx, g, all, own, 0), coll.Barrier(ctx, g))
	}},
	{"ReduceScatter", func(ctx context.Context, g *coll.Group, own, all, _ []float64) error {
		return coll.ReduceScatter(ctx, g, own, all, mpi.Sum)
	}},
	{"Allgather", func(ctx context.Context, g *coll.Group, own, all, _ []float64) error {
		return coll.Allgather(ctx, g, all, own)
	}},
	{"Alltoall", func(ctx context.Context, g *coll.Group, _, all, other []float64) error {
		return coll.Alltoall(ctx, g, all, other)
	}},
}

// BenchmarkAlgorithms times collectives over messages by the short algorithm, the long one, the one
// for small groups, and that which the default limits choose. A barrier follows those with a root,
// so that calls do not overlap. The whole table takes long; choose a part of it with -bench.
func BenchmarkAlgorithms(b *testing.B) {
	chosen := coll.DefaultLimits()
	chosen.Sharing = coll.Sharing{}
	choices := []struct {
		name   string
		limits coll.Limits
	}{
		{"short", coll.Limits{Short: 1 << 30, Segment: 1 << 26, Block: 1 << 24, Bruck: 1 << 24}}, {"long", coll.Limits{Segment: chosen.Segment}},
		{"direct", coll.Limits{Segment: chosen.Segment, Direct: 16}}, {"chosen", chosen},
	}
	for _, link := range []string{"shm", "1ms"} {
		for _, c := range timedCollectives {
			for _, size := range []int{2, 6, 8, 16} {
				for _, bytes := range []int{8, 256, 4 << 10, 32 << 10, 256 << 10, 4 << 20} {
					for _, choice := range choices {
						b.Run(fmt.Sprintf("%s/%s/%d/%d/%s", link, c.name, size, bytes, choice.name), func(b *testing.B) {
							option := rank.WithSetting("TRANSPORT", "shm")
							if link == "1ms" {
								option = rank.WithLink(delayed(time.Millisecond))
							}
							c.time(b, job{size, oneHost, choice.limits, option}, bytes/8)
						})
					}
				}
			}
		}
	}
}

func (c timed) time(b *testing.B, j job, n int) {
	j.run(b, func(ctx context.Context, world member) error {
		own, all, other := make([]float64, n), make([]float64, j.size*n), make([]float64, j.size*n)
		err := errors.Join(c.call(ctx, world.Group, own, all, other), coll.Barrier(ctx, world.Group))
		if world.rank == 0 {
			b.ResetTimer()
			defer b.StopTimer()
		}
		for i := 0; i < b.N && err == nil; i++ {
			err = c.call(ctx, world.Group, own, all, other)
		}
		return err
	})
}
