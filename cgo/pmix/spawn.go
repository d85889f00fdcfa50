//go:build cgo

package pmix

/*
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include "abi.h"

// The library's symbols are global, once it is loaded.
static int weft_pmix_spawn(const weft_app *apps, size_t count) {
	int (*spawn)(const weft_info *, size_t, const weft_app *, size_t, char *) = dlsym(RTLD_DEFAULT, "PMIx_Spawn");
	weft_proc children;
	return spawn ? spawn(NULL, 0, apps, count, children.nspace) : WEFT_ERR_NOT_SUPPORTED;
}

static void weft_pmix_set_string(weft_info *info, const char *key, char *value) {
	strncpy(info->key, key, sizeof info->key - 1);
	info->value = (weft_value){.type = WEFT_STRING, .data.string = value};
}
*/
import "C"

import "unsafe"

// Spawn calls PMIx_Spawn. All that it passes is in C's memory, and is freed afterwards.
func (*Session) Spawn(apps []App) error {
	var memory allocations
	defer memory.free()
	capps := allocate[C.weft_app](&memory, len(apps))
	for i, app := range apps {
		infos, n := allocate[C.weft_info](&memory, len(app.Info)+1), 0
		for key, value := range app.Info {
			C.weft_pmix_set_string(&infos[n], memory.text(key), memory.text(value))
			n++
		}
		capps[i] = C.weft_app{
			cmd: memory.text(app.Argv[0]), argv: memory.list(app.Argv), env: memory.list(app.Env), cwd: memory.text(app.Dir),
			maxprocs: C.int(app.Ranks), ninfo: C.size_t(n),
		}
		if n > 0 {
			capps[i].info = &infos[0]
		}
	}
	return check("PMIx_Spawn", C.weft_pmix_spawn(&capps[0], C.size_t(len(apps))))
}

// allocations are pieces of C's memory that are freed together.
type allocations []unsafe.Pointer

func allocate[T any](a *allocations, n int) []T {
	p := C.calloc(C.size_t(n), C.size_t(unsafe.Sizeof(*new(T))))
	*a = append(*a, p)
	return unsafe.Slice((*T)(p), n)
}

func (a *allocations) text(s string) *C.char {
	p := C.CString(s)
	*a = append(*a, unsafe.Pointer(p))
	return p
}

// list returns an array that ends with NULL.
func (a *allocations) list(texts []string) **C.char {
	array := allocate[*C.char](a, len(texts)+1)
	for i, s := range texts {
		array[i] = a.text(s)
	}
	return &array[0]
}

func (a *allocations) free() {
	for _, p := range *a {
		C.free(p)
	}
}
