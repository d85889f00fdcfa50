package ofi

/*
#cgo noescape weft_ofi_inject
#cgo nocallback weft_ofi_inject
#cgo noescape weft_ofi_tinject
#cgo nocallback weft_ofi_tinject
#include "shim.h"
*/
import "C"

import "syscall"

// The methods in this file report false if the provider has no room. Their region may
// be nil unless the provider needs [LocalRegions].

func accepted(call string, rc C.int) (bool, error) {
	if rc == 0 || syscall.Errno(-rc) == syscall.EAGAIN {
		return rc == 0, nil
	}
	return false, failure(call, rc)
}

// Inject calls fi_inject. The provider copies p before it returns, so p is not pinned.
func (e *Endpoint) Inject(p []byte, to Addr) (bool, error) {
	return accepted("fi_inject", C.weft_ofi_inject(e.c, chars(p), C.size_t(len(p)), C.uint64_t(to)))
}

// InjectTagged calls fi_tinject, and is otherwise as Inject.
func (e *Endpoint) InjectTagged(p []byte, to Addr, tag uint64) (bool, error) {
	return accepted("fi_tinject", C.weft_ofi_tinject(e.c, chars(p), C.size_t(len(p)), C.uint64_t(to), C.uint64_t(tag)))
}

// Send calls fi_send.
func (e *Endpoint) Send(p []byte, r *Region, to Addr, op Op) (bool, error) {
	desc, err := e.descriptor(p, r, Messages)
	if err != nil {
		return false, err
	}
	return accepted("fi_send", C.weft_ofi_send(e.c, chars(p), C.size_t(len(p)), desc, C.uint64_t(to), op.c))
}

// SendTagged calls fi_tsend.
func (e *Endpoint) SendTagged(p []byte, r *Region, to Addr, tag uint64, op Op) (bool, error) {
	desc, err := e.descriptor(p, r, Messages)
	if err != nil {
		return false, err
	}
	return accepted("fi_tsend", C.weft_ofi_tsend(e.c, chars(p), C.size_t(len(p)), desc, C.uint64_t(to), C.uint64_t(tag), op.c))
}

// Recv calls fi_recv, for any source. op remembers p for [Endpoint.Repost].
func (e *Endpoint) Recv(p []byte, r *Region, op Op) (bool, error) {
	desc, err := e.descriptor(p, r, Messages)
	if err != nil {
		return false, err
	}
	return accepted("fi_recv", C.weft_ofi_recv(e.c, chars(p), C.size_t(len(p)), desc, op.c))
}

// RecvTagged calls fi_trecv.
func (e *Endpoint) RecvTagged(p []byte, r *Region, from Addr, tag, ignore uint64, op Op) (bool, error) {
	desc, err := e.descriptor(p, r, Messages)
	if err != nil {
		return false, err
	}
	return accepted("fi_trecv",
		C.weft_ofi_trecv(e.c, chars(p), C.size_t(len(p)), desc, C.uint64_t(from), C.uint64_t(tag), C.uint64_t(ignore), op.c))
}

// Read calls fi_read. address and key come from the peer's [Region].
func (e *Endpoint) Read(p []byte, r *Region, from Addr, address, key uint64, op Op) (bool, error) {
	desc, err := e.descriptor(p, r, ReadInto)
	if err != nil {
		return false, err
	}
	return accepted("fi_read",
		C.weft_ofi_read(e.c, chars(p), C.size_t(len(p)), desc, C.uint64_t(from), C.uint64_t(address), C.uint64_t(key), op.c))
}

// Write calls fi_writemsg with FI_DELIVERY_COMPLETE, and is otherwise as Read.
func (e *Endpoint) Write(p []byte, r *Region, to Addr, address, key uint64, op Op) (bool, error) {
	desc, err := e.descriptor(p, r, WriteFrom)
	if err != nil {
		return false, err
	}
	return accepted("fi_writemsg",
		C.weft_ofi_write(e.c, chars(p), C.size_t(len(p)), desc, C.uint64_t(to), C.uint64_t(address), C.uint64_t(key), op.c))
}

// Cancel calls fi_cancel. The receive still completes, with ECANCELED unless it had
// matched. Providers differ in what they return when it has, so nothing is returned.
func (e *Endpoint) Cancel(op Op) { C.weft_ofi_cancel(e.c, op.c) }
