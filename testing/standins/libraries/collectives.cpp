// Stands in for RCCL and NCCL. Nothing is sent, and it aborts if an argument arrives changed.

#include "collectives.h"

#include <unistd.h>

#include <cassert>
#include <cstring>
#include <functional>

struct ncclComm {
    int rank, ranks;
};

// A program may define this, to have a kernel launched as a group ends.
extern "C" __attribute__((weak)) void standin_launch();

static int open_groups;
static std::function<void()> deferred;

ncclResult_t ncclGroupStart() { return open_groups++, ncclSuccess; }

ncclResult_t ncclGroupEnd() {
    if (--open_groups == 0 && deferred) deferred(), deferred = nullptr;
    return ncclSuccess;
}

// As in the real ones, each operation calls the library's own exported functions.
static ncclResult_t in_group(std::function<void()> work) {
    ncclGroupStart();
    if (work) deferred = work;
    return ncclGroupEnd();
}

static ncclResult_t operate() { return in_group([] { standin_launch ? standin_launch() : void(); }); }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
    static char next;
    std::memset(id, 'x', sizeof *id);
    id->internal[sizeof *id - 2] = next++;
    return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int ranks, ncclUniqueId id, int rank) {
    assert(id.internal[0] == 'x' && id.internal[sizeof id - 1] == 'x');
    return *made = new ncclComm{rank, ranks}, ncclSuccess;
}

ncclResult_t ncclCommInitAll(ncclComm_t* made, int ranks, const int*) {
    for (int rank = 0; rank < ranks; rank++) made[rank] = new ncclComm{rank, ranks};
    return ncclSuccess;
}

// Always into halves. The handle is stored only when the group ends.
ncclResult_t ncclCommSplit(ncclComm_t parent, int, int key, ncclComm_t* made, ncclConfig_t*) {
    *made = nullptr;
    return in_group([=] { *made = new ncclComm{key, parent->ranks / 2}; });
}

ncclResult_t ncclCommDestroy(ncclComm_t it) { return delete it, ncclSuccess; }
ncclResult_t ncclCommCount(const ncclComm_t it, int* ranks) { return *ranks = it->ranks, ncclSuccess; }
ncclResult_t ncclCommUserRank(const ncclComm_t it, int* rank) { return *rank = it->rank, ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t) { return NAME; }
Future ncclFromTheFuture() { return {1, 0.5}; }

ncclResult_t ncclAllReduce(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t it, hipStream_t) { return it ? operate() : ncclInvalidArgument; }
ncclResult_t ncclAllGather(const void*, void*, size_t, ncclDataType_t, ncclComm_t, hipStream_t) { return operate(); }
ncclResult_t ncclSend(const void*, size_t, ncclDataType_t, int, ncclComm_t, hipStream_t) { return operate(); }
ncclResult_t ncclRecv(void*, size_t, ncclDataType_t, int, ncclComm_t, hipStream_t) { return operate(); }

ncclResult_t ncclAllToAllv(const void*, const size_t*, const size_t*, void*, const size_t*, const size_t*, ncclDataType_t, ncclComm_t, hipStream_t stream) {
    assert(stream == reinterpret_cast<hipStream_t>(9));
    return operate();
}

ncclResult_t ncclAlltoAllv(const void*, const size_t*, const size_t*, void*, const size_t*, const size_t*, ncclDataType_t, ncclComm_t, hipStream_t) { return operate(); }

ncclResult_t ncclReduceConfig(const void*, void*, size_t, ncclDataType_t, ncclRedOp_t, int, ncclComm_t, hipStream_t, const ncclCollConfig_t* config) {
    assert(config == reinterpret_cast<const ncclCollConfig_t*>(8));
    return operate();
}

// Never returns.
ncclResult_t ncclBcast(void*, size_t, ncclDataType_t, int, ncclComm_t, hipStream_t) { _exit(0); }
