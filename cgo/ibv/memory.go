package ibv

/*
#cgo noescape weft_ibv_reg_mr
#cgo nocallback weft_ibv_reg_mr
#include "shim.h"
*/
import "C"

import "unsafe"

// Domain is a protection domain.
type Domain struct{ p *C.struct_ibv_pd }

// NewDomain calls ibv_alloc_pd.
func (c Context) NewDomain() (d Domain, err error) {
	err = check("ibv_alloc_pd", C.weft_ibv_alloc_pd(c.p, &d.p))
	return d, err
}

// Close calls ibv_dealloc_pd.
func (d Domain) Close() error { return check("ibv_dealloc_pd", C.weft_ibv_dealloc_pd(d.p)) }

// Access says what may be done to a region besides sending from it.
type Access int

// The rights that a region can give.
const (
	LocalWrite  Access = C.WEFT_IBV_LOCAL_WRITE
	RemoteRead  Access = C.WEFT_IBV_REMOTE_READ
	RemoteWrite Access = C.WEFT_IBV_REMOTE_WRITE // It needs LocalWrite too.
)

// Region is registered memory.
type Region struct {
	LKey, RKey uint32
	p          *C.struct_ibv_mr
}

// Address returns where b starts, as requests and peers name it.
func Address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// Register calls ibv_reg_mr. The device keeps b's address, so Go memory must be
// pinned from before this call until after [Region.Close].
func (d Domain) Register(b []byte, access Access) (Region, error) {
	var p *C.struct_ibv_mr
	var lkey, rkey C.uint32_t
	rc := C.weft_ibv_reg_mr(d.p, C.uintptr_t(Address(b)), C.size_t(len(b)), C.int(access), &p, &lkey, &rkey)
	return Region{uint32(lkey), uint32(rkey), p}, check("ibv_reg_mr", rc)
}

// Close calls ibv_dereg_mr. When it returns, the device has let go of the memory.
func (r Region) Close() error { return check("ibv_dereg_mr", C.weft_ibv_dereg_mr(r.p)) }
