// A libfabric whose endpoints open and carry nothing. Its cards are those in
// WEFT_TEST_FABRIC, as "PROVIDER/DOMAIN ...". Like the real cxi, that provider ignores a
// buffer's descriptor unless it is told not to. It refuses a receive that it would have to map.
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct domain {
	struct fid_domain public;
	bool is_cxi, takes_descriptors;
};

struct endpoint {
	struct fid_ep public;
	struct domain *domain;
};

static int close_object(struct fid *fid) { return free(fid), 0; }
static int bind_object(struct fid *fid, struct fid *to, uint64_t flags) { return 0; }
static int control(struct fid *fid, int command, void *arg) { return command == FI_ENABLE ? 0 : -FI_ENOSYS; }
static int take_descriptors(struct fid *fid, bool enable) { return ((struct domain *)fid)->takes_descriptors = enable, 0; }

static int open_extension(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context) {
	static void *cxi_ops[] = {NULL, NULL, take_descriptors};
	*ops = cxi_ops;
	return strcmp(name, "dom_ops_v3") ? -FI_EINVAL : 0;
}

static void *new_object(size_t size) {
	static struct fi_ops ops = {.close = close_object, .bind = bind_object, .control = control, .ops_open = open_extension};
	struct fid *fid = calloc(1, size);
	fid->ops = &ops;
	return fid;
}

static int get_name(fid_t fid, void *name, size_t *len) { return memset(name, 1, *len = 8), 0; }
static ssize_t read_cq(struct fid_cq *cq, void *entries, size_t count) { return -FI_EAGAIN; }

static ssize_t receive(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from, void *context) {
	struct domain *d = ((struct endpoint *)ep)->domain;
	return d->is_cxi && !(d->takes_descriptors && desc) ? -FI_EINVAL : 0;
}

static int open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av, void *context) {
	*av = new_object(sizeof **av);
	return 0;
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context) {
	static struct fi_ops_cq ops = {.read = read_cq};
	*cq = new_object(sizeof **cq);
	(*cq)->ops = &ops;
	return 0;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
	static struct fi_ops_cm cm = {.getname = get_name};
	static struct fi_ops_msg msg = {.recv = receive};
	struct endpoint *e = new_object(sizeof *e);
	e->public.cm = &cm;
	e->public.msg = &msg;
	e->domain = (struct domain *)domain;
	*ep = &e->public;
	return 0;
}

static int register_memory(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset, uint64_t key,
			   uint64_t flags, struct fid_mr **mr, void *context) {
	*mr = new_object(sizeof **mr);
	(*mr)->mem_desc = *mr;
	return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
	static struct fi_ops_domain ops = {.av_open = open_av, .cq_open = open_cq, .endpoint = open_endpoint};
	static struct fi_ops_mr mr = {.reg = register_memory};
	struct domain *d = new_object(sizeof *d);
	d->public.ops = &ops;
	d->public.mr = &mr;
	d->is_cxi = !strcmp(info->fabric_attr->prov_name, "cxi");
	*domain = &d->public;
	return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
	static struct fi_ops_fabric ops = {.domain = open_domain};
	*fabric = new_object(sizeof **fabric);
	(*fabric)->ops = &ops;
	return 0;
}

struct fi_info *fi_dupinfo(const struct fi_info *unused) {
	struct fi_info *info = calloc(1, sizeof *info);
	info->tx_attr = calloc(1, sizeof *info->tx_attr);
	info->rx_attr = calloc(1, sizeof *info->rx_attr);
	info->ep_attr = calloc(1, sizeof *info->ep_attr);
	info->domain_attr = calloc(1, sizeof *info->domain_attr);
	info->fabric_attr = calloc(1, sizeof *info->fabric_attr);
	return info;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
	       struct fi_info **list) {
	const char *wanted = hints->fabric_attr->prov_name;
	struct fi_info **end = list;
	char *rest = strdup(getenv("WEFT_TEST_FABRIC"));
	*list = NULL;
	for (char *provider; (provider = strsep(&rest, "/")) && rest;) {
		char *domain = strsep(&rest, " ");
		if (wanted && strcmp(wanted, provider))
			continue;
		struct fi_info *info = *end = fi_dupinfo(NULL);
		info->fabric_attr->prov_name = provider;
		info->domain_attr->name = domain;
		info->domain_attr->mr_key_size = 8;
		info->ep_attr->max_msg_size = 1 << 30;
		info->tx_attr->size = info->rx_attr->size = 64;
		end = &info->next;
	}
	return *list ? 0 : -FI_ENODATA;
}

void fi_freeinfo(struct fi_info *list) {} // The test's process is short-lived.
const char *fi_strerror(int code) { return strerror(code); }
uint32_t fi_version(void) { return FI_VERSION(2, 5); }
