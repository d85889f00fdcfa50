package pml

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/matching"
)

const (
	maxUnwaited = 256 // failures kept; the rest are only counted
	maxReported = 8
)

// unwaited is the operations that failed and that no wait has collected.
type unwaited struct {
	kept        list.List[op]
	nKept, nAll int
}

func (u *unwaited) add(o *op) {
	o.unreported = true
	u.nAll++
	if u.nKept < maxUnwaited {
		u.nKept++
		u.kept.Push(&o.node, o)
	}
}

func (u *unwaited) remove(o *op) {
	u.nAll--
	if o.node.Owner != nil {
		u.nKept--
		u.kept.Remove(&o.node)
	}
}

// leftovers counts messages that nobody received, and remembers the first one's tag.
type leftovers struct {
	count int64
	tag   int
}

func (l *leftovers) add(env matching.Envelope) {
	if l.count++; l.count == 1 {
		l.tag = tagOf(env.Bits)
	}
}

// verdict is all that went wrong and that the program has not been told.
func (e *Engine) verdict() error {
	var found []error
	for _, p := range e.peers.All() {
		if p.lost != nil && !p.saidBye {
			found = append(found, p.lost)
		}
		if l := p.swept; l.count > 0 {
			found = append(found, fmt.Errorf("never received %d message(s) from rank %d, the first with tag %d", l.count, p.rank, l.tag))
		}
		if l := p.sweptThere; l.count > 0 && p.rank != e.cfg.Rank {
			found = append(found, fmt.Errorf("rank %d never received %d message(s) sent to it, the first with tag %d", p.rank, l.count, l.tag))
		}
	}
	total := len(found) + e.unwaited.nAll
	found = found[:min(len(found), maxReported)]
	for o := range e.unwaited.kept.All {
		if len(found) < 2*maxReported {
			found = append(found, fmt.Errorf("nobody waited for this error: %w", o.err))
		}
	}
	if total > len(found) {
		found = append(found, fmt.Errorf("and %d more error(s) that nobody waited for", total-len(found)))
	}
	return errors.Join(found...)
}
