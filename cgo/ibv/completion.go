package ibv

/*
#cgo noescape weft_ibv_poll
#cgo nocallback weft_ibv_poll
#cgo nocallback weft_ibv_notify
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"structs"
	"syscall"
	"unsafe"
)

// Batch is the most requests or completions that one call moves.
const Batch = C.WEFT_IBV_BATCH

// Channel is a completion channel.
type Channel struct {
	// FD is readable when a completion queue has raised an event. The channel keeps it.
	FD int
	p  *C.struct_ibv_comp_channel
}

// NewChannel calls ibv_create_comp_channel.
func (c Context) NewChannel() (Channel, error) {
	var p *C.struct_ibv_comp_channel
	fd := C.weft_ibv_create_channel(c.p, &p)
	return Channel{int(fd), p}, check("ibv_create_comp_channel", fd)
}

// Close calls ibv_destroy_comp_channel.
func (c Channel) Close() error {
	return check("ibv_destroy_comp_channel", C.weft_ibv_destroy_channel(c.p))
}

// TakeEvent calls ibv_get_cq_event and ibv_ack_cq_events. Once FD is
// non-blocking, it reports false if there is no event.
func (c Channel) TakeEvent() (bool, error) {
	rc := C.weft_ibv_take_cq_event(c.p)
	if rc == -C.int(syscall.EAGAIN) {
		return false, nil
	}
	return rc == 0, check("ibv_get_cq_event", rc)
}

// CQ is a completion queue.
type CQ struct{ p *C.struct_ibv_cq }

// NewCQ calls ibv_create_cq, for a queue that raises its events on c.
func (c Channel) NewCQ(size int) (q CQ, err error) {
	err = check("ibv_create_cq", C.weft_ibv_create_cq(c.p, C.int(size), &q.p))
	return q, err
}

// Close calls ibv_destroy_cq.
func (q CQ) Close() error { return check("ibv_destroy_cq", C.weft_ibv_destroy_cq(q.p)) }

// Notify calls ibv_req_notify_cq: the next new completion raises one event.
func (q CQ) Notify() error { return check("ibv_req_notify_cq", C.weft_ibv_notify(q.p)) }

// Completion reports the end of a [Work].
type Completion struct {
	_      structs.HostLayout
	ID     uint64
	QPN    uint32
	Len    uint32 // bytes received, if it succeeded
	status uint32
	vendor uint32
}

var _ [C.sizeof_struct_weft_ibv_completion]byte = [unsafe.Sizeof(Completion{})]byte{}

// OK reports whether the request succeeded.
func (c *Completion) OK() bool { return c.status == 0 }

// Err describes a failure, by ibv_wc_status_str.
func (c *Completion) Err() error {
	return fmt.Errorf("%s (vendor code %#x)", C.GoString(C.weft_ibv_status(C.uint32_t(c.status))), c.vendor)
}

// Poll calls ibv_poll_cq, and returns the part of buf that it filled.
func (q CQ) Poll(buf *[Batch]Completion) ([]Completion, error) {
	n := C.weft_ibv_poll(q.p, (*C.struct_weft_ibv_completion)(unsafe.Pointer(buf)), Batch)
	return buf[:max(n, 0)], check("ibv_poll_cq", n)
}
