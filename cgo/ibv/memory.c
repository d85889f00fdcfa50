// Protection domains and regions.
#include "library.h"

#if WEFT_IBV_HEADERS

_Static_assert((int)WEFT_IBV_LOCAL_WRITE == (int)IBV_ACCESS_LOCAL_WRITE, "access flags");
_Static_assert((int)WEFT_IBV_REMOTE_WRITE == (int)IBV_ACCESS_REMOTE_WRITE, "access flags");
_Static_assert((int)WEFT_IBV_REMOTE_READ == (int)IBV_ACCESS_REMOTE_READ, "access flags");

int weft_ibv_alloc_pd(struct ibv_context *context, struct ibv_pd **pd) { return null_to_errno(*pd = lib.alloc_pd(context)); }
int weft_ibv_dealloc_pd(struct ibv_pd *pd) { return code_to_errno(lib.dealloc_pd(pd)); }

int weft_ibv_reg_mr(struct ibv_pd *pd, uintptr_t addr, size_t length, int access, struct ibv_mr **mr, uint32_t *lkey,
		    uint32_t *rkey)
{
	if (!(*mr = lib.reg_mr(pd, (void *)addr, length, access)))
		return last_error();
	*lkey = (*mr)->lkey;
	*rkey = (*mr)->rkey;
	return 0;
}

int weft_ibv_dereg_mr(struct ibv_mr *mr) { return code_to_errno(lib.dereg_mr(mr)); }

#endif
