// This file wraps the calls for addresses, regions, transfers and completions. They are
// inline functions, which cgo cannot call.
#include "shim.h"

#if __has_include(<rdma/fabric.h>)

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

_Static_assert(sizeof(struct fi_context2) <= offsetof(struct weft_op, token), "the provider's part of an op is too small");

int weft_ofi_getname(struct weft_ep *e, char *name) {
	size_t len = WEFT_OFI_NAME_MAX;
	int rc = fi_getname(&e->ep->fid, name, &len);
	return rc ? rc : (int)len;
}

int weft_ofi_insert(struct weft_ep *e, char *name, uint64_t *addr) {
	int inserted = fi_av_insert(e->av, name, 1, addr, 0, NULL);
	return inserted == 0 ? -FI_EADDRNOTAVAIL : inserted;
}

static struct weft_mr describe(struct fid_mr *mr) { return (struct weft_mr){mr, (uintptr_t)fi_mr_desc(mr), fi_mr_key(mr), 0}; }

struct weft_mr weft_ofi_mr_reg(struct weft_ep *e, char *buf, size_t len, unsigned access, uint64_t key) {
	uint64_t flags = (access & WEFT_MESSAGES ? FI_SEND | FI_RECV : 0) | (access & WEFT_READ_INTO ? FI_READ : 0) |
			 (access & WEFT_READ_BY_PEERS ? FI_REMOTE_READ : 0) | (access & WEFT_WRITE_FROM ? FI_WRITE : 0) |
			 (access & WEFT_WRITTEN_BY_PEERS ? FI_REMOTE_WRITE : 0);
	struct fid_mr *mr;
	int rc = fi_mr_reg(e->domain, buf, len, flags, 0, key, 0, &mr, NULL);
	return rc ? (struct weft_mr){.rc = rc} : describe(mr);
}

// A region's key may be assigned only as it is enabled.
struct weft_mr weft_ofi_mr_enable(struct weft_ep *e, struct fid_mr *mr) {
	int rc = fi_mr_bind(mr, &e->ep->fid, 0);
	if (!rc)
		rc = fi_mr_enable(mr);
	return rc ? (struct weft_mr){.rc = rc} : describe(mr);
}

int weft_ofi_mr_close(struct fid_mr *mr) { return fi_close(&mr->fid); }

int weft_ofi_inject(struct weft_ep *e, char *buf, size_t len, uint64_t to) { return fi_inject(e->ep, buf, len, to); }

int weft_ofi_tinject(struct weft_ep *e, char *buf, size_t len, uint64_t to, uint64_t tag) {
	return fi_tinject(e->ep, buf, len, to, tag);
}

int weft_ofi_send(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t to, struct weft_op *op) {
	return fi_send(e->ep, buf, len, (void *)desc, to, op);
}

int weft_ofi_tsend(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t to, uint64_t tag, struct weft_op *op) {
	return fi_tsend(e->ep, buf, len, (void *)desc, to, tag, op);
}

int weft_ofi_recv(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, struct weft_op *op) {
	op->buf = buf;
	op->len = len;
	op->desc = (void *)desc;
	return fi_recv(e->ep, buf, len, (void *)desc, FI_ADDR_UNSPEC, op);
}

int weft_ofi_trecv(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t from, uint64_t tag, uint64_t ignore,
		   struct weft_op *op) {
	return fi_trecv(e->ep, buf, len, (void *)desc, from, tag, ignore, op);
}

int weft_ofi_read(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t from, uint64_t addr, uint64_t key,
		  struct weft_op *op) {
	return fi_read(e->ep, buf, len, (void *)desc, from, addr, key, op);
}

// The vectors may be on the stack, since the hints do not offer FI_ASYNC_IOV.
int weft_ofi_write(struct weft_ep *e, char *buf, size_t len, uintptr_t desc, uint64_t to, uint64_t addr, uint64_t key,
		   struct weft_op *op) {
	struct iovec local = {buf, len};
	void *local_desc = (void *)desc;
	struct fi_rma_iov remote = {.addr = addr, .len = len, .key = key};
	struct fi_msg_rma msg = {
		.msg_iov = &local, .desc = &local_desc, .iov_count = 1, .addr = to, .rma_iov = &remote, .rma_iov_count = 1, .context = op,
	};
	return fi_writemsg(e->ep, &msg, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

int weft_ofi_cancel(struct weft_ep *e, struct weft_op *op) { return fi_cancel(&e->ep->fid, op); }

int weft_ofi_trywait(struct weft_ep *e) {
	struct fid *cq = &e->cq->fid;
	return fi_trywait(e->fabric, &cq, 1);
}

static uint64_t token(const struct weft_op *op) { return op ? op->token : 0; }

static int read_error(struct weft_ep *e) {
	struct {
		struct fi_cq_err_entry entry;
		uint64_t fields_of_later_versions[8];
	} padded = {0};
	struct fi_cq_err_entry *c = &padded.entry;
	int n = fi_cq_readerr(e->cq, c, 0);
	if (n > 0) // some providers negate the code
		e->done[0] = (struct weft_completion){token(c->op_context), c->len, c->err < 0 ? -c->err : c->err ?: FI_EOTHER};
	return n;
}

static int read_successes(struct weft_ep *e, int first) {
	struct fi_cq_tagged_entry c[WEFT_OFI_BATCH];
	int n = fi_cq_read(e->cq, c, WEFT_OFI_BATCH - first);
	for (int i = 0; i < n; i++)
		e->done[first + i] = (struct weft_completion){token(c[i].op_context), c[i].len, 0};
	return n;
}

// A read that finds an error may have moved no data, so another follows it. Otherwise
// a receive that is canceled before each poll would stop the endpoint.
static int read_completions(struct weft_ep *e) {
	int n = read_successes(e, 0);
	if (n == -FI_EAVAIL && (n = read_error(e)) > 0) {
		int more = read_successes(e, 1);
		n += more > 0 ? more : 0;
	}
	return n == -FI_EAGAIN || n == -FI_EINTR ? 0 : n;
}

struct weft_polled weft_ofi_poll(struct weft_ep *e, uintptr_t *ops, int n) {
	int i = 0;
	for (; i < n; i++) {
		struct weft_op *op = (struct weft_op *)ops[i];
		int rc = fi_recv(e->ep, op->buf, op->len, op->desc, FI_ADDR_UNSPEC, op);
		if (rc == -FI_EAGAIN)
			break;
		if (rc) {
			e->failed_call = "fi_recv";
			return (struct weft_polled){i, rc};
		}
	}
	e->failed_call = "fi_cq_read";
	return (struct weft_polled){i, read_completions(e)};
}

#endif
