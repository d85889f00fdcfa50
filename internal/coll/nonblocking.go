package coll

import (
	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/pml"
)

// Ibarrier starts [Barrier].
func Ibarrier(g *Group) pml.Request {
	return g.start(barrier, nil, noArguments)
}

// Ibcast starts [Bcast].
func Ibcast(g *Group, buf datatype.Buffer, root int) pml.Request {
	return g.start(bcast, nil, func(c *call) error { return g.checkBcast(c, buf, root) })
}

// Ireduce starts [Reduce].
func Ireduce[T any](g *Group, dst, src []T, op func(acc, in []T), root int) pml.Request {
	return g.start(reduce, erase(op), func(c *call) error { return checkReduce(g, c, dst, src, op, root) })
}

// Iallreduce starts [Allreduce].
func Iallreduce[T any](g *Group, dst, src []T, op func(acc, in []T)) pml.Request {
	return g.start(allreduce, erase(op), func(c *call) error { return checkVectors(g, c, dst, src, op) })
}

// Iscan starts [Scan].
func Iscan[T any](g *Group, dst, src []T, op func(acc, in []T)) pml.Request {
	return g.start(scan, erase(op), func(c *call) error { return checkVectors(g, c, dst, src, op) })
}

// Iexscan starts [Exscan].
func Iexscan[T any](g *Group, dst, src []T, op func(acc, in []T)) pml.Request {
	return g.start(exscan, erase(op), func(c *call) error { return checkVectors(g, c, dst, src, op) })
}

// IreduceScatter starts [ReduceScatter].
func IreduceScatter[T any](g *Group, dst, src []T, op func(acc, in []T)) pml.Request {
	return g.start(reduceScatter, erase(op), func(c *call) error { return checkReduceScatter(g, c, dst, src, op) })
}

// IreduceScatterv starts [ReduceScatterv].
func IreduceScatterv[T any](g *Group, dst, src []T, counts []int, op func(acc, in []T)) pml.Request {
	return g.start(reduceScatterv, erase(op), func(c *call) error { return checkReduceScatterv(g, c, dst, src, counts, op) })
}

// Igather starts [Gather].
func Igather[T any](g *Group, dst, src []T, root int) pml.Request {
	return g.start(gather, nil, func(c *call) error { return checkGather(g, c, dst, src, nil, root) })
}

// IgathervInto starts [GathervInto].
func IgathervInto[T any](g *Group, dst, mine []T, counts []int, root int) pml.Request {
	return g.start(gathervInto, nil, func(c *call) error { return checkGather(g, c, dst, mine, counts, root) })
}

// Iscatter starts [Scatter].
func Iscatter[T any](g *Group, dst, src []T, root int) pml.Request {
	return g.start(scatter, nil, func(c *call) error { return checkScatter(g, c, dst, src, nil, root) })
}

// IscattervInto starts [ScattervInto].
func IscattervInto[T any](g *Group, dst, src []T, counts []int, root int) pml.Request {
	return g.start(scattervInto, nil, func(c *call) error { return checkScatter(g, c, dst, src, counts, root) })
}

// Iallgather starts [Allgather].
func Iallgather[T any](g *Group, dst, src []T) pml.Request {
	return g.start(allgather, nil, func(c *call) error { return checkAllgather(g, c, dst, src, nil) })
}

// IallgathervInto starts [AllgathervInto].
func IallgathervInto[T any](g *Group, dst, mine []T, counts []int) pml.Request {
	return g.start(allgathervInto, nil, func(c *call) error { return checkAllgather(g, c, dst, mine, counts) })
}

// Ialltoall starts [Alltoall].
func Ialltoall[T any](g *Group, dst, src []T) pml.Request {
	return g.start(alltoall, nil, func(c *call) error { return checkAlltoall(g, c, dst, src) })
}

// IalltoallvInto starts [AlltoallvInto].
func IalltoallvInto[T any](g *Group, dst []T, dstCounts []int, src []T, srcCounts []int) pml.Request {
	return g.start(alltoallvInto, nil, func(c *call) error { return checkAlltoallv(g, c, dst, dstCounts, src, srcCounts) })
}

// Igatherw starts [Gatherw].
func Igatherw(g *Group, dst []datatype.Buffer, src datatype.Buffer, root int) pml.Request {
	return g.start(gatherw, nil, func(c *call) error { return g.checkRootedBuffers(c, gatherArgs, dst, src, root) })
}

// Iscatterw starts [Scatterw].
func Iscatterw(g *Group, dst datatype.Buffer, src []datatype.Buffer, root int) pml.Request {
	return g.start(scatterw, nil, func(c *call) error { return g.checkRootedBuffers(c, scatterArgs, src, dst, root) })
}

// Iallgatherw starts [Allgatherw].
func Iallgatherw(g *Group, dst []datatype.Buffer, src datatype.Buffer) pml.Request {
	return g.start(allgatherw, nil, func(c *call) error { return g.checkRootedBuffers(c, gatherArgs, dst, src, g.rank) })
}

// Ialltoallw starts [Alltoallw].
func Ialltoallw(g *Group, dst, src []datatype.Buffer) pml.Request {
	return g.start(alltoallw, nil, func(c *call) error { return g.checkAlltoallw(c, dst, src) })
}

// Iexchange starts [Exchange].
func Iexchange(g *Group, dst, src []datatype.Buffer) pml.Request {
	return g.start(neighborExchange, nil, func(c *call) error { return g.checkExchange(c, dst, src) })
}
