// Compiles only if abi.h and the calls in pmix.go agree with PMIx's own headers.
#include <pmix.h>

#include "../abi.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours " is not " #theirs)
#define SAME_FIELD(ours, theirs, field)                    \
	SAME(offsetof(ours, field), offsetof(theirs, field)); \
	SAME(sizeof(((ours *)0)->field), sizeof(((theirs *)0)->field))
#define HAS_TYPE(function, ...) SAME(__builtin_types_compatible_p(__typeof__(function), __VA_ARGS__), 1)

SAME(WEFT_RANK_WILDCARD, PMIX_RANK_WILDCARD);
SAME(WEFT_BOOL, PMIX_BOOL);
SAME(WEFT_STRING, PMIX_STRING);
SAME(WEFT_UINT32, PMIX_UINT32);
SAME(WEFT_BYTE_OBJECT, PMIX_BYTE_OBJECT);
SAME(WEFT_GLOBAL, PMIX_GLOBAL);
SAME(WEFT_ERR_TYPE_MISMATCH, PMIX_ERR_TYPE_MISMATCH);
SAME(WEFT_ERR_NOT_SUPPORTED, PMIX_ERR_NOT_SUPPORTED);
SAME(__builtin_strcmp(WEFT_COLLECT_DATA, PMIX_COLLECT_DATA), 0);

SAME(sizeof(weft_proc), sizeof(pmix_proc_t));
SAME_FIELD(weft_proc, pmix_proc_t, rank);

SAME(sizeof(weft_value), sizeof(pmix_value_t));
SAME_FIELD(weft_value, pmix_value_t, type);
SAME_FIELD(weft_value, pmix_value_t, data.flag);
SAME_FIELD(weft_value, pmix_value_t, data.string);
SAME_FIELD(weft_value, pmix_value_t, data.uint32);
SAME_FIELD(weft_value, pmix_value_t, data.bo.bytes);
SAME_FIELD(weft_value, pmix_value_t, data.bo.size);

SAME(sizeof(weft_info), sizeof(pmix_info_t));
SAME_FIELD(weft_info, pmix_info_t, key);
SAME_FIELD(weft_info, pmix_info_t, flags);
SAME_FIELD(weft_info, pmix_info_t, value);

SAME(sizeof(weft_app), sizeof(pmix_app_t));
SAME_FIELD(weft_app, pmix_app_t, cmd);
SAME_FIELD(weft_app, pmix_app_t, argv);
SAME_FIELD(weft_app, pmix_app_t, env);
SAME_FIELD(weft_app, pmix_app_t, cwd);
SAME_FIELD(weft_app, pmix_app_t, maxprocs);
SAME_FIELD(weft_app, pmix_app_t, info);
SAME_FIELD(weft_app, pmix_app_t, ninfo);

HAS_TYPE(PMIx_Spawn, int(const pmix_info_t *, size_t, const pmix_app_t *, size_t, char *));
HAS_TYPE(PMIx_Init, int(pmix_proc_t *, pmix_info_t *, size_t));
HAS_TYPE(PMIx_Finalize, int(const pmix_info_t *, size_t));
HAS_TYPE(PMIx_Abort, int(int, const char *, pmix_proc_t *, size_t));
HAS_TYPE(PMIx_Put, int(uint8_t, const char *, pmix_value_t *));
HAS_TYPE(PMIx_Commit, int(void));
HAS_TYPE(PMIx_Fence, int(const pmix_proc_t *, size_t, const pmix_info_t *, size_t));
HAS_TYPE(PMIx_Get, int(const pmix_proc_t *, const char *, const pmix_info_t *, size_t, pmix_value_t **));
HAS_TYPE(PMIx_Value_destruct, void(pmix_value_t *));
HAS_TYPE(PMIx_Error_string, const char *(int));
