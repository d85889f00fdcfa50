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

// field is a tile's temperatures at one time. It sends its edges to the neighbours and
// receives its halos from them, in their order: above, below, left and right.
type field struct {
	cells        []float64
	edges, halos []mpi.Buffer
}

// tile is one rank's cells, with a halo of one cell all round. Beyond the plate's
// edge the neighbour is ProcNull, so the halo there keeps its temperature.
type tile struct {
	area
	world         *mpi.Comm
	neighbours    *mpi.Neighborhood
	current, next *field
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
	t.current, t.next = t.newField(), t.newField()
	t.neighbours, err = grid.Neighborhood(ctx)
	return t, err
}

func (t *tile) newField() *field {
	cells := make([]float64, t.index(t.rows+2, 0))
	if t.top == 0 {
		for i := range t.cols + 2 {
			cells[i] = 1
		}
	}
	down := datatype.Vector(t.rows, 1, t.cols+2, cell)
	row := func(i int) mpi.Buffer { return mpi.Slice(cells[t.index(i, 1):][:t.cols]) }
	column := func(i int) mpi.Buffer { return mpi.ViewAt(cells, t.index(1, i), down, 1) }
	return &field{
		cells: cells,
		edges: []mpi.Buffer{row(1), row(t.rows), column(1), column(t.cols)},
		halos: []mpi.Buffer{row(0), row(t.rows + 1), column(0), column(t.cols + 1)},
	}
}

func (t *tile) index(row, col int) int { return row*(t.cols+2) + col }

// step computes the cells that need no halo while the halos are on their way, and then the rest.
func (t *tile) step(ctx context.Context) error {
	start := time.Now()
	exchange := t.neighbours.Iexchange(t.current.halos, t.current.edges)
	t.communication += time.Since(start)

	for row := 2; row < t.rows && t.cols > 2; row++ {
		t.relaxRow(t.index(row, 2), t.cols-2)
	}

	start = time.Now()
	if _, err := exchange.Wait(ctx); err != nil {
		return err
	}
	t.communication += time.Since(start)

	t.relaxRow(t.index(1, 1), t.cols)
	t.relaxRow(t.index(t.rows, 1), t.cols)
	t.relaxColumn(t.index(2, 1), t.rows-2)
	t.relaxColumn(t.index(2, t.cols), t.rows-2)
	t.current, t.next = t.next, t.current
	return nil
}

// relaxRow sets n cells of a row, from first on, to the mean of their neighbours. The slices
// have one length, which spares the loop its bounds checks.
func (t *tile) relaxRow(first, n int) {
	in, out, stride := t.current.cells, t.next.cells[first:][:n], t.cols+2
	north, south, west, east := in[first-stride:][:n], in[first+stride:][:n], in[first-1:][:n], in[first+1:][:n]
	for i := range out {
		out[i] = 0.25 * (north[i] + south[i] + west[i] + east[i])
	}
}

// relaxColumn does the same down a column.
func (t *tile) relaxColumn(first, n int) {
	in, out, stride := t.current.cells, t.next.cells, t.cols+2
	for i := first; i < first+n*stride; i += stride {
		out[i] = 0.25 * (in[i-stride] + in[i+stride] + in[i-1] + in[i+1])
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
	pending := []mpi.Request{t.world.Isend(mpi.View(t.current.cells, inner, 1), 0, tag)}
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
