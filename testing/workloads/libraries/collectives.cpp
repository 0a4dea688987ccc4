// Four processes, as four ranks, which talk in one communicator and in two splits of it.

#include "../../standins/libraries/collectives.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <initializer_list>

// In data, so that the loader stores the address there.
auto* volatile all_gather = ncclAllGather;

static void run(ncclUniqueId id, int rank) {
    ncclComm_t world, half;
    ncclCommInitRank(&world, 4, id, rank);
    // In code, which gives a program that is not position-independent a stub that others see.
    auto* volatile all_reduce = ncclAllReduce;
    all_reduce(nullptr, nullptr, 1000, ncclFloat32, ncclSum, world, nullptr);
    if (rank == 0) ncclSend(nullptr, 3, ncclFloat64, 1, world, nullptr);
    if (rank == 1) ncclRecv(nullptr, 3, ncclFloat64, 0, world, nullptr);
    const size_t counts[] = {1, 2, 3, 4};
    ncclAllToAllv(nullptr, counts, counts, nullptr, counts, counts, ncclBfloat16, world, reinterpret_cast<hipStream_t>(9));
    ncclReduceConfig(nullptr, nullptr, 7, ncclInt32, ncclSum, 0, world, nullptr, reinterpret_cast<const ncclCollConfig_t*>(8));
    for (bool in_group : {false, true}) {
        if (in_group) ncclGroupStart();
        ncclCommSplit(world, rank % 2, rank / 2, &half, nullptr);
        if (in_group) ncclGroupEnd();
        ncclComm_t moved = half;
        half = nullptr;
        all_gather(nullptr, nullptr, 5 + in_group, ncclInt8, moved, nullptr);
        ncclCommDestroy(moved);
    }
    assert(ncclAllReduce(nullptr, nullptr, 1, ncclInt8, ncclSum, nullptr, nullptr) == ncclInvalidArgument);
    ncclAlltoAllv(nullptr, counts, counts, nullptr, counts, counts, ncclInt8, world, nullptr);
    assert(ncclFromTheFuture().fraction == 0.5);
    ncclBcast(nullptr, 2, ncclInt64, 0, world, nullptr);
}

int main() {
    ncclUniqueId id;
    ncclGetUniqueId(&id);
    for (int rank = 0; rank < 4; rank++) {
        if (fork() == 0) run(id, rank);
    }
    for (int status; wait(&status) > 0;) assert(status == 0);
}
