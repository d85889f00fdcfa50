package profile

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/profile/format"
)

// Call is the record of a call in progress, and that call's context. Records are reused, so
// nothing may hold one after [Call.End], unless [Call.Keep] was called. Peers are world ranks.
type Call struct {
	context.Context
	recorder *Recorder
	node     list.Node[Call]
	event    format.Event
	sent     []block
	callState
}

type callState struct {
	counts, kept, fruitless bool
	wantsEvent              bool // There was room for events when the call began.
	bytes                   int64
	contribution            int64

	// The recorder's lock guards the rest.
	sharedAtStart time.Duration
	charged       time.Duration // This is the shared time that has been counted as waiting.
	isWaiting     bool
	hasWaited     bool
	waitsFor      int
	waitsSince    time.Duration
}

// block is data for one peer.
type block struct {
	peer  int
	bytes int64
}

// Send notes a message that the call has sent, or has begun to.
func (c *Call) Send(peer, tag int, contextID uint32, bytes int) {
	c.addMessage(peer, tag, contextID, bytes, false)
}

// Receive notes a message whose status the call returns.
func (c *Call) Receive(peer, tag int, contextID uint32, bytes int) {
	c.addMessage(peer, tag, contextID, bytes, true)
}

func (c *Call) addMessage(peer, tag int, contextID uint32, bytes int, received bool) {
	if c.bytes += int64(bytes); !received {
		c.sent = append(c.sent, block{peer, int64(bytes)})
	}
	if c.wantsEvent {
		c.event.Messages = append(c.event.Messages, format.Message{
			Peer: c.recorder.totals.known(peer), Tag: tag, Context: contextID, Received: received, Bytes: int64(bytes),
		})
	}
}

// Address notes a collective's block for one peer, or an operation on that peer's part of a window.
func (c *Call) Address(peer, bytes int) {
	c.bytes += int64(bytes)
	c.sent = append(c.sent, block{peer, int64(bytes)})
}

// Contribute notes the buffer of a collective whose data is for no one peer.
func (c *Call) Contribute(bytes int) {
	c.bytes += int64(bytes)
	c.contribution += int64(bytes)
}

// SetFruitless says that the call has only looked, and found nothing. All its time is then
// waiting. It gets no event, or a loop of such calls would soon leave room for no other. A nil Call ignores it.
func (c *Call) SetFruitless() {
	if c != nil {
		c.fruitless = true
	}
}

// Keep stops the record from being reused, so that other contexts may be derived from it.
func (c *Call) Keep() *Call {
	c.kept = true
	return c
}

// firstLook is how long a call may look for its message before it begins a wait. Over a socket
// that takes some tens of microseconds, which were waiting too.
const firstLook = 64 * time.Microsecond

// BeginWait notes that the call cannot go on until a peer is ready. [Call.EndWait] must follow.
func (c *Call) BeginWait(peer int) {
	r := c.recorder
	r.mu.Lock()
	now := r.now()
	if !c.hasWaited {
		now = max(now-firstLook, c.event.Start)
	}
	c.isWaiting, c.hasWaited, c.waitsFor, c.waitsSince = true, true, peer, now
	r.mu.Unlock()
}

// EndWait ends a wait, and names the peer that it turned out to be for. If ready is not zero, it
// is the cpu.Now from which that peer was ready, and data was moving.
func (c *Call) EndWait(peer int, ready time.Duration) {
	r := c.recorder
	r.mu.Lock()
	c.isWaiting = false
	c.addWait(peer, c.waitsSince, ready)
	r.mu.Unlock()
}

// AddWait is [Call.EndWait] for the wait of another goroutine, which began at a cpu.Now and has
// held this call up.
func (c *Call) AddWait(peer int, since, ready time.Duration) {
	r := c.recorder
	r.mu.Lock()
	c.addWait(peer, max(since-r.start, c.event.Start), ready)
	r.mu.Unlock()
}

func (c *Call) addWait(peer int, from, ready time.Duration) {
	r := c.recorder
	to := r.now()
	if ready != 0 {
		to = min(to, ready-r.start)
	}
	if to > from {
		c.event.Waiting = min(c.event.Waiting+to-from, r.latest-c.event.Start)
		c.charged += c.chargeWait(&r.totals, peer, to-from)
	}
}

// chargeWait adds the call's share of a wait to t, and returns it.
func (c *Call) chargeWait(t *totals, peer int, wait time.Duration) time.Duration {
	r := c.recorder
	share, shared, whole := wait, r.shared-c.sharedAtStart, r.latest-c.event.Start
	if shared < whole {
		share = time.Duration(float64(share) * float64(shared) / float64(whole))
	}
	share = min(share, shared-c.charged)
	t.addWait(c.event.Call, peer, share)
	return share
}

// maxSpareMessages is the longest list that a record keeps for its next use, unless the job has more ranks.
const maxSpareMessages = 4096

// End adds the call to the profile.
func (c *Call) End() {
	r := c.recorder
	r.mu.Lock()
	c.event.Time = r.now() - c.event.Start
	r.active.Remove(&c.node)
	r.calls--
	share := r.shared - c.sharedAtStart
	r.totals.addCall(c, share)
	if c.fruitless {
		r.totals.addWait(c.event.Call, format.OtherPeer, share)
	} else {
		r.addEvent(&c.event)
	}
	if !c.kept && max(cap(c.event.Messages), cap(c.sent)) <= max(maxSpareMessages, 2*r.totals.size) {
		c.Context, c.callState = nil, callState{}
		c.event.Waiting, c.event.Messages, c.sent = 0, c.event.Messages[:0], c.sent[:0]
		r.spare.Put(c)
	}
	r.mu.Unlock()
}
