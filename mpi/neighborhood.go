package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// Neighborhood is a fixed pattern of messages, such as the halo of a grid. Its exchanges are
// collectives with an order of their own, as if on a duplicate of the communicator, in which a
// rank waits only for its neighbors. It is revoked with its communicator. It is not freed: drop it.
type Neighborhood struct{ group *coll.Group }

// Neighborhood returns the pattern in which this rank receives from the ranks in from, and sends
// to those in to. It is collective, and keeps neither slice.
//
// The lists may have [ProcNull], this rank and repeats: a rank's nth buffer for another fills
// that one's nth buffer from it. If two ranks do not name each other equally often, every rank
// gets [ErrInvalid], and c still works.
func (c *Comm) Neighborhood(ctx context.Context, from, to []int) (*Neighborhood, error) {
	return newNeighborhood(coll.Neighborhood(ctx, c.group(), coll.Pattern{From: from, To: to}))
}

// Neighborhood returns the pattern that has, for each dimension, the rank below this one and
// then the rank above. Past an edge that is not periodic lies [ProcNull]. What is sent to the
// rank above arrives there as from below, even where both neighbors are one rank. The call is
// collective on the grid's communicator.
func (g *Grid) Neighborhood(ctx context.Context) (*Neighborhood, error) {
	if g == nil || g.comm == nil {
		return nil, errNoGrid
	}
	var sides []int
	for dim := range g.dims {
		sides = append(sides, g.neighbor(dim, -1), g.neighbor(dim, 1))
	}
	return newNeighborhood(coll.Neighborhood(ctx, g.comm.group(), coll.Pattern{From: sides, To: sides, Opposite: true}))
}

func newNeighborhood(g *coll.Group, err error) (*Neighborhood, error) {
	if g == nil {
		return nil, err
	}
	return &Neighborhood{g}, nil
}

var errNoNeighborhood = errs.Invalid("the Neighborhood is nil, or did not come from a Comm or a Grid")

// Exchange sends src[i] to the pattern's to[i], and fills dst[i] from its from[i]. The two ends
// of a message may differ in layout but not in size. A buffer for [ProcNull] is left alone. One
// that is filled must share no memory with any other.
func (n *Neighborhood) Exchange(ctx context.Context, dst, src []Buffer) error {
	if n == nil || n.group == nil {
		return errNoNeighborhood
	}
	return coll.Exchange(ctx, n.group, dst, src)
}

// Iexchange is the nonblocking form of [Neighborhood.Exchange]; see [Comm.Ibarrier].
func (n *Neighborhood) Iexchange(dst, src []Buffer) Request {
	if n == nil || n.group == nil {
		return Request(pml.Failed(errNoNeighborhood))
	}
	return Request(coll.Iexchange(n.group, dst, src))
}
