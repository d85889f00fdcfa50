//go:build cgo

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

const (
	// maxInline is the longest frame that is copied into its request. Asking for
	// more would lengthen every entry of the send queue.
	maxInline = 220
	// flushTime is how long a stopped queue pair may take to give up its transfers.
	flushTime    = time.Second
	resolveTries = 5
)

// queuePair leads to one peer. It implements [mesh.Port].
type queuePair struct {
	link   *link
	qp     ibv.QP
	ours   offer
	theirs offer
	params connParams
	conn   *mesh.Conn // nil until attached

	slots  slots
	lent   frame // being filled; it has a slot
	frames int   // posted and not yet free

	transfers []*transfer // oldest first, with those fully posted in front
	posting   int         // index of the first with pieces left to post
	pieces    int         // posted and not yet ended
	stalled   bool        // in link.stalled

	watched      bool // by the link's prober
	quietPeriods uint // of the prober, since the last request or completion

	stopped time.Time
}

// newPair runs beside the link's calls, so it uses only the device.
func (l *link) newPair(mtl.Peer) (mesh.Port, error) {
	d := l.device
	qp, err := d.srq.NewQP(d.cq, sendDepth, maxInline)
	// No query tells how much a device can inline.
	for inline := maxInline; errors.Is(err, syscall.EINVAL) && inline > 0; {
		inline /= 2
		qp, err = d.srq.NewQP(d.cq, sendDepth, inline)
	}
	if err != nil {
		return nil, d.explain(err)
	}
	if err := qp.Init(d.number, d.pkeyIndex); err != nil {
		return nil, errors.Join(d.explain(err), qp.Close())
	}
	return &queuePair{link: l, qp: qp, ours: d.offer(qp.Number, rand.Uint32()&max24), slots: slots{all: &l.slotsTaken}}, nil
}

func (p *queuePair) Offer() []byte { return p.ours.marshal() }

func (p *queuePair) Join(offer []byte) (err error) {
	if p.theirs, err = parseOffer(offer); err != nil {
		return err
	}
	timeout := cmp.Or(p.link.ackTimeout, p.link.mesh.Timeout()/(retries+1))
	if p.params, err = p.link.device.negotiate(p.ours, p.theirs, timeout); err != nil {
		return err
	}
	if err = resolving(func() error { return p.qp.ReadyToReceive(p.params.path) }); err == nil {
		err = p.qp.ReadyToSend(p.params.sending)
	}
	if err != nil {
		return p.explain(explainNoRoute(err))
	}
	return nil
}

// resolving repeats a call that times out. On RoCE the kernel gives the peer's host only a second to
// say its Ethernet address, which is too short to ask again if the question or the answer is dropped.
func resolving(call func() error) (err error) {
	for range resolveTries {
		if err = call(); !errors.Is(err, syscall.ETIMEDOUT) {
			break
		}
	}
	return err
}

// explainNoRoute adds the cure to the errors by which the kernel says that it cannot resolve a path.
func explainNoRoute(err error) error {
	for _, errno := range []syscall.Errno{syscall.ENETUNREACH, syscall.EHOSTUNREACH, syscall.ETIMEDOUT, syscall.ENODEV, syscall.EINVAL} {
		if errors.Is(err, errno) {
			return fmt.Errorf("%w; if there is no route, choose with verbs:DEVICE, WEFT_VERBS_PORT and WEFT_VERBS_GID", err)
		}
	}
	return err
}

func (p *queuePair) Attach(c *mesh.Conn) error {
	if p.link.broken != nil {
		return p.link.broken
	}
	p.conn = c
	p.link.pairs[p.qp.Number] = p
	return nil
}

func (p *queuePair) Frame() []byte {
	if p.frames == peerFrames || !p.link.hasFrame() || !p.slots.claim() {
		return nil
	}
	p.lent = p.link.pool.take()
	return p.lent.data
}

func (p *queuePair) Send(data []byte) {
	work := [1]ibv.Work{{Addr: ibv.Address(data), Len: uint32(len(data)), LKey: p.lent.lkey}}
	var held slot
	if len(data) <= min(p.qp.MaxInline, maxInline) {
		work[0].Flags = ibv.Inline
		p.link.pool.put(p.lent) // nothing can take it before the post has copied it
	} else {
		held.frame = p.lent
		p.frames++
	}
	p.lent = frame{}
	p.assignSlot(&work[0], held)
	p.post(work[:])
}

// assignSlot gives a request the slot that was claimed for it.
func (p *queuePair) assignSlot(w *ibv.Work, held slot) {
	var signal bool
	if w.ID, signal = p.slots.post(held); signal {
		w.Flags |= ibv.Signaled
	}
}

func (p *queuePair) post(work []ibv.Work) {
	if err := p.qp.Post(work); err != nil {
		p.fail(err)
	}
	if p.quietPeriods = 0; !p.watched && p.ours.Ethernet {
		p.link.prober.watch(p)
	}
}

// complete ends a request of the send queue, and the unsignalled ones before it.
func (p *queuePair) complete(c *ibv.Completion) {
	if !c.OK() && p.conn.Err() == nil {
		p.fail(c.Err())
	}
	p.quietPeriods = 0
	for held, ok := p.slots.retire(c.ID); ok; held, ok = p.slots.retire(c.ID) {
		p.free(held)
		if held.transfer != nil && c.OK() {
			p.pieceEnded(held.transfer)
		}
	}
}

func (p *queuePair) free(held slot) {
	switch {
	case held.transfer != nil:
		p.pieces--
	case held.frame.data != nil:
		p.frames--
		p.link.pool.put(held.frame)
	}
}

func (p *queuePair) fail(err error) { p.conn.Fail(p.explain(err)) }

func (p *queuePair) explain(err error) error {
	if p.ours.Ethernet {
		return fmt.Errorf("%v, from %v to %v: %w", p.link.device.portInfo, address(p.ours.GID), address(p.theirs.GID), err)
	}
	return fmt.Errorf("%v, from LID %d to LID %d: %w", p.link.device.portInfo, p.ours.LID, p.theirs.LID, err)
}

// Detach stops the queue pair, and waits until the device has given up its transfers.
func (p *queuePair) Detach() bool {
	if p.stopped.IsZero() {
		if p.qp.Stop() != nil {
			return true
		}
		p.stopped = time.Now()
	}
	return p.pieces == 0 || time.Since(p.stopped) > flushTime
}

// Close keeps a queue pair that has stopped cleanly until the link closes. To
// destroy one discards its completions, and with them shared receive buffers.
// Any other is destroyed now, as the only way to be sure that it touches no memory.
func (p *queuePair) Close() {
	l := p.link
	if !p.stopped.IsZero() && p.pieces == 0 {
		l.stopped = append(l.stopped, p.qp)
	} else {
		_ = p.qp.Close() // if it stays, closing the device says so
	}
	delete(l.pairs, p.qp.Number)
	for held, ok := p.slots.retire(p.slots.posted); ok; held, ok = p.slots.retire(p.slots.posted) {
		p.free(held)
	}
	p.slots.abandon()
	if p.lent.data != nil {
		l.pool.put(p.lent)
	}
	for _, t := range p.transfers {
		t.lease.end()
	}
	p.transfers, p.posting = nil, 0
}
