package mpi

import "github.com/weft-hpc/weft/pml"

const (
	// MaxTag is the greatest tag, 2^31-1. The least is 0.
	MaxTag = pml.MaxTag

	// AnySource in a receive or probe matches every rank. It and the next two are
	// far from 0, so that rank-1 is never a wildcard by accident.
	AnySource = pml.AnySource
	// AnyTag in a receive or probe matches every tag.
	AnyTag = pml.AnyTag
	// ProcNull is a rank to which sends and from which receives complete at once,
	// with Status{ProcNull, AnyTag, 0}.
	ProcNull = pml.ProcNull
)

// Comm is a communicator: a group of ranks, numbered from 0, whose messages never
// meet those of another communicator.
type Comm struct {
	job  *Job
	p    *pml.Comm
	coll collState
}

func (j *Job) newComm(p *pml.Comm) *Comm { return &Comm{job: j, p: p} }

// core returns c's part in pml, or nil if c is nil or zero. The calls of a nil pml.Comm return an error.
func (c *Comm) core() *pml.Comm {
	if c == nil {
		return nil
	}
	return c.p
}

// Rank returns this rank's number in c, or [ProcNull] if c is nil.
func (c *Comm) Rank() int {
	if c.core() == nil {
		return ProcNull
	}
	return c.p.Rank()
}

// Size returns the number of ranks in c, or 0 if c is nil.
func (c *Comm) Size() int {
	if c.core() == nil {
		return 0
	}
	return c.p.Size()
}

// Job returns the job that c belongs to.
func (c *Comm) Job() *Job {
	if c == nil {
		return nil
	}
	return c.job
}

// SetName gives c a name for hang reports, errors, traces and profiles. It is local to this
// rank, and may be called at any time, beside other calls. The world starts as "world" and any
// other communicator has no name, which is also what an empty name brings back.
//
// Characters that are not printable become escapes such as \n, and the name is cut to 128 bytes.
func (c *Comm) SetName(name string) {
	if c.core() != nil {
		c.p.SetName(name)
	}
}
