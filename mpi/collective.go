package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/coll"
)

// Barrier returns once every rank of c has called it.
//
// Like every collective, it is called in the same order on all ranks. It runs after the
// nonblocking ones that were started before it. A call with arguments that are wrong in themselves,
// or one made while another blocking one is in progress on c, gives [ErrInvalid] and starts
// nothing. It still counts as a call, so later ones work only if it was refused on every rank.
// After any other failure, or if ctx ends, the output is undefined, weft holds none of the buffers,
// and later collectives on c fail on this rank.
func (c *Comm) Barrier(ctx context.Context) error { return coll.Barrier(ctx, c.group()) }

// Bcast copies root's buf into the buf of every other rank. Their layouts may
// differ, but not their sizes.
func (c *Comm) Bcast(ctx context.Context, buf Buffer, root int) error {
	return coll.Bcast(ctx, c.group(), buf, root)
}

// Gather joins the equally long src of all ranks, in rank order, in root's dst.
// Root's src may be its own block of dst. Other ranks' dst is ignored.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return coll.Gather(ctx, c.group(), dst, src, root)
}

// Gatherv returns, on root, a new slice for each rank with that rank's mine,
// whatever its length. Other ranks get nil.
//
// Here and in the other collectives that return new slices, a result of more than
// WEFT_MAX_ALLOC bytes in all is [ErrNoBuffer] on the rank that would hold it.
func Gatherv[T any](ctx context.Context, c *Comm, mine []T, root int) ([][]T, error) {
	return coll.Gatherv(ctx, c.group(), mine, root)
}

// GathervInto is [Gather] with counts[r] elements from rank r. The counts add up
// to len(dst); only root needs them.
func GathervInto[T any](ctx context.Context, c *Comm, dst, mine []T, counts []int, root int) error {
	return coll.GathervInto(ctx, c.group(), dst, mine, counts, root)
}

// Scatter copies block r of root's src, len(dst) elements, into rank r's dst.
// Root's dst may be its own block of src. Other ranks' src is ignored.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return coll.Scatter(ctx, c.group(), dst, src, root)
}

// Scatterv returns, on rank r, a new slice with root's parts[r], whatever its
// length. Other ranks' parts is ignored.
func Scatterv[T any](ctx context.Context, c *Comm, parts [][]T, root int) ([]T, error) {
	return coll.Scatterv(ctx, c.group(), parts, root)
}

// ScattervInto is [Scatter] with counts[r] elements for rank r. The counts add up
// to len(src); only root needs them.
func ScattervInto[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, root int) error {
	return coll.ScattervInto(ctx, c.group(), dst, src, counts, root)
}

// Allgather joins the equally long src of all ranks, in rank order, in every
// rank's dst. Src may be this rank's block of dst.
func Allgather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return coll.Allgather(ctx, c.group(), dst, src)
}

// Allgatherv returns a new slice for each rank with that rank's mine, whatever
// its length.
func Allgatherv[T any](ctx context.Context, c *Comm, mine []T) ([][]T, error) {
	return coll.Allgatherv(ctx, c.group(), mine)
}

// AllgathervInto is [Allgather] with counts[r] elements from rank r. Every rank
// gives the same counts, which add up to len(dst).
func AllgathervInto[T any](ctx context.Context, c *Comm, dst, mine []T, counts []int) error {
	return coll.AllgathervInto(ctx, c.group(), dst, mine, counts)
}

// Alltoall cuts src into an equal block for each rank, sends block r to rank r,
// and fills block r of dst from rank r. Dst is as long as src, and may be src.
func Alltoall[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return coll.Alltoall(ctx, c.group(), dst, src)
}

// Alltoallv sends parts[r] to rank r, and returns a new slice for each rank with
// what that rank sent this one, whatever its length.
func Alltoallv[T any](ctx context.Context, c *Comm, parts [][]T) ([][]T, error) {
	return coll.Alltoallv(ctx, c.group(), parts)
}

// AlltoallvInto is [Alltoall] with srcCounts[r] elements to rank r and
// dstCounts[r] from it. The counts add up to the lengths of src and dst, which
// must not overlap.
func AlltoallvInto[T any](ctx context.Context, c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	return coll.AlltoallvInto(ctx, c.group(), dst, dstCounts, src, srcCounts)
}

// AlltoallSparse sends parts[r] to each rank r that parts names, and returns a new slice for
// each rank that named this one, even if it is empty. A part for [ProcNull] goes nowhere. The
// cost follows the number of parts, and only the logarithm of the number of ranks.
func AlltoallSparse[T any](ctx context.Context, c *Comm, parts map[int][]T) (map[int][]T, error) {
	return coll.AlltoallSparse(ctx, c.group(), parts)
}

// Alltoallw sends src[r] to rank r, and fills dst[r] from it.
//
// Here and in the other collectives that take a Buffer for each rank, the two ends of a transfer
// may differ in layout but not in size, and the zero Buffer is empty. A buffer that is filled
// must share no memory with any other, unless it is the very one that this rank sends itself.
func (c *Comm) Alltoallw(ctx context.Context, dst, src []Buffer) error {
	return coll.Alltoallw(ctx, c.group(), dst, src)
}

// Allgatherw copies rank r's src into dst[r] of every rank.
func (c *Comm) Allgatherw(ctx context.Context, dst []Buffer, src Buffer) error {
	return coll.Allgatherw(ctx, c.group(), dst, src)
}

// Gatherw copies rank r's src into root's dst[r]. Other ranks' dst is ignored.
func (c *Comm) Gatherw(ctx context.Context, dst []Buffer, src Buffer, root int) error {
	return coll.Gatherw(ctx, c.group(), dst, src, root)
}

// Scatterw copies root's src[r] into rank r's dst. Other ranks' src is ignored.
func (c *Comm) Scatterw(ctx context.Context, dst Buffer, src []Buffer, root int) error {
	return coll.Scatterw(ctx, c.group(), dst, src, root)
}
