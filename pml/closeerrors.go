package pml

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/matching"
)

// unreceived counts messages that nobody received, and remembers the first one's tag.
type unreceived struct {
	count    int64
	firstTag uint32 // with the library's bit
}

func (l *unreceived) add(env matching.Envelope) {
	if l.count++; l.count == 1 {
		l.firstTag = uint32(env.Bits)
	}
}

func (l *unreceived) cure() string {
	if uint64(l.firstTag)&libraryBit != 0 {
		return "; every rank of a communicator must call each of its collectives"
	}
	return "; every send needs a receive"
}

// maxReported is how many errors of each sort Close quotes.
const maxReported = 8

// closeErrors is all that went wrong and that the program has not been told.
func (e *Engine) closeErrors() error {
	if e.expelled {
		return e.expulsion()
	}
	var found []error
	for _, p := range e.peers.All() {
		if p.lost != nil && !p.saidBye && !p.foreign() && !p.excusesLoss() {
			found = append(found, p.lost)
		}
		if l := p.swept; l.count > 0 {
			found = append(found, fmt.Errorf("never received %d message(s) from %s, the first %s%s", l.count, p.name(), describeTag(uint64(l.firstTag)), l.cure()))
		}
		if l := p.sweptThere; l.count > 0 && p.rank != e.cfg.Rank {
			found = append(found, fmt.Errorf("%s never received %d message(s) sent to it, the first %s", p.name(), l.count, describeTag(uint64(l.firstTag))))
		}
	}
	e.forgetAcknowledged()
	total := len(found) + e.unreported.nAll
	found = found[:min(len(found), maxReported)]
	for o := range e.unreported.kept.All {
		if len(found) < 2*maxReported {
			found = append(found, fmt.Errorf("nobody waited for this error: %w", o.err))
		}
	}
	if total > len(found) {
		found = append(found, fmt.Errorf("and %d more error(s) that nobody waited for", total-len(found)))
	}
	return errors.Join(found...)
}

// forgetAcknowledged drops the errors that nobody waited for, and that are losses with which the program has dealt.
func (e *Engine) forgetAcknowledged() {
	for o := range e.unreported.kept.All {
		if slices.ContainsFunc(e.losses, func(p *peer) bool { return p.acknowledged && errors.Is(o.err, p.lost) }) {
			e.unreported.remove(o)
			o.unreported = false
		}
	}
}
