// RCCL's real header, which has NCCL's functions, without HIP.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Stream* hipStream_t;

#include <rccl.h>

extern "C" {
// The header is whichever Debian has. A later one may drop the first, and its oldest lacks the second.
ncclResult_t ncclAllToAllv(const void*, const size_t*, const size_t*, void*, const size_t*, const size_t*, ncclDataType_t, ncclComm_t, hipStream_t);
#if NCCL_VERSION_CODE < 21800
ncclResult_t ncclCommSplit(ncclComm_t, int, int, ncclComm_t*, void*);
typedef void ncclConfig_t;
#endif

// NCCL 2.32's, and the name that later releases of RCCL give to the first.
#if NCCL_VERSION_CODE < 23200
typedef void ncclCollConfig_t;
ncclResult_t ncclReduceConfig(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, int, ncclComm_t, hipStream_t, const ncclCollConfig_t*);
#endif
ncclResult_t ncclAlltoAllv(const void*, const size_t*, const size_t*, void*, const size_t*, const size_t*, ncclDataType_t, ncclComm_t, hipStream_t);

// As a function that is newer than wavetap, and that a wrapper would break.
struct Future {
    long whole;
    double fraction;
};
Future ncclFromTheFuture();
}
