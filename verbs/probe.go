//go:build cgo

package verbs

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/cgo/ibv"
)

// Ethernet may drop packets. A device sends one again at once if a later packet shows the gap,
// but after the last of a burst it waits for its whole timeout, which is seconds. So a RoCE queue
// pair that has gone quiet with requests unacknowledged sends a tail loss probe, as TCP does.
// That is an empty frame, which the peer's mesh ignores. It goes after 2, 4, 8 and so on periods.
const (
	probePeriod = 10 * time.Millisecond
	lastProbe   = 128 // periods
)

// prober times the probes of a link. Its timer runs only while some queue pair is watched.
type prober struct {
	timer   *time.Timer
	due     atomic.Bool
	watched []*queuePair
}

func newProber(wake func()) *prober {
	r := new(prober)
	r.timer = time.AfterFunc(math.MaxInt64, func() {
		r.due.Store(true)
		wake()
	})
	return r
}

func (r *prober) watch(p *queuePair) {
	if len(r.watched) == 0 {
		r.timer.Reset(probePeriod)
	}
	p.watched, r.watched = true, append(r.watched, p)
}

func (r *prober) poll() {
	if r.due.Load() {
		r.endPeriod()
	}
}

func (r *prober) endPeriod() {
	r.due.Store(false)
	r.watched = slices.DeleteFunc(r.watched, func(p *queuePair) bool {
		p.watched = p.probeIfQuiet()
		return !p.watched
	})
	if len(r.watched) > 0 {
		r.timer.Reset(probePeriod)
	}
}

// probeIfQuiet is called once in each period, and reports whether a probe may yet be needed.
func (p *queuePair) probeIfQuiet() bool {
	if p.slots.retired == p.slots.posted || p.conn.Err() != nil {
		return false
	}
	if p.quietPeriods++; p.quietPeriods > 1 && bits.OnesCount(p.quietPeriods) == 1 && p.slots.claim() {
		work := [1]ibv.Work{{Flags: ibv.Signaled}}
		p.assignSlot(&work[0], slot{})
		if err := p.qp.Post(work[:]); err != nil {
			p.fail(err)
		}
	}
	return p.quietPeriods < lastProbe
}
