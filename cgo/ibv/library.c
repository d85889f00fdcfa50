// Loading libibverbs.
#define _GNU_SOURCE
#include "library.h"

#if !WEFT_IBV_HEADERS

const char *weft_ibv_load(void) { return ""; }

#else

#include <dlfcn.h>
#include <stdio.h>

struct weft_ibv_calls weft_ibv_calls;

// dlerror's text belongs to the thread, which Go may put to other uses.
static const char *load_error(void)
{
	static char text[512];
	snprintf(text, sizeof text, "%s", dlerror());
	return text;
}

const char *weft_ibv_load(void)
{
	void *so = dlopen("libibverbs.so.1", RTLD_NOW);
	if (!so)
		return load_error();
#define BIND(name, version)                                                \
	if (!(lib.name = dlvsym(so, "ibv_" #name, "IBVERBS_" version))) \
		return load_error();
	CALLS(BIND)
	lib.query_gid = dlvsym(so, "_ibv_query_gid_ex", "IBVERBS_1.11");
	return lib.query_gid ? NULL : load_error();
}

#endif
