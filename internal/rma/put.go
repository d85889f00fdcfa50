package rma

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/internal/sys/raw"
	"github.com/weft-hpc/weft/pml"
)

// Put starts to copy src, which is n elements, into a rank's part from index at.
func (w *Window) Put(src []byte, n, rank, at int) error {
	a := w.direct(rank, at, n)
	if a == nil {
		return failed("Put", w.accessSlowly(put, 0, src, n, rank, at))
	}
	move(a.data[at*w.width:][:len(src)], src)
	return nil
}

// Get is [Window.Put] in the other direction.
func (w *Window) Get(dst []byte, n, rank, at int) error {
	a := w.direct(rank, at, n)
	if a == nil {
		return failed("Get", w.accessSlowly(get, 0, dst, n, rank, at))
	}
	move(dst, a.data[at*w.width:][:len(dst)])
	return nil
}

// move copies between slices of one length. They may overlap, as both may lie in the window.
func move(dst, src []byte) {
	if len(src) < cpu.MinLoopCopy {
		copy(dst, src)
	} else {
		moveLong(dst, src)
	}
}

func moveLong(dst, src []byte) {
	switch {
	case raw.Overlap(dst, src):
		copy(dst, src)
	case cpu.OverflowsCache(len(src)):
		cpu.CopyBypassingCache(dst, src)
	default:
		cpu.CopyShared(dst, src)
	}
}

// accessSlowly is a put, get or accumulate that has not found its area without the lock.
func (w *Window) accessSlowly(k kind, op Atomic, here []byte, n, rank, at int) error {
	if w.profiled() {
		defer w.recordAccess(nil, rank, len(here)).End()
	}
	a, err := w.start(k, uint8(op), datatype.Slice(here), n, rank, at)
	switch {
	case a == nil:
	case k == put:
		move(a.data[at*w.width:][:len(here)], here)
	case k == get:
		move(here, a.data[at*w.width:][:len(here)])
	default:
		a.accumulate(w.holder, &w.kernels[op], at*w.width, here)
	}
	return err
}

// start checks an operation on n elements, and starts it. If the part is reached directly, it
// returns the area instead, and the caller does the work without the driver's lock.
func (w *Window) start(k kind, detail uint8, data datatype.Buffer, n, rank, at int) (*area, error) {
	if rank == pml.ProcNull {
		return nil, w.checkOpen()
	}
	t, err := w.enter(rank, at, n)
	if err != nil {
		return nil, err
	}
	defer w.driver.Leave()
	switch a := t.area(); {
	case t.err != nil:
		return nil, t.err
	case a != nil || data.Size() == 0:
		return a, nil
	}
	r := w.record(k)
	r.detail, r.offset, r.size = detail, at*w.width, data.Size()
	return nil, t.start(r, data, 0)
}

// start starts a put, get or accumulate whose data here is in a buffer, from a byte on.
func (t *target) start(r record, data datatype.Buffer, from int) error {
	if err := t.admit(context.Background()); err != nil {
		return err
	}
	if !t.startTransfer(r, data, from) {
		t.startByRecord(r, data, from)
	}
	return nil
}

func (t *target) startByRecord(r record, data datatype.Buffer, from int) {
	o := t.request(r)
	o.data, o.from = data, from
	if r.kind == get && r.size >= t.peer.maxPayload {
		t.peer.send() // Its data can move while the program does something else.
	} else {
		t.peer.sendFullPackets()
	}
}

// request queues the record of an operation, and gives that its serial number.
func (t *target) request(r record) *operation {
	if r.kind != flush {
		t.started++
	}
	if r.kind.hasReply() {
		t.asked = t.started
	}
	o := t.peer.queueRequest(r)
	o.target, o.serial = t, t.started
	return o
}
