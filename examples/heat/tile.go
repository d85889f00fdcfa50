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

func (t *tile) step(ctx context.Context) error {
	start := now()
	if err := t.neighbours.Exchange(ctx, t.current.halos, t.current.edges); err != nil {
		return err
	}
	t.communication += now() - start

	relax(t.next.cells, t.current.cells, t.cols+2)
	t.current, t.next = t.next, t.current
	return nil
}

// relax sets each cell inside the halo to the mean of its neighbours.
func relax(next, current []float64, width int) {
	for at := width; at < len(current)-width; at += width {
		relaxRow(next[at+1:at+width-1], current[at-width+1:], current[at:], current[at+width+1:])
	}
}

// relaxRow takes a row from its halo on. To cut the slices to one length spares the loop its bounds checks.
func relaxRow(out, north, row, south []float64) {
	north, south = north[:len(out)], south[:len(out)]
	west, here := row[0], row[1]
	for i, east := range row[2:][:len(out)] {
		out[i] = 0.25 * (north[i] + south[i] + west + east)
		west, here = here, east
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
