// Completion queues and their channels.
#include "library.h"

#if WEFT_IBV_HEADERS

int weft_ibv_create_channel(struct ibv_context *context, struct ibv_comp_channel **channel)
{
	*channel = lib.create_comp_channel(context);
	return *channel ? (*channel)->fd : last_error();
}

int weft_ibv_destroy_channel(struct ibv_comp_channel *channel) { return code_to_errno(lib.destroy_comp_channel(channel)); }

int weft_ibv_take_cq_event(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *unused;
	if (lib.get_cq_event(channel, &cq, &unused))
		return last_error();
	lib.ack_cq_events(cq, 1);
	return 0;
}

int weft_ibv_create_cq(struct ibv_comp_channel *channel, int size, struct ibv_cq **cq)
{
	return null_to_errno(*cq = lib.create_cq(channel->context, size, NULL, channel, 0));
}

int weft_ibv_destroy_cq(struct ibv_cq *cq) { return code_to_errno(lib.destroy_cq(cq)); }
int weft_ibv_notify(struct ibv_cq *cq) { return code_to_errno(ibv_req_notify_cq(cq, 0)); }

int weft_ibv_poll(struct ibv_cq *cq, struct weft_ibv_completion *out, int n)
{
	struct ibv_wc wc[WEFT_IBV_BATCH];
	n = ibv_poll_cq(cq, n, wc);
	for (int i = 0; i < n; i++)
		out[i] = (struct weft_ibv_completion){
			.id = wc[i].wr_id,
			.qpn = wc[i].qp_num,
			.length = wc[i].byte_len,
			.status = wc[i].status,
			.vendor = wc[i].vendor_err,
		};
	return n < 0 ? -EIO : n;
}

const char *weft_ibv_status(uint32_t status) { return lib.wc_status_str(status); }

#endif
