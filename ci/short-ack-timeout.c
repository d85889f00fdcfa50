// ci/rxe preloads this while packets are dropped, so that librdmacm's connections wait 67 ms before
// they send again. The VM's kernel gives them 2 s, and libfabric has no setting for it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	typeof(ibv_modify_qp) *real = dlvsym(RTLD_NEXT, "ibv_modify_qp", "IBVERBS_1.1");
	if (mask & IBV_QP_TIMEOUT)
		attr->timeout = 14;
	return real(qp, attr, mask);
}
