//go:build cgo

package pmix

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include "abi.h"

static struct {
	int (*Init)(weft_proc *, weft_info *, size_t);
	int (*Finalize)(const weft_info *, size_t);
	int (*Abort)(int, const char *, weft_proc *, size_t);
	int (*Put)(uint8_t, const char *, weft_value *);
	int (*Commit)(void);
	int (*Fence)(const weft_proc *, size_t, const weft_info *, size_t);
	int (*Get)(const weft_proc *, const char *, const weft_info *, size_t, weft_value **);
	const char *(*Error_string)(int);
	void (*Value_destruct)(weft_value *); // NULL in libraries so old that it is a macro
} pmix;

#define LOAD(name) (pmix.name = dlsym(library, "PMIx_" #name))

// Returns NULL, or the reason for failure in memory that the caller frees. The
// symbols are global because the library's plug-ins look for them there.
static char *weft_pmix_load(void) {
	void *library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
	if (library && LOAD(Init) && LOAD(Finalize) && LOAD(Abort) && LOAD(Put) && LOAD(Commit) &&
	    LOAD(Fence) && LOAD(Get) && LOAD(Error_string)) {
		LOAD(Value_destruct);
		return NULL;
	}
	return strdup(dlerror());
}

static int weft_pmix_init(weft_proc *self) { return pmix.Init(self, NULL, 0); }
static int weft_pmix_finalize(void) { return pmix.Finalize(NULL, 0); }
static int weft_pmix_abort(int status, const char *why) { return pmix.Abort(status, why, NULL, 0); }
static int weft_pmix_commit(void) { return pmix.Commit(); }
static const char *weft_pmix_error(int status) { return pmix.Error_string(status); }

static int weft_pmix_put(const char *key, void *bytes, size_t size) {
	weft_value value = {.type = WEFT_BYTE_OBJECT, .data.bo = {bytes, size}};
	return pmix.Put(WEFT_GLOBAL, key, &value);
}

static int weft_pmix_fence(const weft_proc *ranks) {
	weft_info collect = {.key = WEFT_COLLECT_DATA, .value = {.type = WEFT_BOOL, .data.flag = true}};
	return pmix.Fence(ranks, 1, &collect, 1);
}

// Frees what a value points to.
static void weft_pmix_destruct(weft_value *value) {
	if (pmix.Value_destruct)
		pmix.Value_destruct(value);
	else if (value->type == WEFT_STRING)
		free(value->data.string);
	else if (value->type == WEFT_BYTE_OBJECT)
		free(value->data.bo.bytes);
}

// Moves a value of the given type to *out. What it points to is then the caller's.
// A value of another type is freed, and *out is left as it was.
static int weft_pmix_get(const weft_proc *of, const char *key, uint16_t type, weft_value *out) {
	weft_value *value = NULL;
	int status = pmix.Get(of, key, NULL, 0, &value);
	if (status != 0)
		return status;
	if (value->type == type) {
		*out = *value;
	} else {
		weft_pmix_destruct(value);
		status = WEFT_ERR_TYPE_MISMATCH;
	}
	free(value);
	return status;
}
*/
import "C"

import (
	"fmt"
	"unsafe"
)

// Session is this process's connection to its PMIx server. Its methods are safe
// for concurrent use until Finalize, and all of them may block.
type Session struct{ self C.weft_proc }

// Init loads the library and calls PMIx_Init. A process calls it once.
func Init() (*Session, error) {
	if why := C.weft_pmix_load(); why != nil {
		defer C.free(unsafe.Pointer(why))
		return nil, fmt.Errorf("%s: install it (Debian: libpmix2) or add its directory to LD_LIBRARY_PATH", C.GoString(why))
	}
	s := new(Session)
	if err := check("PMIx_Init", C.weft_pmix_init(&s.self)); err != nil {
		return nil, err
	}
	return s, nil
}

// Rank returns the rank that PMIx_Init gave.
func (s *Session) Rank() int { return int(s.self.rank) }

// Put calls PMIx_Put, for all ranks to see. The library copies value before it
// returns, so value is not pinned.
func (*Session) Put(key string, value []byte) error {
	ckey := C.CString(key)
	defer C.free(unsafe.Pointer(ckey))
	return check("PMIx_Put", C.weft_pmix_put(ckey, unsafe.Pointer(unsafe.SliceData(value)), C.size_t(len(value))))
}

// Commit calls PMIx_Commit.
func (*Session) Commit() error { return check("PMIx_Commit", C.weft_pmix_commit()) }

// Fence calls PMIx_Fence over the whole job, collecting what was committed.
func (s *Session) Fence() error { return check("PMIx_Fence", C.weft_pmix_fence(s.proc(WholeJob))) }

// GetInt calls PMIx_Get for a key of type uint32.
func (s *Session) GetInt(rank int, key string) (int, error) {
	value, err := s.get(rank, key, C.WEFT_UINT32)
	return int(*(*C.uint32_t)(unsafe.Pointer(&value.data))), err
}

// GetString calls PMIx_Get for a key of type string.
func (s *Session) GetString(rank int, key string) (string, error) {
	value, err := s.get(rank, key, C.WEFT_STRING)
	if err != nil {
		return "", err
	}
	text := *(**C.char)(unsafe.Pointer(&value.data))
	defer C.free(unsafe.Pointer(text))
	return C.GoString(text), nil
}

// GetBytes calls PMIx_Get for a key that rank has put.
func (s *Session) GetBytes(rank int, key string) ([]byte, error) {
	value, err := s.get(rank, key, C.WEFT_BYTE_OBJECT)
	if err != nil {
		return nil, err
	}
	object := (*C.weft_bytes)(unsafe.Pointer(&value.data))
	defer C.free(unsafe.Pointer(object.bytes))
	return C.GoBytes(unsafe.Pointer(object.bytes), C.int(object.size)), nil
}

// Abort calls PMIx_Abort for the whole job. It may return.
func (*Session) Abort(status int, why string) error {
	cwhy := C.CString(why)
	defer C.free(unsafe.Pointer(cwhy))
	return check("PMIx_Abort", C.weft_pmix_abort(C.int(status), cwhy))
}

// Finalize calls PMIx_Finalize.
func (*Session) Finalize() error { return check("PMIx_Finalize", C.weft_pmix_finalize()) }

func (s *Session) get(rank int, key string, kind C.uint16_t) (*C.weft_value, error) {
	ckey := C.CString(key)
	defer C.free(unsafe.Pointer(ckey))
	value := new(C.weft_value)
	if status := C.weft_pmix_get(s.proc(rank), ckey, kind, value); status != 0 {
		return value, check("PMIx_Get of "+key, status)
	}
	return value, nil
}

func (s *Session) proc(rank int) *C.weft_proc {
	proc := s.self
	proc.rank = C.uint32_t(rank)
	if rank == WholeJob {
		proc.rank = C.WEFT_RANK_WILDCARD
	}
	return &proc
}

func check(call string, status C.int) error {
	if status == 0 {
		return nil
	}
	return &Error{Call: call, Code: int(status), Text: C.GoString(C.weft_pmix_error(status))}
}
