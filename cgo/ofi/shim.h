// This is what Go sees of libfabric. No libfabric type appears here, so the package
// builds without its headers. Then only weft_ofi_load is defined, and it fails; the other
// functions are weak so that the program still links.
//
// A result of type int is zero or a count, or else a negated libfabric error.
#ifndef WEFT_OFI_SHIM_H
#define WEFT_OFI_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WEFT_OPTIONAL __attribute__((weak))

enum { WEFT_OFI_BATCH = 64, WEFT_OFI_NAME_MAX = 256 };
enum { WEFT_MR_LOCAL = 1, WEFT_MR_VIRT_ADDR = 2, WEFT_MR_PROV_KEY = 4, WEFT_MR_ENDPOINT = 8, WEFT_MR_ALLOCATED = 16 };
enum { WEFT_MESSAGES = 1, WEFT_READ_INTO = 2, WEFT_READ_BY_PEERS = 4, WEFT_WRITE_FROM = 8, WEFT_WRITTEN_BY_PEERS = 16 };

struct fi_info;

struct weft_info {
	struct fi_info *next;
	const char *provider, *domain;
	char source[48]; // the IP address, as text, if it has one
	unsigned needs;
	uint32_t api;
	uint64_t max_message, tag_format;
	size_t inject, rx_size, key_size;
};

struct weft_op {
	void *context[8]; // struct fi_context2: the provider's until completion
	uint64_t token;
	char *buf; // what the last untagged receive was given
	size_t len;
	void *desc;
};

struct weft_completion {
	uint64_t token;
	size_t len;
	int err;
};

struct weft_ep {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	int wait_fd;
	const char *failed_call;
	struct weft_completion done[WEFT_OFI_BATCH];
};

struct weft_mr {
	struct fid_mr *mr;
	uintptr_t desc; // Some providers put a small number here, which Go must not take for a pointer.
	uint64_t key;
	int rc;
};

// process.c
void weft_ofi_save_signals(void);
void weft_ofi_restore_signals(void);
void weft_ofi_close_on_exec(void);

// library.c. weft_ofi_load returns zero or one of these. With the second it sets *why,
// which the caller frees.
enum { WEFT_OFI_NO_HEADERS = 1, WEFT_OFI_NO_LIBRARY };
int weft_ofi_load(const char **why);
WEFT_OPTIONAL uint32_t weft_ofi_version(void);
WEFT_OPTIONAL const char *weft_ofi_strerror(int code);
WEFT_OPTIONAL int weft_ofi_getinfo(const char *provider, const char *source, bool rma, bool tagged, struct fi_info **list);
WEFT_OPTIONAL void weft_ofi_freeinfo(struct fi_info *list);
WEFT_OPTIONAL void weft_ofi_describe(struct fi_info *info, struct weft_info *out);
WEFT_OPTIONAL int weft_ofi_open(struct weft_ep *e, struct fi_info *info, unsigned needs, bool cxi_descriptors);
WEFT_OPTIONAL int weft_ofi_close_ep(struct weft_ep *e);
WEFT_OPTIONAL int weft_ofi_close_rest(struct weft_ep *e);

// transfer.c
WEFT_OPTIONAL int weft_ofi_getname(struct weft_ep *e, char *name);
WEFT_OPTIONAL int weft_ofi_insert(struct weft_ep *e, char *name, uint64_t *addr);
WEFT_OPTIONAL struct weft_mr weft_ofi_mr_reg(struct weft_ep *e, char *buf, size_t len, unsigned access, uint64_t key);
WEFT_OPTIONAL struct weft_mr weft_ofi_mr_enable(struct weft_ep *e, struct fid_mr *mr);
WEFT_OPTIONAL int weft_ofi_mr_close(struct fid_mr *mr);
WEFT_OPTIONAL int weft_ofi_inject(struct weft_ep *e, char *buf, size_t len, uint64_t to);
WEFT_OPTIONAL int weft_ofi_tinject(struct weft_ep *e, char *buf, size_t len, uint64_t to, uint64_t tag);
WEFT_OPTIONAL int weft_ofi_send(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t to, struct weft_op *op);
WEFT_OPTIONAL int weft_ofi_tsend(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t to, uint64_t tag, struct weft_op *op);
WEFT_OPTIONAL int weft_ofi_recv(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, struct weft_op *op);
WEFT_OPTIONAL int weft_ofi_trecv(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t from, uint64_t tag, uint64_t ignore, struct weft_op *op);
WEFT_OPTIONAL int weft_ofi_read(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t from, uint64_t addr, uint64_t key, struct weft_op *op);
WEFT_OPTIONAL int weft_ofi_write(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t to, uint64_t addr, uint64_t key, struct weft_op *op);
WEFT_OPTIONAL int weft_ofi_cancel(struct weft_ep *e, struct weft_op *op);
WEFT_OPTIONAL int weft_ofi_trywait(struct weft_ep *e);

// weft_ofi_poll posts the first n of ops again, then fills e->done.
struct weft_polled {
	int reposted, completed;
};
WEFT_OPTIONAL struct weft_polled weft_ofi_poll(struct weft_ep *e, uintptr_t *ops, int n);

#endif
