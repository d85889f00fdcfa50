// This file loads libfabric, finds providers, and opens and closes endpoints.
#define _GNU_SOURCE
#include "shim.h"

#if !__has_include(<rdma/fabric.h>)

int weft_ofi_load(const char **why) { return WEFT_OFI_NO_HEADERS; }

#else

#include <arpa/inet.h>
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <string.h>

// The rest of the API is inline, and goes through the objects that these return.
static struct {
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_freeinfo) *freeinfo;
	__typeof__(fi_dupinfo) *dupinfo;
	__typeof__(fi_fabric) *fabric;
	__typeof__(fi_strerror) *strerror;
	__typeof__(fi_version) *version;
} lib;

// Symbol versions are named, because the newest have another ABI. Later headers only
// add fields at the ends of the structures, and none of those is used.
int weft_ofi_load(const char **why) {
	void *so = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
	if (so && (lib.getinfo = dlvsym(so, "fi_getinfo", "FABRIC_1.3")) &&
	    (lib.freeinfo = dlvsym(so, "fi_freeinfo", "FABRIC_1.3")) &&
	    (lib.dupinfo = dlvsym(so, "fi_dupinfo", "FABRIC_1.3")) &&
	    (lib.fabric = dlvsym(so, "fi_fabric", "FABRIC_1.1")) &&
	    (lib.strerror = dlvsym(so, "fi_strerror", "FABRIC_1.0")) &&
	    (lib.version = dlvsym(so, "fi_version", "FABRIC_1.0")))
		return 0;
	const char *text = dlerror();
	*why = strdup(text ? text : "a symbol is missing");
	return WEFT_OFI_NO_LIBRARY;
}

uint32_t weft_ofi_version(void) { return lib.version(); }

const char *weft_ofi_strerror(int code) { return lib.strerror(code); }

void weft_ofi_freeinfo(struct fi_info *list) { lib.freeinfo(list); }

static const struct {
	unsigned ours;
	int theirs;
} mr_modes[] = {
	{WEFT_MR_LOCAL, FI_MR_LOCAL},       {WEFT_MR_VIRT_ADDR, FI_MR_VIRT_ADDR}, {WEFT_MR_PROV_KEY, FI_MR_PROV_KEY},
	{WEFT_MR_ENDPOINT, FI_MR_ENDPOINT}, {WEFT_MR_ALLOCATED, FI_MR_ALLOCATED},
};
enum { MR_MODES = sizeof mr_modes / sizeof *mr_modes };

static int mr_mode(unsigned needs) {
	int mode = 0;
	for (int i = 0; i < MR_MODES; i++)
		mode |= needs & mr_modes[i].ours ? mr_modes[i].theirs : 0;
	return mode;
}

int weft_ofi_getinfo(const char *provider, const char *source, bool rma, bool tagged, struct fi_info **list) {
	struct fi_info *hints = lib.dupinfo(NULL);
	if (!hints)
		return -FI_ENOMEM;
	hints->caps = FI_MSG | (tagged ? FI_TAGGED | FI_DIRECTED_RECV : 0) |
		      (rma ? FI_RMA | FI_READ | FI_REMOTE_READ | FI_WRITE | FI_REMOTE_WRITE | FI_SEND | FI_RECV : 0);
	// Every operation lends a struct fi_context2, and none carries CQ data.
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->mr_mode = mr_mode(~0u);
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->av_type = FI_AV_TABLE;
	hints->fabric_attr->prov_name = *provider ? strdup(provider) : NULL; // freed with hints
	// Below 1.18, efa does not use the RDMA of its first two generations of cards.
	uint32_t api = lib.version() < FI_VERSION(1, 18) ? lib.version() : FI_VERSION(1, 18);
	int rc = lib.getinfo(api, *source ? source : NULL, NULL, *source ? FI_SOURCE : 0, hints, list);
	lib.freeinfo(hints);
	return rc;
}

