package coll

import (
	"fmt"

	"github.com/weft-hpc/weft/pml"
)

// kind tells one collective from another.
type kind uint8

const (
	barrier kind = iota
	bcast
	reduce
	allreduce
	scan
	exscan
	reduceScatter
	reduceScatterv
	gather
	gatherv
	gathervInto
	scatter
	scatterv
	scattervInto
	allgather
	allgatherv
	allgathervInto
	alltoall
	alltoallv
	alltoallvInto
	gatherw
	scatterw
	allgatherw
	alltoallw
	alltoallSparse
	neighborhood
	neighborExchange
	sub
	subset
	dup
	split
	splitShared
)

var kindNames = [...]string{
	barrier: "Barrier", bcast: "Bcast",
	reduce: "Reduce", allreduce: "Allreduce", scan: "Scan", exscan: "Exscan",
	reduceScatter: "ReduceScatter", reduceScatterv: "ReduceScatterv",
	gather: "Gather", gatherv: "Gatherv", gathervInto: "GathervInto",
	scatter: "Scatter", scatterv: "Scatterv", scattervInto: "ScattervInto",
	allgather: "Allgather", allgatherv: "Allgatherv", allgathervInto: "AllgathervInto",
	alltoall: "Alltoall", alltoallv: "Alltoallv", alltoallvInto: "AlltoallvInto",
	gatherw: "Gatherw", scatterw: "Scatterw", allgatherw: "Allgatherw", alltoallw: "Alltoallw",
	alltoallSparse: "AlltoallSparse", neighborhood: "Neighborhood", neighborExchange: "Exchange",
	sub: "Sub", subset: "Subset", dup: "Dup", split: "Split", splitShared: "SplitShared",
}

// wrap names the collective in err, unless that is nil.
func (k kind) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", kindNames[k], err)
}

// wrapOn is wrap for an error that is not nil, and also names the communicator if the program has.
func (k kind) wrapOn(c *pml.Comm, err error) error {
	return fmt.Errorf("%s%s: %w", kindNames[k], c.OnNamed(), err)
}
