//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/mtl"
)

// receiveBit marks the ID of a receive, whose other bits number its frame. A
// completion that failed does not say what kind of request it ends.
const receiveBit = 1 << 63

func (l *link) Poll() int {
	completions := l.take()
	for i := range completions {
		if c := &completions[i]; c.ID&receiveBit != 0 {
			l.received(c)
		} else if p := l.pairs[c.QPN]; p != nil {
			p.complete(c)
		}
	}
	if l.eventsDue.Load() {
		l.handleEvents()
	}
	l.prober.poll()
	l.registry.cache.Poll()
	moved := len(completions) + l.mesh.Poll()
	if moved > 0 && len(l.stalled) > 0 {
		l.stalled = slices.DeleteFunc(l.stalled, func(p *queuePair) bool {
			p.stalled = p.postTransfers()
			return !p.stalled
		})
	}
	return moved
}

// take returns the next batch of completions.
func (l *link) take() []ibv.Completion {
	if taken := l.taken; len(taken) > 0 {
		l.taken = nil
		return taken
	}
	completions, err := l.device.cq.Poll(&l.batch)
	if err != nil {
		l.fail(err)
	}
	return completions
}

func (l *link) received(c *ibv.Completion) {
	index := int(c.ID &^ receiveBit)
	if c.OK() {
		l.mesh.Receive(l.device.receives.frame(index).data[:c.Len])
	} else if p := l.pairs[c.QPN]; p != nil {
		p.fail(c.Err())
	}
	l.receiveInto(index)
}

// receiveInto gives a frame to the shared queue, once there is a whole batch of them.
func (l *link) receiveInto(index int) {
	f := l.device.receives.frame(index)
	l.reposts = append(l.reposts, ibv.Work{ID: receiveBit | uint64(index), Addr: ibv.Address(f.data), Len: frameSize, LKey: f.lkey})
	if len(l.reposts) < ibv.Batch {
		return
	}
	if err := l.device.srq.Post(l.reposts); err != nil {
		l.fail(err)
	}
	l.reposts = l.reposts[:0]
}

// discard keeps receiving while the link closes, so that no peer's send waits on
// it. Every frame of its own is with the device already, but the last may need a probe.
func (l *link) discard() (sending bool) {
	for _, c := range l.take() {
		if c.ID&receiveBit != 0 {
			l.receiveInto(int(c.ID &^ receiveBit))
		}
	}
	l.prober.poll()
	return false
}

// Arm asks for an event at the next completion. That covers only new ones, so it
// then looks for any that came first.
func (l *link) Arm() mtl.Rest {
	if l.broken == nil {
		if err := l.requestEvent(); err != nil {
			l.fail(err)
		}
	}
	if l.taken = l.take(); len(l.taken) > 0 || l.eventsDue.Load() {
		return mtl.Busy
	}
	if l.pool.starved() { // no event says that memory can be locked again
		return min(l.mesh.Arm(), mtl.Nap)
	}
	return l.mesh.Arm()
}

func (l *link) requestEvent() (err error) {
	for stale := true; stale; {
		if stale, err = l.device.channel.TakeEvent(); err != nil {
			return err
		}
	}
	return errors.Join(l.device.cq.Notify(), l.completions.Arm())
}

func (l *link) wake() {
	if l.started.Load() {
		l.sink.Wake()
	}
}

func (l *link) noteEvents() {
	l.eventsDue.Store(true)
	l.wake()
}

// handleEvents takes the device's asynchronous events. A port that goes down is
// not a failure yet: it may be back before a connection runs out of retries.
func (l *link) handleEvents() {
	l.eventsDue.Store(false)
	for {
		event, ok, err := l.device.context.NextEvent()
		switch {
		case err != nil:
			l.fail(err)
			return
		case !ok:
			if err := l.events.Arm(); err != nil {
				l.fail(err)
			}
			return
		case event.Kind == ibv.DeviceFailed:
			l.fail(errors.New(event.Name))
		case event.Kind == ibv.QPFailed && l.pairs[event.QPN] != nil:
			l.pairs[event.QPN].fail(errors.New(event.Name))
		}
	}
}

// fail loses every peer, present or future, because what they share has failed.
func (l *link) fail(err error) {
	if l.broken != nil {
		return
	}
	l.broken = fmt.Errorf("this rank's RDMA device failed: %w", l.device.explain(err))
	for _, p := range l.pairs {
		p.conn.Fail(l.broken)
	}
}
