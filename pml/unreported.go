package pml

import (
	"github.com/weft-hpc/weft/internal/container/list"
)

// maxKept is how many failures are kept. The rest are only counted.
const maxKept = 256

// unreportedErrors is the operations that failed and that no wait has collected.
type unreportedErrors struct {
	kept        list.List[op]
	nKept, nAll int
}

func (u *unreportedErrors) add(o *op) {
	o.unreported = true
	u.nAll++
	if u.nKept < maxKept {
		u.nKept++
		u.kept.Push(&o.node, o)
	}
}

func (u *unreportedErrors) remove(o *op) {
	u.nAll--
	if o.node.Owner != nil {
		u.nKept--
		u.kept.Remove(&o.node)
	}
}
