package rma

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/ring"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
)

const (
	// maxInFlight is the most operations toward one peer that wait for room in the link, or
	// for their reply. A put that the link has taken is no longer among them.
	maxInFlight = 4096
	// maxReplies is the most replies that a peer may leave waiting here. One that keeps the rules stays far below.
	maxReplies = 16 * maxInFlight
)

// operation is a record that has yet to leave, or to get its reply. As pieces of its data
// move, offset, size and from come to describe the rest.
type operation struct {
	record
	data     datatype.Buffer // It is lent by the program, or is the window's own.
	from     int             // This is the first byte of data that is meant.
	operands operands
	target   *target
	serial   uint64
}

// peer is the traffic with one rank of the world, for all windows.
type peer struct {
	service     *service
	rank        int
	lost        error
	channel     *pml.Channel
	accessor    mtl.Accessor // It is nil if there is no RDMA to the peer.
	minTransfer int
	maxPayload  int

	requests, replies ring.Queue[operation] // These wait to leave.
	requestBytes      int                   // This is what the requests take in packets.
	repliesNext       bool                  // The two queues take turns.
	backlog           list.Node[peer]       // This is its place in the service's list, while anything waits.
	awaited           ring.Queue[operation] // These have left, and await their replies.
	transfers         int

	stalled  list.List[waiter] // They wait for fewer operations to be in flight.
	progress uint64            // This grows whenever the peer takes or answers something.
}

func (p *peer) queueRequest(r record) *operation {
	o := p.requests.Push()
	o.record = r
	p.requestBytes += recordSize + r.payloadSize()
	return o
}

func (p *peer) queueReply(r record) *operation {
	o := p.replies.Push()
	o.record = r
	return o
}

// post sends a record that gets no reply in turn, behind the requests so far.
func (p *peer) post(r record) {
	if p.lost == nil {
		p.queueRequest(r)
		p.send()
	}
}

// reply sends a record behind the replies so far.
func (p *peer) reply(r record) {
	if p.lost == nil {
		p.queueReply(r)
		p.send()
	}
}

func (p *peer) inFlight() int { return p.requests.Len() + p.awaited.Len() + p.transfers }

func (p *peer) noteProgress() {
	if p.progress++; !p.stalled.Empty() && p.inFlight() <= maxInFlight/2 {
		p.service.wake(&p.stalled)
	}
}

// admit returns nil when another operation may start. The program cannot know how fast its target
// is, so at the limit this waits. It gives up if the target takes nothing, as a put has no context.
func (t *target) admit(ctx context.Context) error {
	for t.err == nil && t.peer.inFlight() >= maxInFlight {
		if err := t.awaitRoom(ctx); err != nil {
			return err
		}
	}
	return t.err
}

func (t *target) awaitRoom(ctx context.Context) error {
	p, timeout := t.peer, t.peer.service.port.PeerTimeout()
	if call, ok := ctx.(*profile.Call); ok {
		call.Keep()
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	w := t.newWaiter(limited, forRoom, &p.stalled)
	defer w.release()
	before := p.progress
	switch err := w.until(func() bool { return t.window.closed || p.inFlight() <= maxInFlight/2 }); {
	case t.window.closed:
		return t.window.whyClosed()
	case ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded):
		return err
	case p.progress == before:
		return fmt.Errorf("%w: %d operations toward rank %d are in flight, and it has taken none for %v; Flush waits for as long as it takes",
			errs.ErrNoBuffer, maxInFlight, t.rank, timeout)
	}
	return nil
}

// fail forgets all traffic with a peer that is lost.
func (p *peer) fail(err error) {
	p.lost, p.requestBytes = err, 0
	p.requests, p.replies, p.awaited = ring.Queue[operation]{}, ring.Queue[operation]{}, ring.Queue[operation]{}
	p.leaveBacklog()
}
