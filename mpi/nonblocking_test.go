package mpi_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// Package coll tests the algorithms. This shows that each form reaches its own, with its arguments in order.
func TestNonblockingFormsGiveTheResultsOfTheirCollectives(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		const root = 1
		me, counts := c.Rank(), []int{1, 3}
		src := [][]int{{1, 2, 3, 4}, {10, 20, 30, 40}}[me]
		for _, form := range []struct {
			name  string
			start func(dst []int) mpi.Request
			want  [2][]int // on each rank
		}{
			{"Ireduce", func(dst []int) mpi.Request { return mpi.Ireduce(c, dst, src, mpi.Sum, root) }, [2][]int{{}, {11, 22, 33, 44}}},
			{"Iscan", func(dst []int) mpi.Request { return mpi.Iscan(c, dst, src[:1], mpi.Sum) }, [2][]int{{1}, {11}}},
			{"Iexscan", func(dst []int) mpi.Request { return mpi.Iexscan(c, dst, src[:1], mpi.Sum) }, [2][]int{{0}, {1}}},
			{"IreduceScatter", func(dst []int) mpi.Request { return mpi.IreduceScatter(c, dst, src, mpi.Sum) }, [2][]int{{11, 22}, {33, 44}}},
			{"IreduceScatterv", func(dst []int) mpi.Request { return mpi.IreduceScatterv(c, dst, src, counts, mpi.Sum) }, [2][]int{{11}, {22, 33, 44}}},
			{"Igather", func(dst []int) mpi.Request { return mpi.Igather(c, dst, src[:2], root) }, [2][]int{{}, {1, 2, 10, 20}}},
			{"IgathervInto", func(dst []int) mpi.Request { return mpi.IgathervInto(c, dst, src[:counts[me]], counts, root) }, [2][]int{{}, {1, 10, 20, 30}}},
			{"Iscatter", func(dst []int) mpi.Request { return mpi.Iscatter(c, dst, src, root) }, [2][]int{{10, 20}, {30, 40}}},
			{"IscattervInto", func(dst []int) mpi.Request { return mpi.IscattervInto(c, dst, src, counts, root) }, [2][]int{{10}, {20, 30, 40}}},
			{"IalltoallvInto", func(dst []int) mpi.Request {
				return mpi.IalltoallvInto(c, dst, []int{counts[me], counts[me]}, src, counts)
			}, [2][]int{{1, 10}, {2, 3, 4, 20, 30, 40}}},
		} {
			dst := make([]int, len(form.want[me]))
			if _, err := form.start(dst).Wait(ctx); err != nil {
				return err
			}
			assert.Equal(t, form.want[me], dst, "%s on rank %d", form.name, me)
		}
		return nil
	})
}