static void describe_source(const struct fi_info *info, char *text, size_t size) {
	const struct sockaddr *a = info->src_addr;
	bool is_socket = info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
			 info->addr_format == FI_SOCKADDR_IN6;
	if (a && is_socket && a->sa_family == AF_INET)
		inet_ntop(AF_INET, &((const struct sockaddr_in *)a)->sin_addr, text, size);
	else if (a && is_socket && a->sa_family == AF_INET6)
		inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)a)->sin6_addr, text, size);
}

void weft_ofi_describe(struct fi_info *info, struct weft_info *out) {
	*out = (struct weft_info){
		.next = info->next,
		.provider = info->fabric_attr->prov_name,
		.domain = info->domain_attr->name,
		.api = info->fabric_attr->api_version,
		.max_message = info->ep_attr->max_msg_size,
		.tag_format = info->ep_attr->mem_tag_format,
		.inject = info->tx_attr->inject_size,
		.rx_size = info->rx_attr->size,
		.key_size = info->domain_attr->mr_key_size,
	};
	for (int i = 0; i < MR_MODES; i++)
		out->needs |= info->domain_attr->mr_mode & mr_modes[i].theirs ? mr_modes[i].ours : 0;
	describe_source(info, out->source, sizeof out->source);
}

// open_cq falls back on a queue that has no descriptor.
static int open_cq(struct weft_ep *e, size_t size) {
	struct fi_cq_attr attr = {.size = size, .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
	if (fi_cq_open(e->domain, &attr, &e->cq, NULL) == 0) {
		if (fi_control(&e->cq->fid, FI_GETWAIT, &e->wait_fd) == 0)
			return 0;
		fi_close(&e->cq->fid);
	}
	e->cq = NULL;
	e->wait_fd = -1;
	attr.wait_obj = FI_WAIT_NONE;
	return fi_cq_open(e->domain, &attr, &e->cq, NULL);
}

// use_cxi_descriptors must come before the endpoint is made. Most systems lack the header of this
// extension, whose later versions only add calls. If it fails, the provider maps each buffer itself.
static void use_cxi_descriptors(struct fid_domain *domain) {
	struct {
		void (*earlier_calls[2])(void);
		int (*enable_hybrid_mr_desc)(struct fid *, bool);
	} *ops;
	if (fi_open_ops(&domain->fid, "dom_ops_v3", 0, (void **)&ops, NULL) == 0)
		ops->enable_hybrid_mr_desc(&domain->fid, true);
}

#define TRY(name, call)                        \
	do {                                   \
		int rc = (call);               \
		if (rc) {                      \
			e->failed_call = name; \
			return rc;             \
		}                              \
	} while (0)

int weft_ofi_open(struct weft_ep *e, struct fi_info *info, unsigned needs, bool cxi_descriptors) {
	struct fi_av_attr av = {.type = FI_AV_TABLE};
	info->domain_attr->mr_mode |= mr_mode(needs);
	TRY("fi_fabric", lib.fabric(info->fabric_attr, &e->fabric, NULL));
	TRY("fi_domain", fi_domain(e->fabric, info, &e->domain, NULL));
	if (cxi_descriptors)
		use_cxi_descriptors(e->domain);
	TRY("fi_av_open", fi_av_open(e->domain, &av, &e->av, NULL));
	TRY("fi_cq_open", open_cq(e, info->tx_attr->size + info->rx_attr->size));
	TRY("fi_endpoint", fi_endpoint(e->domain, info, &e->ep, NULL));
	TRY("fi_ep_bind", fi_ep_bind(e->ep, &e->av->fid, 0));
	TRY("fi_ep_bind", fi_ep_bind(e->ep, &e->cq->fid, FI_TRANSMIT | FI_RECV));
	TRY("fi_enable", fi_enable(e->ep));
	return 0;
}

#define CLOSE(object)                                                      \
	do {                                                               \
		if (e->object)                                             \
			TRY("fi_close of the " #object, fi_close(&e->object->fid)); \
		e->object = NULL;                                          \
	} while (0)

int weft_ofi_close_ep(struct weft_ep *e) {
	CLOSE(ep);
	return 0;
}

int weft_ofi_close_rest(struct weft_ep *e) {
	CLOSE(ep);
	CLOSE(av);
	CLOSE(cq);
	CLOSE(domain);
	CLOSE(fabric);
	return 0;
}

#endif
