// Shared receive queues and queue pairs.
#include "library.h"

#if WEFT_IBV_HEADERS

#include <string.h>

int weft_ibv_create_srq(struct ibv_pd *pd, int depth, struct ibv_srq **srq)
{
	struct ibv_srq_init_attr a = {.attr = {.max_wr = depth, .max_sge = 1}};
	return null_to_errno(*srq = lib.create_srq(pd, &a));
}

int weft_ibv_destroy_srq(struct ibv_srq *srq) { return code_to_errno(lib.destroy_srq(srq)); }

static struct ibv_sge span(const struct weft_ibv_work *w)
{
	return (struct ibv_sge){.addr = w->addr, .length = w->length, .lkey = w->lkey};
}

int weft_ibv_post_receives(struct ibv_srq *srq, const struct weft_ibv_work *work, int n)
{
	struct ibv_recv_wr wr[WEFT_IBV_BATCH], *first = NULL, *bad;
	struct ibv_sge sge[WEFT_IBV_BATCH];
	while (n--) {
		sge[n] = span(&work[n]);
		wr[n] = (struct ibv_recv_wr){.wr_id = work[n].id, .next = first, .sg_list = &sge[n], .num_sge = 1};
		first = &wr[n];
	}
	return code_to_errno(ibv_post_srq_recv(srq, first, &bad));
}

int weft_ibv_create_qp(struct ibv_srq *srq, struct ibv_cq *cq, int depth, int *max_inline, struct ibv_qp **qp,
		       uint32_t *qpn)
{
	struct ibv_qp_init_attr a = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
		.cap = {.max_send_wr = depth, .max_send_sge = 1, .max_inline_data = *max_inline},
	};
	if (!(*qp = lib.create_qp(srq->pd, &a)))
		return last_error();
	*max_inline = a.cap.max_inline_data;
	*qpn = (*qp)->qp_num;
	return 0;
}

int weft_ibv_destroy_qp(struct ibv_qp *qp) { return code_to_errno(lib.destroy_qp(qp)); }

static int modify(struct ibv_qp *qp, struct ibv_qp_attr *a, int mask)
{
	return code_to_errno(lib.modify_qp(qp, a, IBV_QP_STATE | mask));
}

int weft_ibv_to_init(struct ibv_qp *qp, int port, int pkey_index)
{
	struct ibv_qp_attr a = {
		.qp_state = IBV_QPS_INIT,
		.port_num = port,
		.pkey_index = pkey_index,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
	};
	return modify(qp, &a, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

int weft_ibv_to_rtr(struct ibv_qp *qp, const struct weft_ibv_path *path)
{
	struct ibv_qp_attr a = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = __builtin_ctz(path->mtu / 128),
		.dest_qp_num = path->qpn,
		.rq_psn = path->psn,
		.max_dest_rd_atomic = path->reads_in,
		.min_rnr_timer = path->rnr_timer,
		.ah_attr = {.dlid = path->lid, .sl = path->service_level, .port_num = path->port, .is_global = path->global},
	};
	if (path->global) {
		memcpy(a.ah_attr.grh.dgid.raw, path->gid, sizeof path->gid);
		a.ah_attr.grh.sgid_index = path->gid_index;
		a.ah_attr.grh.hop_limit = path->hop_limit;
		a.ah_attr.grh.traffic_class = path->traffic_class;
	}
	return modify(qp, &a, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

int weft_ibv_to_rts(struct ibv_qp *qp, uint32_t psn, int timeout, int retries, int rnr_retries, int reads_out)
{
	struct ibv_qp_attr a = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = psn,
		.timeout = timeout,
		.retry_cnt = retries,
		.rnr_retry = rnr_retries,
		.max_rd_atomic = reads_out,
	};
	return modify(qp, &a, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_MAX_QP_RD_ATOMIC);
}

int weft_ibv_to_error(struct ibv_qp *qp)
{
	struct ibv_qp_attr a = {.qp_state = IBV_QPS_ERR};
	return modify(qp, &a, 0);
}

static enum ibv_wr_opcode opcode(uint32_t flags)
{
	return flags & WEFT_IBV_READ ? IBV_WR_RDMA_READ : flags & WEFT_IBV_WRITE ? IBV_WR_RDMA_WRITE : IBV_WR_SEND;
}

int weft_ibv_post_sends(struct ibv_qp *qp, const struct weft_ibv_work *work, int n)
{
	struct ibv_send_wr wr[WEFT_IBV_BATCH], *first = NULL, *bad;
	struct ibv_sge sge[WEFT_IBV_BATCH];
	while (n--) {
		const struct weft_ibv_work *w = &work[n];
		sge[n] = span(w);
		wr[n] = (struct ibv_send_wr){
			.wr_id = w->id,
			.next = first,
			.sg_list = &sge[n],
			.num_sge = w->length > 0, // to some devices, a span of no length means 2 GiB
			.opcode = opcode(w->flags),
			.send_flags = (w->flags & WEFT_IBV_SIGNALED ? IBV_SEND_SIGNALED : 0) |
				      (w->flags & WEFT_IBV_INLINE ? IBV_SEND_INLINE : 0),
			.wr.rdma = {.remote_addr = w->remote, .rkey = w->rkey},
		};
		first = &wr[n];
	}
	return code_to_errno(ibv_post_send(qp, first, &bad));
}

#endif
