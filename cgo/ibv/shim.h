// The part of libibverbs that Go calls. It uses nothing of verbs.h, so the Go
// files build with or without that header.
//
// A function that returns int gives a number or zero, or else a negated errno.
#ifndef WEFT_IBV_SHIM_H
#define WEFT_IBV_SHIM_H

#include <stddef.h>
#include <stdint.h>

struct ibv_comp_channel;
struct ibv_context;
struct ibv_cq;
struct ibv_device;
struct ibv_mr;
struct ibv_pd;
struct ibv_qp;
struct ibv_srq;

// The most requests or completions that one call moves.
#define WEFT_IBV_BATCH 32

enum { WEFT_IBV_SIGNALED = 1, WEFT_IBV_INLINE = 2, WEFT_IBV_READ = 4, WEFT_IBV_WRITE = 8 };
enum { WEFT_IBV_LOCAL_WRITE = 1, WEFT_IBV_REMOTE_WRITE = 2, WEFT_IBV_REMOTE_READ = 4 };
enum { WEFT_IBV_INFORMATIONAL, WEFT_IBV_QP_FAILED, WEFT_IBV_DEVICE_FAILED };

struct weft_ibv_limits {
	int queue_depth, shared_depth, completions, reads_out, reads_in;
};

struct weft_ibv_port {
	const char *state;
	uint32_t max_message;
	int active, ethernet, needs_grh, lid, mtu, gids, pkeys, width, speed;
};

// Laid out as struct ibv_gid_entry, which headers before rdma-core 32 lack.
struct weft_ibv_gid {
	_Alignas(8) uint8_t raw[16];
	uint32_t index, port, kind, ifindex;
};

struct weft_ibv_path {
	uint8_t gid[16];
	uint32_t qpn, psn;
	int port, lid, global, gid_index, hop_limit, mtu, reads_in, rnr_timer, service_level, traffic_class;
};

struct weft_ibv_work {
	uint64_t id, addr, remote;
	uint32_t length, lkey, rkey, flags;
};

struct weft_ibv_completion {
	uint64_t id;
	uint32_t qpn, length, status, vendor;
};

struct weft_ibv_event {
	const char *name;
	uint32_t qpn;
	int kind;
};

// Returns NULL once the library is loaded, "" if verbs.h was missing at build
// time, and otherwise what the loader said.
const char *weft_ibv_load(void);

// The rest may be called only after a load. They are weak so that a build
// without verbs.h need not define them.
#define WEAK __attribute__((weak))
WEAK int weft_ibv_list(struct ibv_device ***list);
WEAK void weft_ibv_free_list(struct ibv_device **list);
WEAK const char *weft_ibv_name(struct ibv_device *device);
WEAK int weft_ibv_is_infiniband(struct ibv_device *device);
WEAK int weft_ibv_open(struct ibv_device *device, struct ibv_context **context);
WEAK int weft_ibv_close(struct ibv_context *context);
WEAK int weft_ibv_query_device(struct ibv_context *context, struct weft_ibv_limits *limits);
WEAK int weft_ibv_query_port(struct ibv_context *context, int number, struct weft_ibv_port *port);
WEAK int weft_ibv_query_gid(struct ibv_context *context, int port, int index, struct weft_ibv_gid *gid);
WEAK int weft_ibv_query_pkey(struct ibv_context *context, int port, int index);
WEAK int weft_ibv_async_fd(struct ibv_context *context);
WEAK int weft_ibv_next_event(struct ibv_context *context, struct weft_ibv_event *event);

WEAK int weft_ibv_alloc_pd(struct ibv_context *context, struct ibv_pd **pd);
WEAK int weft_ibv_dealloc_pd(struct ibv_pd *pd);
WEAK int weft_ibv_reg_mr(struct ibv_pd *pd, uintptr_t addr, size_t length, int access, struct ibv_mr **mr,
			 uint32_t *lkey, uint32_t *rkey);
WEAK int weft_ibv_dereg_mr(struct ibv_mr *mr);

WEAK int weft_ibv_create_channel(struct ibv_context *context, struct ibv_comp_channel **channel);
WEAK int weft_ibv_destroy_channel(struct ibv_comp_channel *channel);
WEAK int weft_ibv_take_cq_event(struct ibv_comp_channel *channel);
WEAK int weft_ibv_create_cq(struct ibv_comp_channel *channel, int size, struct ibv_cq **cq);
WEAK int weft_ibv_destroy_cq(struct ibv_cq *cq);
WEAK int weft_ibv_notify(struct ibv_cq *cq);
WEAK int weft_ibv_poll(struct ibv_cq *cq, struct weft_ibv_completion *out, int n);
WEAK const char *weft_ibv_status(uint32_t status);

WEAK int weft_ibv_create_srq(struct ibv_pd *pd, int depth, struct ibv_srq **srq);
WEAK int weft_ibv_destroy_srq(struct ibv_srq *srq);
WEAK int weft_ibv_post_receives(struct ibv_srq *srq, const struct weft_ibv_work *work, int n);

WEAK int weft_ibv_create_qp(struct ibv_srq *srq, struct ibv_cq *cq, int depth, int *max_inline, struct ibv_qp **qp,
			    uint32_t *qpn);
WEAK int weft_ibv_destroy_qp(struct ibv_qp *qp);
WEAK int weft_ibv_to_init(struct ibv_qp *qp, int port, int pkey_index);
WEAK int weft_ibv_to_rtr(struct ibv_qp *qp, const struct weft_ibv_path *path);
WEAK int weft_ibv_to_rts(struct ibv_qp *qp, uint32_t psn, int timeout, int retries, int rnr_retries, int reads_out);
WEAK int weft_ibv_to_error(struct ibv_qp *qp);
WEAK int weft_ibv_post_sends(struct ibv_qp *qp, const struct weft_ibv_work *work, int n);
#undef WEAK

#endif
