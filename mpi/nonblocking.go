package mpi

import "github.com/weft-hpc/weft/internal/coll"

// Ibarrier starts [Comm.Barrier] and returns at once. Its request gives the result.
//
// Any number of nonblocking collectives may be under way on a communicator, and one blocking
// one beside them. They run one after another in the order in which they were started, which
// must be the same on every rank, and may be waited for in any order. One rank may use the
// blocking form where another uses the nonblocking one. They go on whatever the program does
// meanwhile, and [Job.Close] waits for them.
//
// The buffers are lent until the request is complete, but slices of counts and of Buffers may
// be reused as soon as the call returns. [Request.Cancel] acts as the end of a blocking call's
// context: unless the collective completes all the same, it gives [ErrCanceled] and later ones
// on c fail on this rank. An [Op] may run on another goroutine, and its panic is the request's error.
func (c *Comm) Ibarrier() Request {
	return Request(coll.Ibarrier(c.group()))
}

// Ibcast is the nonblocking form of [Comm.Bcast]; see [Comm.Ibarrier].
func (c *Comm) Ibcast(buf Buffer, root int) Request {
	return Request(coll.Ibcast(c.group(), buf, root))
}

// Ireduce is the nonblocking form of [Reduce]; see [Comm.Ibarrier].
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	return Request(coll.Ireduce(c.group(), dst, src, op, root))
}

// Iallreduce is the nonblocking form of [Allreduce]; see [Comm.Ibarrier].
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return Request(coll.Iallreduce(c.group(), dst, src, op))
}

// Iscan is the nonblocking form of [Scan]; see [Comm.Ibarrier].
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return Request(coll.Iscan(c.group(), dst, src, op))
}

// Iexscan is the nonblocking form of [Exscan]; see [Comm.Ibarrier].
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return Request(coll.Iexscan(c.group(), dst, src, op))
}

// IreduceScatter is the nonblocking form of [ReduceScatter]; see [Comm.Ibarrier].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return Request(coll.IreduceScatter(c.group(), dst, src, op))
}

// IreduceScatterv is the nonblocking form of [ReduceScatterv]; see [Comm.Ibarrier].
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) Request {
	return Request(coll.IreduceScatterv(c.group(), dst, src, counts, op))
}

// Igather is the nonblocking form of [Gather]; see [Comm.Ibarrier].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	return Request(coll.Igather(c.group(), dst, src, root))
}

// IgathervInto is the nonblocking form of [GathervInto]; see [Comm.Ibarrier].
func IgathervInto[T any](c *Comm, dst, mine []T, counts []int, root int) Request {
	return Request(coll.IgathervInto(c.group(), dst, mine, counts, root))
}

// Iscatter is the nonblocking form of [Scatter]; see [Comm.Ibarrier].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	return Request(coll.Iscatter(c.group(), dst, src, root))
}

// IscattervInto is the nonblocking form of [ScattervInto]; see [Comm.Ibarrier].
func IscattervInto[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	return Request(coll.IscattervInto(c.group(), dst, src, counts, root))
}

// Iallgather is the nonblocking form of [Allgather]; see [Comm.Ibarrier].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	return Request(coll.Iallgather(c.group(), dst, src))
}

// IallgathervInto is the nonblocking form of [AllgathervInto]; see [Comm.Ibarrier].
func IallgathervInto[T any](c *Comm, dst, mine []T, counts []int) Request {
	return Request(coll.IallgathervInto(c.group(), dst, mine, counts))
}

// Ialltoall is the nonblocking form of [Alltoall]; see [Comm.Ibarrier].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	return Request(coll.Ialltoall(c.group(), dst, src))
}

// IalltoallvInto is the nonblocking form of [AlltoallvInto]; see [Comm.Ibarrier].
func IalltoallvInto[T any](c *Comm, dst []T, dstCounts []int, src []T, srcCounts []int) Request {
	return Request(coll.IalltoallvInto(c.group(), dst, dstCounts, src, srcCounts))
}

// Igatherw is the nonblocking form of [Comm.Gatherw]; see [Comm.Ibarrier].
func (c *Comm) Igatherw(dst []Buffer, src Buffer, root int) Request {
	return Request(coll.Igatherw(c.group(), dst, src, root))
}

// Iscatterw is the nonblocking form of [Comm.Scatterw]; see [Comm.Ibarrier].
func (c *Comm) Iscatterw(dst Buffer, src []Buffer, root int) Request {
	return Request(coll.Iscatterw(c.group(), dst, src, root))
}

// Iallgatherw is the nonblocking form of [Comm.Allgatherw]; see [Comm.Ibarrier].
func (c *Comm) Iallgatherw(dst []Buffer, src Buffer) Request {
	return Request(coll.Iallgatherw(c.group(), dst, src))
}

// Ialltoallw is the nonblocking form of [Comm.Alltoallw]; see [Comm.Ibarrier].
func (c *Comm) Ialltoallw(dst, src []Buffer) Request {
	return Request(coll.Ialltoallw(c.group(), dst, src))
}
