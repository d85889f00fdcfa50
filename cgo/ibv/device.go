package ibv

/*
#cgo LDFLAGS: -ldl
#cgo noescape weft_ibv_next_event
#cgo nocallback weft_ibv_next_event
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

var load = sync.OnceValue(func() error {
	switch why := C.weft_ibv_load(); {
	case why == nil:
		return nil
	case *why == 0:
		return errors.New("this program was built without <infiniband/verbs.h>: " +
			"install libibverbs-dev (or rdma-core-devel), run `go clean -cache`, and build it again")
	default:
		return fmt.Errorf("%s: install libibverbs1 and ibverbs-providers (rdma-core 32 or later)", C.GoString(why))
	}
})

// check turns a negated errno into an error that names the call and wraps the errno.
func check(call string, rc C.int) error {
	if rc >= 0 {
		return nil
	}
	return os.NewSyscallError(call, syscall.Errno(-rc))
}

// Device is an entry of the list that [Devices] returns.
type Device struct {
	Name string
	// InfiniBand reports whether it speaks InfiniBand's transport, as RoCE
	// does too, and not iWARP or a vendor's own.
	InfiniBand bool
	p          *C.struct_ibv_device
}

// Devices loads the library and calls ibv_get_device_list. After free, which
// calls ibv_free_device_list, no device of the list can be opened.
func Devices() (devices []Device, free func(), err error) {
	if err := load(); err != nil {
		return nil, nil, err
	}
	var list **C.struct_ibv_device
	n := C.weft_ibv_list(&list)
	if n < 0 {
		return nil, nil, check("ibv_get_device_list", n)
	}
	for _, p := range unsafe.Slice(list, n) {
		devices = append(devices, Device{C.GoString(C.weft_ibv_name(p)), C.weft_ibv_is_infiniband(p) != 0, p})
	}
	return devices, func() { C.weft_ibv_free_list(list) }, nil
}

// Context is an open device.
type Context struct{ p *C.struct_ibv_context }

// Open calls ibv_open_device.
func (d Device) Open() (c Context, err error) {
	err = check("ibv_open_device", C.weft_ibv_open(d.p, &c.p))
	return c, err
}

// Close calls ibv_close_device.
func (c Context) Close() error { return check("ibv_close_device", C.weft_ibv_close(c.p)) }

// Limits are the most that a device offers.
type Limits struct {
	Ports       int // numbered from 1
	QueueDepth  int // requests in a send queue
	SharedDepth int // requests in a shared receive queue; zero if it has none
	Completions int // entries in a completion queue
	ReadsOut    int // RDMA reads that a queue pair can have started
	ReadsIn     int // RDMA reads that a queue pair can be serving
}

// Limits calls ibv_query_device.
func (c Context) Limits() (Limits, error) {
	var l C.struct_weft_ibv_limits
	ports := C.weft_ibv_query_device(c.p, &l)
	return Limits{
		Ports:       int(ports),
		QueueDepth:  int(l.queue_depth),
		SharedDepth: int(l.shared_depth),
		Completions: int(l.completions),
		ReadsOut:    int(l.reads_out),
		ReadsIn:     int(l.reads_in),
	}, check("ibv_query_device", ports)
}

// Port is the state of one port.
type Port struct {
	State        string // as ibv_port_state_str gives it
	Active       bool
	Ethernet     bool // the link layer; otherwise InfiniBand
	NeedsGRH     bool // IBV_QPF_GRH_REQUIRED
	LID          uint16
	MTU          int // bytes
	MaxMessage   uint32
	GIDs, PKeys  int // lengths of the tables of GIDs and of partition keys
	Width, Speed int // active_width and active_speed, in their own codes
}

// Port calls ibv_query_port.
func (c Context) Port(number int) (Port, error) {
	var p C.struct_weft_ibv_port
	err := check("ibv_query_port", C.weft_ibv_query_port(c.p, C.int(number), &p))
	return Port{
		State:      C.GoString(p.state),
		Active:     p.active != 0,
		Ethernet:   p.ethernet != 0,
		NeedsGRH:   p.needs_grh != 0,
		LID:        uint16(p.lid),
		MTU:        int(p.mtu),
		MaxMessage: uint32(p.max_message),
		GIDs:       int(p.gids),
		PKeys:      int(p.pkeys),
		Width:      int(p.width),
		Speed:      int(p.speed),
	}, err
}

// GIDType is enum ibv_gid_type.
type GIDType int

// The protocols that a GID can belong to.
const (
	InfiniBand GIDType = iota
	RoCEv1
	RoCEv2
)

// GID is an entry of a port's GID table.
type GID struct {
	Index     int
	Raw       [16]byte
	Type      GIDType
	Interface int // index of the network interface behind it, or zero
}

// GID calls ibv_query_gid_ex. A hole in the table gives ENODATA.
func (c Context) GID(port, index int) (GID, error) {
	var g C.struct_weft_ibv_gid
	err := check("ibv_query_gid_ex", C.weft_ibv_query_gid(c.p, C.int(port), C.int(index), &g))
	return GID{index, *(*[16]byte)(unsafe.Pointer(&g.raw)), GIDType(g.kind), int(g.ifindex)}, err
}

// PKey calls ibv_query_pkey, and returns the key in the host's byte order.
func (c Context) PKey(port, index int) (uint16, error) {
	key := C.weft_ibv_query_pkey(c.p, C.int(port), C.int(index))
	return uint16(key), check("ibv_query_pkey", key)
}

// EventKind says what an asynchronous event has put out of order.
type EventKind int

// The kinds of event.
const (
	Informational EventKind = C.WEFT_IBV_INFORMATIONAL // nothing
	QPFailed      EventKind = C.WEFT_IBV_QP_FAILED     // one queue pair
	DeviceFailed  EventKind = C.WEFT_IBV_DEVICE_FAILED // the device, or a queue that pairs share
)

// Event is an asynchronous event.
type Event struct {
	Kind EventKind
	Name string // as ibv_event_type_str gives it
	QPN  uint32 // with QPFailed
}

// EventFD returns the descriptor that is readable when there is an [Event].
// The context keeps it.
func (c Context) EventFD() int { return int(C.weft_ibv_async_fd(c.p)) }

// NextEvent calls ibv_get_async_event and ibv_ack_async_event. Once EventFD is
// non-blocking, it reports false if there is none.
func (c Context) NextEvent() (Event, bool, error) {
	var e C.struct_weft_ibv_event
	rc := C.weft_ibv_next_event(c.p, &e)
	if rc == -C.int(syscall.EAGAIN) {
		return Event{}, false, nil
	}
	return Event{EventKind(e.kind), C.GoString(e.name), uint32(e.qpn)}, rc == 0, check("ibv_get_async_event", rc)
}
