package main

import (
	"context"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

var cell = datatype.Of[float64]()

// area is a rectangle of the plate.
type area struct{ top, left, rows, cols int }

// side is where a tile meets a neighbour: it sends its edge and receives its halo.
type side struct {
	edge, halo int // the first cell of each
	shape      *datatype.Type
}

// tile is one rank's cells, with a halo of one cell all round. Beyond the plate's
// edge the neighbour is ProcNull, so the halo there keeps its temperature.
type tile struct {
	area
	world         *mpi.Comm
	neighbours    *mpi.Neighborhood
	sides         [4]side // in the order of the neighbours: above, below, left and right
	current, next []float64
	communication time.Duration
}

func newTile(ctx context.Context, world *mpi.Comm, n int) (*tile, error) {
	grid, err := world.Grid([]int{0, 0}, nil)
	if err != nil {
		return nil, err
	}
	at, err := grid.Coords(world.Rank())
	if err != nil {
		return nil, err
	}
	dims := grid.Dims()
	if n < dims[0] {
		return nil, fmt.Errorf("-n %d is too small for a %dx%d grid of ranks", n, dims[0], dims[1])
	}
	t := &tile{world: world, area: area{top: at[0] * n / dims[0], left: at[1] * n / dims[1]}}
	t.rows, t.cols = (at[0]+1)*n/dims[0]-t.top, (at[1]+1)*n/dims[1]-t.left

	row, column := datatype.Contiguous(t.cols, cell), datatype.Vector(t.rows, 1, t.cols+2, cell)
	t.sides = [4]side{
		{t.index(1, 1), t.index(0, 1), row},
		{t.index(t.rows, 1), t.index(t.rows+1, 1), row},
		{t.index(1, 1), t.index(1, 0), column},
		{t.index(1, t.cols), t.index(1, t.cols+1), column},
	}
	t.current, t.next = make([]float64, t.index(t.rows+2, 0)), make([]float64, t.index(t.rows+2, 0))
	if t.top == 0 {
		for i := range t.cols + 2 {
			t.current[i], t.next[i] = 1, 1
		}
	}
	t.neighbours, err = grid.Neighborhood(ctx)
	return t, err
}

func (t *tile) index(row, col int) int { return row*(t.cols+2) + col }

func (t *tile) step(ctx context.Context) error {
	start := time.Now()
	var halos, edges [4]mpi.Buffer
	for i, s := range t.sides {
		halos[i], edges[i] = mpi.ViewAt(t.current, s.halo, s.shape, 1), mpi.ViewAt(t.current, s.edge, s.shape, 1)
	}
	if err := t.neighbours.Exchange(ctx, halos[:], edges[:]); err != nil {
		return err
	}
	t.communication += time.Since(start)

	t.relax()
	t.current, t.next = t.next, t.current
	return nil
}

// relax sets each cell to the mean of its neighbours.
func (t *tile) relax() {
	for row := 1; row <= t.rows; row++ {
		out := t.next[t.index(row, 1):][:t.cols]
		from := func(row, col int) []float64 { return t.current[t.index(row, col):][:len(out)] }
		north, south, west, east := from(row-1, 1), from(row+1, 1), from(row, 0), from(row, 2)
		for i := range out {
			out[i] = 0.25 * (north[i] + south[i] + west[i] + east[i])
		}
	}
}

// collect returns the whole plate on rank 0. Datatypes cut each tile out of its
// halo and put it in its place.
func (t *tile) collect(ctx context.Context, n int) ([]float64, error) {
	const tag = 1
	areas := make([]area, t.world.Size())
	if err := mpi.Gather(ctx, t.world, areas, []area{t.area}, 0); err != nil {
		return nil, err
	}
	inner := datatype.Subarray([]int{t.rows + 2, t.cols + 2}, []int{t.rows, t.cols}, []int{1, 1}, cell)
	pending := []mpi.Request{t.world.Isend(mpi.View(t.current, inner, 1), 0, tag)}
	var plate []float64
	if t.world.Rank() == 0 {
		plate = make([]float64, n*n)
		for rank, a := range areas {
			place := datatype.Subarray([]int{n, n}, []int{a.rows, a.cols}, []int{a.top, a.left}, cell)
			pending = append(pending, t.world.Irecv(mpi.View(plate, place, 1), rank, tag))
		}
	}
	return plate, mpi.WaitAll(ctx, pending...)
}
