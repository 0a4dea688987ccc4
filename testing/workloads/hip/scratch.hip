// Runs a kernel that needs a little scratch memory, and then one that needs too much for the runtime
// to let the queue keep it. Each runs twice.

#include <atomic>

#include "check.h"

template <int FLOATS>
__global__ void spill(float* data) {
    volatile float spilled[FLOATS];
    for (int i = 0; i < FLOATS; i++) spilled[i] = data[i];
    data[threadIdx.x] = spilled[threadIdx.x];
}

static std::atomic<bool> has_run;

int main() {
    for (auto kernel : {spill<200>, spill<200>, spill<2000>, spill<2000>}) kernel<<<1, 64>>>(nullptr);
    // The thread that sees to scratch runs this after it has done so.
    CHECK(hipStreamAddCallback(0, [](hipStream_t, hipError_t, void*) { has_run = true; }, nullptr, 0));
    CHECK(hipDeviceSynchronize());
    while (!has_run) {}
}
