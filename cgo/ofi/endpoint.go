package ofi

/*
#cgo noescape weft_ofi_poll
#cgo nocallback weft_ofi_poll
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"slices"
	"syscall"
	"unsafe"
)

// Endpoint is an endpoint with a fabric, domain, address vector and completion queue
// of its own.
type Endpoint struct {
	c       *C.struct_weft_ep
	needs   Needs
	regions map[*Region]struct{}
	ops     []Op
	reposts []C.uintptr_t
	done    [C.WEFT_OFI_BATCH]Completion
}

// Addr is a peer's index in the address vector.
type Addr uint64

// AnyAddr is FI_ADDR_UNSPEC.
const AnyAddr = ^Addr(0)

// Op is the context of one operation at a time. It lives in C memory until Close.
type Op struct{ c *C.struct_weft_op }

// Completion is the end of an operation.
type Completion struct {
	Token uint64        // of its Op; zero for an inject that failed
	Len   int           // of a message received
	Code  syscall.Errno // zero on success
}

func chars(p []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(p))) }

func calloc[T any]() *T {
	p := (*T)(C.malloc(C.size_t(unsafe.Sizeof(*new(T))))) // cgo's malloc never returns nil
	clear(unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)))
	return p
}

// Open calls fi_fabric, fi_domain, fi_av_open, fi_cq_open, fi_endpoint and fi_enable.
func Open(info Info) (*Endpoint, error) {
	e := &Endpoint{c: calloc[C.struct_weft_ep](), needs: info.Needs, regions: make(map[*Region]struct{})}
	err := preservingSignals(func() error {
		return e.failure(C.weft_ofi_open(e.c, info.c, C.uint(info.Needs), C.bool(info.cxiDescriptors)))
	})
	if err != nil {
		_ = e.Close() // the first failure is the one to report
		return nil, err
	}
	return e, nil
}

func (e *Endpoint) failure(rc C.int) error { return failure(C.GoString(e.c.failed_call), rc) }

// Close calls fi_close on everything, open regions included. Operations under way
// end with no completion. Only if it succeeds is their memory the caller's again. It may
// be called more than once.
func (e *Endpoint) Close() error {
	if e.c == nil {
		return nil
	}
	// Versions differ on whether a region that is bound to an endpoint goes before or
	// after it, and refuse the wrong order. Other regions may be in use until it closes.
	if e.needs&EnabledRegions != 0 {
		e.closeRegions()
	}
	err := preservingSignals(func() error {
		C.weft_ofi_close_ep(e.c)
		e.closeRegions()
		return e.failure(C.weft_ofi_close_rest(e.c))
	})
	if err != nil {
		return err
	}
	for _, op := range e.ops {
		C.free(unsafe.Pointer(op.c))
	}
	C.free(unsafe.Pointer(e.c))
	e.c, e.ops = nil, nil
	return nil
}

func (e *Endpoint) closeRegions() {
	for r := range e.regions {
		_ = r.Close() // one that stays open makes its domain fail to close
	}
}

// Name calls fi_getname.
func (e *Endpoint) Name() ([]byte, error) {
	name := make([]byte, C.WEFT_OFI_NAME_MAX)
	rc := C.weft_ofi_getname(e.c, chars(name))
	return name[:max(rc, 0)], failure("fi_getname", rc)
}

// Insert calls fi_av_insert. The provider takes no length, so it is given a padded
// copy, and a name that is too short cannot make it read other memory.
func (e *Endpoint) Insert(name []byte) (Addr, error) {
	if len(name) > C.WEFT_OFI_NAME_MAX {
		return 0, fmt.Errorf("fi_av_insert: a name of %d bytes is too long", len(name))
	}
	padded := make([]byte, C.WEFT_OFI_NAME_MAX+1)
	copy(padded, name)
	var addr C.uint64_t
	rc := C.weft_ofi_insert(e.c, chars(padded), &addr)
	return Addr(addr), failure("fi_av_insert", rc)
}

// NewOp returns a context whose completions carry token, which is not zero.
func (e *Endpoint) NewOp(token uint64) Op {
	op := Op{calloc[C.struct_weft_op]()}
	op.c.token = C.uint64_t(token)
	e.ops = append(e.ops, op)
	return op
}

// Repost has the next Poll repeat op's last [Endpoint.Recv]. That saves a cgo call, and
// takes the work out of the time between a message and its answer.
func (e *Endpoint) Repost(op Op) {
	e.reposts = append(e.reposts, C.uintptr_t(uintptr(unsafe.Pointer(op.c))))
}

// Poll calls fi_recv for each Repost, then fi_cq_read or fi_cq_readerr. The result is
// valid until the next Poll.
func (e *Endpoint) Poll() ([]Completion, error) {
	polled := C.weft_ofi_poll(e.c, unsafe.SliceData(e.reposts), C.int(len(e.reposts)))
	e.reposts = slices.Delete(e.reposts, 0, int(polled.reposted))
	if polled.completed < 0 {
		return nil, e.failure(polled.completed)
	}
	done := e.done[:polled.completed]
	for i := range done {
		c := &e.c.done[i]
		done[i] = Completion{uint64(c.token), int(c.len), syscall.Errno(c.err)}
	}
	return done, nil
}

// WaitFD returns the descriptor from FI_GETWAIT, if the provider has one.
func (e *Endpoint) WaitFD() (int, bool) { return int(e.c.wait_fd), e.c.wait_fd >= 0 }

// TryWait calls fi_trywait, and reports whether it is safe to sleep on WaitFD.
func (e *Endpoint) TryWait() (bool, error) {
	if len(e.reposts) > 0 {
		return false, nil
	}
	return accepted("fi_trywait", C.weft_ofi_trywait(e.c))
}
