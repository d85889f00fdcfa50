// What the shim's C files share: the loaded calls, and how they report failure.
#ifndef WEFT_IBV_LIBRARY_H
#define WEFT_IBV_LIBRARY_H

#include "shim.h"

#if __has_include(<infiniband/verbs.h>)
#define WEFT_IBV_HEADERS 1

#include <errno.h>
#include <infiniband/verbs.h>

// Each call with its symbol's version: many also have a 1.0 namesake that takes
// other structures.
#define CALLS(X)                                                                                    \
	X(get_device_list, "1.1") X(free_device_list, "1.1") X(get_device_name, "1.1")              \
	X(open_device, "1.1") X(close_device, "1.1") X(query_device, "1.1") X(query_port, "1.1")    \
	X(query_pkey, "1.1") X(get_async_event, "1.1") X(ack_async_event, "1.1")                    \
	X(alloc_pd, "1.1") X(dealloc_pd, "1.1") X(reg_mr, "1.1") X(dereg_mr, "1.1")                 \
	X(create_comp_channel, "1.0") X(destroy_comp_channel, "1.0")                                \
	X(create_cq, "1.1") X(destroy_cq, "1.1") X(get_cq_event, "1.1") X(ack_cq_events, "1.1")     \
	X(create_srq, "1.1") X(destroy_srq, "1.1")                                                  \
	X(create_qp, "1.1") X(modify_qp, "1.1") X(destroy_qp, "1.1")                                \
	X(port_state_str, "1.1") X(event_type_str, "1.1") X(wc_status_str, "1.1")

struct weft_ibv_calls {
#define FIELD(name, version) __typeof__(ibv_##name) *name;
	CALLS(FIELD)
#undef FIELD
	int (*query_gid)(struct ibv_context *, uint32_t, uint32_t, struct weft_ibv_gid *, uint32_t, size_t);
};

// Filled by weft_ibv_load. The program's other C code shares its namespace.
extern struct weft_ibv_calls weft_ibv_calls;
#define lib weft_ibv_calls

// The library reports failure in three ways: NULL or -1 with errno set, or an
// errno as the result. These turn each into a negated errno.
static inline int last_error(void) { return errno ? -errno : -EIO; }
static inline int null_to_errno(const void *object) { return object ? 0 : last_error(); }
static inline int code_to_errno(int rc) { return rc < 0 ? last_error() : -rc; }

#endif
#endif
