package ofi

// #include "shim.h"
import "C"

import (
	"errors"
	"unsafe"
)

// Access says what a region is for.
type Access uint

// These combine.
const (
	Messages       Access = C.WEFT_MESSAGES         // FI_SEND and FI_RECV
	ReadInto       Access = C.WEFT_READ_INTO        // FI_READ
	ReadByPeers    Access = C.WEFT_READ_BY_PEERS    // FI_REMOTE_READ
	WriteFrom      Access = C.WEFT_WRITE_FROM       // FI_WRITE
	WrittenByPeers Access = C.WEFT_WRITTEN_BY_PEERS // FI_REMOTE_WRITE
)

// Region is registered memory.
type Region struct {
	owner  *Endpoint
	c      C.struct_weft_mr
	memory []byte
	access Access
}

var errUnregistered = errors.New("the provider needs a region that covers the buffer and allows the operation")

// Register calls fi_mr_reg. b is not empty, and stays pinned until the region is
// closed. key is ignored under [ProviderKeys].
func (e *Endpoint) Register(b []byte, access Access, key uint64) (*Region, error) {
	c := C.weft_ofi_mr_reg(e.c, chars(b), C.size_t(len(b)), C.uint(access), C.uint64_t(key))
	if c.rc < 0 {
		return nil, failure("fi_mr_reg", c.rc)
	}
	r := &Region{e, c, b, access}
	e.regions[r] = struct{}{}
	return r, nil
}

// Enable calls fi_mr_bind with the endpoint, then fi_mr_enable.
func (r *Region) Enable() error {
	c := C.weft_ofi_mr_enable(r.owner.c, r.c.mr)
	if c.rc == 0 {
		r.c = c
	}
	return failure("fi_mr_bind and fi_mr_enable", c.rc)
}

// Close calls fi_close. After an error the region is still open.
func (r *Region) Close() error {
	if _, open := r.owner.regions[r]; !open {
		return nil
	}
	err := failure("fi_close of a region", C.weft_ofi_mr_close(r.c.mr))
	if err == nil {
		delete(r.owner.regions, r)
	}
	return err
}

// Key is fi_mr_key.
func (r *Region) Key() uint64 { return uint64(r.c.key) }

func start(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Covers reports whether b lies within the region.
func (r *Region) Covers(b []byte) bool {
	return len(b) <= len(r.memory) && start(b)-start(r.memory) <= uintptr(len(r.memory)-len(b))
}

// Address returns the number by which a peer names the start of b, which r covers.
func (r *Region) Address(b []byte) uint64 {
	if r.owner.needs&VirtualAddress != 0 {
		return uint64(start(b))
	}
	return uint64(start(b) - start(r.memory))
}

// descriptor returns fi_mr_desc where the provider wants it. A device given a wrong
// one fails much later and says little, so it is checked here.
func (e *Endpoint) descriptor(b []byte, r *Region, access Access) (C.uintptr_t, error) {
	switch {
	case e.needs&LocalRegions == 0:
		return 0, nil
	case r == nil || !r.Covers(b) || r.access&access == 0:
		return 0, errUnregistered
	}
	return r.c.desc, nil
}
