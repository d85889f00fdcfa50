// The part of the PMIx binary interface that weft uses. The launcher lane checks
// it against the library's own headers.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WEFT_RANK_WILDCARD (UINT32_MAX - 1)
#define WEFT_COLLECT_DATA "pmix.collect"

enum { WEFT_BOOL = 1, WEFT_STRING = 3, WEFT_UINT32 = 14, WEFT_BYTE_OBJECT = 27 }; // pmix_data_type_t
enum { WEFT_GLOBAL = 3 };              // pmix_scope_t
enum { WEFT_ERR_TYPE_MISMATCH = -18, WEFT_ERR_NOT_SUPPORTED = -47 }; // pmix_status_t

typedef struct {
	char nspace[256];
	uint32_t rank;
} weft_proc;

typedef struct {
	char *bytes;
	size_t size;
} weft_bytes;

typedef struct {
	uint16_t type;
	union {
		bool flag;
		char *string;
		uint32_t uint32;
		weft_bytes bo;
		void *widest[3];
	} data;
} weft_value;

typedef struct {
	char key[512];
	uint32_t flags;
	weft_value value;
} weft_info;

typedef struct {
	char *cmd;
	char **argv, **env;
	char *cwd;
	int maxprocs;
	weft_info *info;
	size_t ninfo;
} weft_app;
