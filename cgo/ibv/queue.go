package ibv

/*
#cgo noescape weft_ibv_post_receives
#cgo nocallback weft_ibv_post_receives
#cgo noescape weft_ibv_post_sends
#cgo nocallback weft_ibv_post_sends
#include "shim.h"
*/
import "C"

import (
	"structs"
	"unsafe"
)

// Flags change a request in a send queue, which without them is an unsignalled send.
type Flags uint32

// The flags of a [Work].
const (
	Signaled Flags = C.WEFT_IBV_SIGNALED // report success too
	Inline   Flags = C.WEFT_IBV_INLINE   // copy the data before the post returns
	Read     Flags = C.WEFT_IBV_READ     // an RDMA read from Remote into Addr
	Write    Flags = C.WEFT_IBV_WRITE    // an RDMA write from Addr to Remote
)

// Work is a request with one span of local memory, or a send with none.
type Work struct {
	_            structs.HostLayout
	ID           uint64
	Addr, Remote uint64
	Len          uint32
	LKey, RKey   uint32
	Flags        Flags
}

var _ [C.sizeof_struct_weft_ibv_work]byte = [unsafe.Sizeof(Work{})]byte{}

// batch returns work as C takes it. C copies it to arrays on its stack, so a
// length outside 1 to Batch must not get that far.
func batch(work []Work) (*C.struct_weft_ibv_work, C.int) {
	if len(work) > Batch {
		panic("ibv: more than Batch requests in one post")
	}
	return (*C.struct_weft_ibv_work)(unsafe.Pointer(&work[0])), C.int(len(work))
}

// SRQ is a shared receive queue.
type SRQ struct{ p *C.struct_ibv_srq }

// NewSRQ calls ibv_create_srq.
func (d Domain) NewSRQ(depth int) (s SRQ, err error) {
	err = check("ibv_create_srq", C.weft_ibv_create_srq(d.p, C.int(depth), &s.p))
	return s, err
}

// Close calls ibv_destroy_srq.
func (s SRQ) Close() error { return check("ibv_destroy_srq", C.weft_ibv_destroy_srq(s.p)) }

// Post calls ibv_post_srq_recv with 1 to [Batch] requests.
func (s SRQ) Post(work []Work) error {
	first, n := batch(work)
	return check("ibv_post_srq_recv", C.weft_ibv_post_receives(s.p, first, n))
}

// QP is the queue pair of a reliable connection.
type QP struct {
	Number    uint32
	MaxInline int
	p         *C.struct_ibv_qp
}

// NewQP calls ibv_create_qp, for a pair that receives through s and reports to cq.
func (s SRQ) NewQP(cq CQ, depth, inline int) (QP, error) {
	var p *C.struct_ibv_qp
	var number C.uint32_t
	granted := C.int(inline)
	rc := C.weft_ibv_create_qp(s.p, cq.p, C.int(depth), &granted, &p, &number)
	return QP{uint32(number), int(granted), p}, check("ibv_create_qp", rc)
}

// Close calls ibv_destroy_qp.
func (q QP) Close() error { return check("ibv_destroy_qp", C.weft_ibv_destroy_qp(q.p)) }

// Init calls ibv_modify_qp to bind q to a port and to one of its partition keys, and lets
// its peer read and write the regions that allow it.
func (q QP) Init(port, pkeyIndex int) error {
	return check("ibv_modify_qp to INIT", C.weft_ibv_to_init(q.p, C.int(port), C.int(pkeyIndex)))
}

// Path leads to the other queue pair of a connection.
type Path struct {
	Port     int
	LID      uint16
	Global   bool // with a routing header, made of the next three
	GID      [16]byte
	GIDIndex int // of the local GID
	HopLimit int
	MTU      int // bytes
	QPN, PSN uint32
	ReadsIn  int
	RNRTimer int // min_rnr_timer's code

	ServiceLevel int
	TrafficClass int // It is sent only in a routing header.
}

// ReadyToReceive calls ibv_modify_qp to move q to RTR.
func (q QP) ReadyToReceive(p Path) error {
	path := C.struct_weft_ibv_path{
		gid:       *(*[16]C.uint8_t)(unsafe.Pointer(&p.GID)),
		qpn:       C.uint32_t(p.QPN),
		psn:       C.uint32_t(p.PSN),
		port:      C.int(p.Port),
		lid:       C.int(p.LID),
		gid_index: C.int(p.GIDIndex),
		hop_limit: C.int(p.HopLimit),
		mtu:       C.int(p.MTU),
		reads_in:  C.int(p.ReadsIn),
		rnr_timer: C.int(p.RNRTimer),

		service_level: C.int(p.ServiceLevel),
		traffic_class: C.int(p.TrafficClass),
	}
	if p.Global {
		path.global = 1
	}
	return check("ibv_modify_qp to RTR", C.weft_ibv_to_rtr(q.p, &path))
}

// Sending is how a queue pair sends.
type Sending struct {
	PSN                 uint32
	Timeout             int // a try lasts 4.096 µs << Timeout
	Retries, RNRRetries int
	ReadsOut            int
}

// ReadyToSend calls ibv_modify_qp to move q to RTS.
func (q QP) ReadyToSend(s Sending) error {
	return check("ibv_modify_qp to RTS", C.weft_ibv_to_rts(q.p,
		C.uint32_t(s.PSN), C.int(s.Timeout), C.int(s.Retries), C.int(s.RNRRetries), C.int(s.ReadsOut)))
}

// Stop calls ibv_modify_qp to move q to the error state, where it moves no more
// data and its pending requests complete with an error.
func (q QP) Stop() error { return check("ibv_modify_qp to ERR", C.weft_ibv_to_error(q.p)) }

// Post calls ibv_post_send with 1 to [Batch] requests. After an error, some of
// them may have been posted.
func (q QP) Post(work []Work) error {
	first, n := batch(work)
	return check("ibv_post_send", C.weft_ibv_post_sends(q.p, first, n))
}
