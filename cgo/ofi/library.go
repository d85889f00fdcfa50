package ofi

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"syscall"
	"unsafe"
)

// ErrKeyInUse is FI_ENOKEY. The codes below 256 are those of [syscall.Errno].
const ErrKeyInUse = syscall.Errno(266)

// Error is a failed call. It wraps its code, so errors.Is works with an errno.
type Error struct {
	Call string
	Code syscall.Errno
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %s", e.Call, C.GoString(C.weft_ofi_strerror(C.int(e.Code))))
}

func (e *Error) Unwrap() error { return e.Code }

func failure(call string, rc C.int) error {
	if rc >= 0 {
		return nil
	}
	return &Error{call, syscall.Errno(-rc)}
}

var library struct {
	sync.Mutex
	loaded bool
}

// preservingSignals runs calls that may install signal handlers, and undoes that.
func preservingSignals(calls func() error) error {
	library.Lock()
	defer library.Unlock()
	C.weft_ofi_save_signals()
	defer C.weft_ofi_restore_signals()
	return calls()
}

// Load loads libfabric, unless it has done so. It must succeed before any other call.
//
// libfabric reads its settings from the environment, once. env is put there first,
// for C code alone: Go's copy, which child processes get, does not change.
func Load(env map[string]string) error {
	return preservingSignals(func() error {
		if library.loaded {
			return nil
		}
		for name, value := range env {
			cname, cvalue := C.CString(name), C.CString(value)
			C.setenv(cname, cvalue, 1)
			C.free(unsafe.Pointer(cname))
			C.free(unsafe.Pointer(cvalue))
		}
		var why *C.char
		switch C.weft_ofi_load(&why) {
		case C.WEFT_OFI_NO_HEADERS:
			return errors.New("this program was built without libfabric's headers: " +
				"install libfabric-dev (or libfabric-devel), run `go clean -cache`, and build it again")
		case C.WEFT_OFI_NO_LIBRARY:
			defer C.free(unsafe.Pointer(why))
			return fmt.Errorf("cannot load libfabric: %s; install libfabric1 (or libfabric), or set LD_LIBRARY_PATH", C.GoString(why))
		}
		C.weft_ofi_close_on_exec()
		library.loaded = true
		return nil
	})
}

// Version calls fi_version.
func Version() (major, minor int) {
	v := int(C.weft_ofi_version())
	return v >> 16, v & 0xffff
}

// Needs is a set of the mr_mode bits that a provider requires of its caller. The mode
// bits FI_CONTEXT, FI_CONTEXT2 and FI_RX_CQ_DATA are always honoured.
type Needs uint

// See fi_mr(3).
const (
	LocalRegions    Needs = C.WEFT_MR_LOCAL     // every buffer lent to an operation has a region
	VirtualAddress  Needs = C.WEFT_MR_VIRT_ADDR // peers name memory by address, not by offset
	ProviderKeys    Needs = C.WEFT_MR_PROV_KEY  // the provider picks the keys
	EnabledRegions  Needs = C.WEFT_MR_ENDPOINT  // a region needs [Region.Enable]
	AllocatedMemory Needs = C.WEFT_MR_ALLOCATED // only mapped memory is registered
)

// Query asks for endpoints that send and receive messages.
type Query struct {
	Provider string     // as in [Info], or empty for all
	Source   netip.Addr // where to listen, or zero
	RMA      bool       // they also read and write remote memory
	Tagged   bool       // they also match tagged messages, by tag and source
}

// Info describes an endpoint that can be opened.
type Info struct {
	Provider   string // with its layers, as in "tcp;ofi_rxm"
	Domain     string
	Source     netip.Addr // zero if its addresses are not IP addresses
	Needs      Needs      // bits added before Open are imposed on the provider
	MaxMessage uint64
	TagFormat  uint64
	Inject     int // the longest message for [Endpoint.Inject]
	Receives   int // the depth of the receive queue
	KeyBytes   int

	api int // the version that the provider was asked for, as FI_VERSION gives it
	c   *C.struct_fi_info

	cxiDescriptors bool
}

// UseCXIDescriptors has [Open] call enable_hybrid_mr_desc of fi_cxi(7), without which that
// provider ignores the caller's regions. It adds [LocalRegions] to Needs.
func (i *Info) UseCXIDescriptors() { i.cxiDescriptors, i.Needs = true, i.Needs|LocalRegions }

// Discover calls fi_getinfo. The results, of which there may be none, can be opened
// until free is called.
func Discover(q Query) (infos []Info, free func(), err error) {
	source := ""
	if q.Source.IsValid() {
		source = q.Source.String()
	}
	cprovider, csource := C.CString(q.Provider), C.CString(source)
	defer C.free(unsafe.Pointer(cprovider))
	defer C.free(unsafe.Pointer(csource))

	var list *C.struct_fi_info
	err = preservingSignals(func() error {
		rc := C.weft_ofi_getinfo(cprovider, csource, C.bool(q.RMA), C.bool(q.Tagged), &list)
		if rc < 0 && syscall.Errno(-rc) != syscall.ENODATA {
			return failure("fi_getinfo", rc)
		}
		C.weft_ofi_close_on_exec() // the first call loads the providers that are built apart
		return nil
	})
	free = func() { C.weft_ofi_freeinfo(list) }
	if err != nil {
		free()
		return nil, nil, err
	}
	var d C.struct_weft_info
	for c := list; c != nil; c = d.next {
		C.weft_ofi_describe(c, &d)
		source, _ := netip.ParseAddr(C.GoString(&d.source[0]))
		infos = append(infos, Info{
			Provider: C.GoString(d.provider), Domain: C.GoString(d.domain), Source: source, Needs: Needs(d.needs),
			MaxMessage: uint64(d.max_message), TagFormat: uint64(d.tag_format), Inject: int(d.inject),
			Receives: int(d.rx_size), KeyBytes: int(d.key_size), api: int(d.api), c: c,
		})
	}
	return infos, free, nil
}
