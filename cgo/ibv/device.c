// Devices, their ports and their events.
#include "library.h"

#if WEFT_IBV_HEADERS

#include <arpa/inet.h>

int weft_ibv_list(struct ibv_device ***list)
{
	int n;
	*list = lib.get_device_list(&n);
	return *list ? n : last_error();
}

void weft_ibv_free_list(struct ibv_device **list) { lib.free_device_list(list); }
const char *weft_ibv_name(struct ibv_device *device) { return lib.get_device_name(device); }
int weft_ibv_is_infiniband(struct ibv_device *device) { return device->transport_type == IBV_TRANSPORT_IB; }
int weft_ibv_open(struct ibv_device *device, struct ibv_context **context) { return null_to_errno(*context = lib.open_device(device)); }
int weft_ibv_close(struct ibv_context *context) { return code_to_errno(lib.close_device(context)); }

int weft_ibv_query_device(struct ibv_context *context, struct weft_ibv_limits *limits)
{
	struct ibv_device_attr a;
	int rc = lib.query_device(context, &a);
	if (rc)
		return code_to_errno(rc);
	*limits = (struct weft_ibv_limits){
		.queue_depth = a.max_qp_wr,
		.shared_depth = a.max_srq ? a.max_srq_wr : 0,
		.completions = a.max_cqe,
		.reads_out = a.max_qp_init_rd_atom,
		.reads_in = a.max_qp_rd_atom,
	};
	return a.phys_port_cnt;
}

int weft_ibv_query_port(struct ibv_context *context, int number, struct weft_ibv_port *port)
{
	// The exported symbol may fill only an older, shorter structure.
	struct ibv_port_attr a = {0};
	int rc = lib.query_port(context, number, (void *)&a);
	if (rc)
		return code_to_errno(rc);
	*port = (struct weft_ibv_port){
		.state = lib.port_state_str(a.state),
		.active = a.state == IBV_PORT_ACTIVE,
		.ethernet = a.link_layer == IBV_LINK_LAYER_ETHERNET,
		.needs_grh = a.flags & IBV_QPF_GRH_REQUIRED,
		.max_message = a.max_msg_sz,
		.lid = a.lid,
		.mtu = 128 << a.active_mtu,
		.gids = a.gid_tbl_len,
		.pkeys = a.pkey_tbl_len,
		.width = a.active_width,
		.speed = a.active_speed,
	};
	return 0;
}

int weft_ibv_query_gid(struct ibv_context *context, int port, int index, struct weft_ibv_gid *gid)
{
	return code_to_errno(lib.query_gid(context, port, index, gid, 0, sizeof *gid));
}

int weft_ibv_query_pkey(struct ibv_context *context, int port, int index)
{
	__be16 key;
	return lib.query_pkey(context, port, index, &key) ? last_error() : ntohs(key);
}

int weft_ibv_async_fd(struct ibv_context *context) { return context->async_fd; }

int weft_ibv_next_event(struct ibv_context *context, struct weft_ibv_event *event)
{
	struct ibv_async_event e;
	if (lib.get_async_event(context, &e))
		return last_error();
	*event = (struct weft_ibv_event){.name = lib.event_type_str(e.event_type), .kind = WEFT_IBV_INFORMATIONAL};
	switch (e.event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		event->kind = WEFT_IBV_QP_FAILED;
		event->qpn = e.element.qp->qp_num;
		break;
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_DEVICE_FATAL:
		event->kind = WEFT_IBV_DEVICE_FAILED;
		break;
	default:
		break;
	}
	lib.ack_async_event(&e);
	return 0;
}

#endif
