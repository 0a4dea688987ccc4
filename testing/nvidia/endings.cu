// endings HOW [handlers]
//
// Runs kernels of a millisecond, a few at a time, for a second. Prints how many have finished and
// when, after each batch. Then it ends in the way named, with the GPU still busy. With "handlers", a
// fatal signal makes it _exit. With "hang", it waits in the range "stuck" for a kernel of ten seconds.

#include <nvtx3/nvToolsExt.h>

#include "check.h"

__global__ void spin(long nanos) {
    unsigned long start, time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    while (time - start < nanos);
}

int main(int argc, char** argv) {
    if (argc > 2) handle_fatal_signals([](int number) { _exit(100 + number); });
    constexpr int BATCH = 4;
    cudaEvent_t done[2];
    for (auto& event : done) CHECK(cudaEventCreate(&event));
    // One batch is always queued behind the one that is waited for, so the GPU is never idle.
    for (int batch = 0; batch <= 250; batch++) {
        for (int i = 0; i < BATCH; i++) spin<<<1, 1>>>(1'000'000);
        CHECK(cudaEventRecord(done[batch % 2]));
        if (batch == 0) continue;
        CHECK(cudaEventSynchronize(done[(batch + 1) % 2]));
        std::printf("%d %ld\n", batch * BATCH, now());
    }
    std::fflush(stdout);

    if (!strcmp(argv[1], "hang")) {
        nvtxRangePushA("stuck");
        spin<<<1, 1>>>(10'000'000'000);
        CHECK(cudaDeviceSynchronize());
    }
    end(argv[1]);
}
