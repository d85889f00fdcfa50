// A libibverbs whose devices open and carry nothing. They are those in WEFT_TEST_VERBS,
// as "NAME/LAYER/GID ...", and each has one active port.
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#undef ibv_query_port
#undef ibv_reg_mr

struct device {
	struct ibv_device public;
	int ethernet;
	union ibv_gid gid;
};

static struct device *device_of(struct ibv_context *context) { return (struct device *)context->device; }

struct ibv_device **ibv_get_device_list(int *n) {
	struct ibv_device **list = calloc(16, sizeof *list);
	char *rest = strdup(getenv("WEFT_TEST_VERBS"));
	*n = 0;
	for (char *name; (name = strsep(&rest, "/")) && rest;) {
		struct device *d = calloc(1, sizeof *d);
		strcpy(d->public.name, name);
		d->public.transport_type = IBV_TRANSPORT_IB;
		d->ethernet = !strcmp(strsep(&rest, "/"), "Ethernet");
		inet_pton(AF_INET6, strsep(&rest, " "), &d->gid);
		list[(*n)++] = &d->public;
	}
	return list;
}

static int post_receives(struct ibv_srq *srq, struct ibv_recv_wr *work, struct ibv_recv_wr **bad) { return 0; }
static int poll_cq(struct ibv_cq *cq, int n, struct ibv_wc *completions) { return 0; }

struct ibv_context *ibv_open_device(struct ibv_device *device) {
	struct ibv_context *context = calloc(1, sizeof *context);
	*context = (struct ibv_context){
		.device = device,
		.async_fd = eventfd(0, EFD_CLOEXEC),
		.ops = {.post_srq_recv = post_receives, .poll_cq = poll_cq},
	};
	return context;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *a) {
	*a = (struct ibv_device_attr){.phys_port_cnt = 1, .max_qp_init_rd_atom = 16, .max_qp_rd_atom = 16};
	a->max_qp_wr = a->max_srq = a->max_srq_wr = a->max_cqe = 1 << 15;
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *a) {
	*(struct ibv_port_attr *)a = (struct ibv_port_attr){
		.state = IBV_PORT_ACTIVE,
		.link_layer = device_of(context)->ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
		.gid_tbl_len = 1,
		.pkey_tbl_len = 1,
	};
	return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *entry, uint32_t flags,
		      size_t size) {
	struct device *d = device_of(context);
	*entry = (struct ibv_gid_entry){.gid = d->gid, .port_num = port, .gid_type = d->ethernet ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_IB};
	return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *key) { return *key = 0xffff, 0; }
const char *ibv_get_device_name(struct ibv_device *device) { return device->name; }
const char *ibv_port_state_str(enum ibv_port_state state) { return "active"; }

#define NEW(type, ...) memcpy(malloc(sizeof(struct type)), &(struct type){__VA_ARGS__}, sizeof(struct type))

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return NEW(ibv_pd, context); }
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access) { return NEW(ibv_mr, pd->context); }
struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *a) { return NEW(ibv_srq, pd->context); }

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
	return NEW(ibv_comp_channel, context, eventfd(0, EFD_CLOEXEC));
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *arg, struct ibv_comp_channel *channel, int vector) {
	return NEW(ibv_cq, context);
}

// The test's process is short-lived, so nothing is freed. A link that has no peer makes none
// of the calls of the second kind.
int succeed(void) { return 0; }
#define SUCCEEDS(name) __asm__(".globl ibv_" #name "; .type ibv_" #name ", %function; .set ibv_" #name ", succeed");
SUCCEEDS(free_device_list) SUCCEEDS(close_device) SUCCEEDS(dealloc_pd) SUCCEEDS(dereg_mr)
SUCCEEDS(destroy_comp_channel) SUCCEEDS(destroy_cq) SUCCEEDS(destroy_srq)

SUCCEEDS(get_async_event) SUCCEEDS(ack_async_event) SUCCEEDS(get_cq_event) SUCCEEDS(ack_cq_events)
SUCCEEDS(create_qp) SUCCEEDS(modify_qp) SUCCEEDS(destroy_qp) SUCCEEDS(event_type_str) SUCCEEDS(wc_status_str)
