package mpi

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
)

// Grid numbers the ranks of a communicator as the points of a Cartesian grid, in
// row-major order. It is only arithmetic: messages go on the communicator.
type Grid struct {
	comm       *Comm
	dims       []int
	periodic   []bool
	rank, size int
}

// Grid lays c's ranks out in a grid with the given lengths, whose product must be
// c's size. Lengths given as 0 are chosen so that the longest and the shortest of
// them differ as little as possible, and come in descending order. A periodic
// dimension wraps around; nil makes none periodic. Grid does not communicate, and
// keeps neither slice.
func (c *Comm) Grid(dims []int, periodic []bool) (*Grid, error) {
	if c.core() == nil {
		return nil, errs.Invalid("Grid: the communicator is nil")
	}
	if periodic != nil && len(periodic) != len(dims) {
		return nil, errs.Invalid("Grid: periodic has %d entries for %d dims", len(periodic), len(dims))
	}
	g := &Grid{comm: c, dims: slices.Clone(dims), periodic: make([]bool, len(dims)), rank: c.Rank(), size: c.Size()}
	copy(g.periodic, periodic)
	if !fillDims(g.dims, g.size) {
		return nil, errs.Invalid("Grid: dims %v do not fit %d ranks; their product must be that, with 0 for a length to be chosen", dims, g.size)
	}
	return g, nil
}

var errNoGrid = errs.Invalid("the grid did not come from Comm.Grid")

// Dims returns the length of each dimension.
func (g *Grid) Dims() []int {
	if g == nil {
		return nil
	}
	return slices.Clone(g.dims)
}

// Coords returns the coordinates of a rank.
func (g *Grid) Coords(rank int) ([]int, error) {
	if g == nil {
		return nil, errNoGrid
	}
	if rank < 0 || rank >= g.size {
		return nil, errs.Invalid("Coords: rank %d is outside 0..%d", rank, g.size-1)
	}
	coords := make([]int, len(g.dims))
	for dim, n := range slices.Backward(g.dims) {
		coords[dim], rank = rank%n, rank/n
	}
	return coords, nil
}

// Rank returns the rank at coords. They wrap around in a periodic dimension; past
// the edge of any other lies [ProcNull].
func (g *Grid) Rank(coords []int) (int, error) {
	if g == nil {
		return ProcNull, errNoGrid
	}
	if len(coords) != len(g.dims) {
		return ProcNull, errs.Invalid("Rank: coords has %d entries for %d dimensions", len(coords), len(g.dims))
	}
	rank := 0
	for dim, n := range g.dims {
		at, ok := g.wrap(dim, coords[dim])
		if !ok {
			return ProcNull, nil
		}
		rank = rank*n + at
	}
	return rank, nil
}

// Shift returns whom this rank receives from and sends to when all pass data disp
// steps along dim. Past an edge that is not periodic lies [ProcNull].
func (g *Grid) Shift(dim, disp int) (src, dst int, err error) {
	if g == nil {
		return ProcNull, ProcNull, errNoGrid
	}
	if dim < 0 || dim >= len(g.dims) {
		return ProcNull, ProcNull, errs.Invalid("Shift: dim %d is outside 0..%d", dim, len(g.dims)-1)
	}
	if g.periodic[dim] {
		disp %= g.dims[dim] // so that no sum overflows
	}
	return g.neighbor(dim, -disp), g.neighbor(dim, disp), nil
}

// Sub returns the communicator of the ranks that differ from this one only in the dimensions
// that keep names, such as those of its row. They keep their order, whatever that of keep.
// Sub is collective on the grid's communicator, and every rank must name the same dimensions.
func (g *Grid) Sub(ctx context.Context, keep ...int) (*Comm, error) {
	if g == nil || g.comm == nil {
		return nil, errNoGrid
	}
	return g.comm.derivedComm(coll.Sub(ctx, g.comm.group(), g.dims, keep))
}

func (g *Grid) neighbor(dim, disp int) int {
	stride := 1
	for _, n := range g.dims[dim+1:] {
		stride *= n
	}
	from := g.rank / stride % g.dims[dim]
	to, ok := g.wrap(dim, from+disp)
	if !ok {
		return ProcNull
	}
	return g.rank + (to-from)*stride
}

// wrap brings a coordinate into the grid, and reports whether it lies there.
func (g *Grid) wrap(dim, at int) (int, bool) {
	n := g.dims[dim]
	if g.periodic[dim] {
		return (at%n + n) % n, true
	}
	return at, 0 <= at && at < n
}
