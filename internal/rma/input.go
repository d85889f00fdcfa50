package rma

import (
	"errors"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/cpu"
)

var (
	errNoWindow  = errors.New("it is no rank of such a window")
	errOutside   = errors.New("that is outside this rank's part")
	errNoAtomic  = errors.New("the window's elements allow no such operation")
	errLockOrder = errors.New("that does not fit the state of the lock")
	errUnasked   = errors.New("this rank has asked for no such reply")
	errNoRank    = errors.New("the window has no such rank")
	errFlood     = errors.New("it takes no replies")
)

// Packet implements [pml.OneSided].
func (s *service) Packet(from int, packet []byte) error {
	p := s.peer(from)
	for len(packet) > 0 {
		var r record
		payload, rest, err := r.decode(packet)
		if err == nil {
			err = p.take(&r, payload)
		}
		if err != nil {
			return r.refused(err)
		}
		packet = rest
	}
	if p.replies.Len() > 0 {
		p.send()
	}
	s.driver.NotePiece() // Operations seldom come alone, and to wake up for each would cost more than to wait.
	return nil
}

func (p *peer) take(r *record, payload []byte) error {
	if r.kind.isReply() {
		return p.takeReply(r, payload)
	}
	w := p.service.window(r.window)
	if w == nil {
		if r.kind.isHint() {
			return nil
		}
		return errNoWindow
	}
	switch origin, member := w.comm.RankOf(p.rank); {
	case !member:
		return errNoWindow
	case p.replies.Len() >= maxReplies:
		return errFlood
	case !r.kind.isRequest():
		return w.takeHintOrAnswer(origin, r)
	case w.freed:
		w.refuse(origin, r)
		return nil
	case r.kind >= lock:
		return w.serveLock(origin, r)
	default:
		return w.serve(p, origin, r, payload)
	}
}

// serve applies an operation to this rank's part.
func (w *Window) serve(p *peer, origin int, r *record, payload []byte) error {
	a := w.own()
	if !a.holds(r.offset, r.size) {
		return errOutside
	}
	switch r.kind {
	case put:
		cpu.CopyShared(a.data[r.offset:], payload)
	case get:
		o := p.queueReply(record{kind: data, window: r.window, size: r.size})
		o.data, o.from = datatype.Slice(a.data), r.offset
	case accumulate, fetch:
		return w.serveAtomic(p, a, r, payload)
	case flush:
		fence()
		p.queueReply(w.record(done))
	case notify:
		a.entries[origin].notices.Add(1)
		w.wake(w.rank, origin)
	}
	return nil
}

func (w *Window) serveAtomic(p *peer, a *area, r *record, payload []byte) error {
	op := Atomic(r.detail)
	k := w.kernels.find(op)
	switch {
	case k == nil:
		return errNoAtomic
	case (r.offset|r.size)&(w.width-1) != 0 || r.kind == fetch && !a.holds(r.offset, w.width):
		return errOutside
	case r.kind == accumulate:
		a.accumulate(w.holder, k, r.offset, payload)
	default:
		s := a.stripe(r.offset)
		s.lock(w.holder)
		old, _ := w.apply(s, a.data[r.offset:][:w.width], op, decodeOperands(payload))
		s.unlock()
		p.queueReply(w.record(value)).operands.value = old
	}
	return nil
}

func (w *Window) serveLock(origin int, r *record) error {
	m := mode(r.detail)
	if m != reading && m != writing || w.parts[origin].area.Load() != nil {
		return errLockOrder
	}
	q, fits := w.editLock(w.own()), true
	switch e := &q.entries[origin]; r.kind {
	case lock:
		if fits = e.wants == noMode && e.answer.Load() == 0; fits {
			q.request(origin, m)
		}
	case withdraw:
		q.withdraw(origin)
	case unlock:
		fits = q.release(origin, m)
	}
	waits := q.entries[origin].wants != noMode
	w.commitLock(&q, w.rank)
	if !fits {
		return errLockOrder
	}
	if waits && r.kind == lock {
		w.watchLock(origin)
		w.service.contended[w] = true
		w.driver.RequestReview()
	}
	return nil
}

// takeHintOrAnswer takes a hint, or the answer to a request for a lock.
func (w *Window) takeHintOrAnswer(sender int, r *record) error {
	if !w.hasRank(r.offset) {
		return errNoRank
	}
	switch t := w.parts[sender].target; {
	case r.kind == lockAnswer:
		if t == nil || !t.onLockAnswer(answer(r.detail), r.offset) {
			return errUnasked
		}
	case r.kind == keyTaken || r.kind == keyReturned:
		w.target(sender).onKeyUse(r.kind == keyTaken)
	case w.freed && (r.kind == awaitNotices || r.kind == watch):
		w.tellClosed(sender)
	case w.freed && r.kind != closed:
	case r.kind == lockHolder && t != nil:
		t.holder = refTo(r.offset)
	case r.kind == watch:
		w.watchLock(sender)
	case r.kind == relay:
		q := w.editLock(w.own())
		q.repeatAnswer(r.offset)
		w.commitLock(&q, w.rank)
	case r.kind == wake:
		w.wake(w.rank, r.offset)
	case r.kind == closed:
		t = w.target(sender)
		t.fail(closedThere(sender))
		t.returnKeyIfDone()
	}
	return nil
}

// takeReply gives a reply to the oldest request that awaits one.
func (p *peer) takeReply(r *record, payload []byte) error {
	if p.awaited.Len() == 0 {
		return errUnasked
	}
	var result Word
	o := p.awaited.At(0)
	switch {
	case r.kind == data && o.kind == get && r.size <= o.size:
		o.store(payload)
		p.progress++
		if o.advance(r.size); o.size > 0 {
			return nil
		}
	case r.kind == value && o.kind == fetch:
		result = decodeOperands(payload).value
	case r.kind != done || o.kind != flush && o.target.err == nil:
		return errUnasked
	}
	o.target.onReply(o.serial, result)
	p.awaited.Pop()
	p.noteProgress()
	return nil
}

// store puts the next piece of a get in its place.
func (o *operation) store(piece []byte) {
	if b, contiguous := o.data.Bytes(); contiguous {
		cpu.CopyShared(b[o.from:], piece)
	} else {
		o.data.UnpackAt(piece, o.from)
	}
}
