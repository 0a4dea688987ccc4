// Launches one kernel under each kind of marker, with 1 to 6 blocks.

#include "../markers/roctx.h"
#include "check.h"

__global__ void empty() {}

static void launch(unsigned blocks) {
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), blocks, 1, nullptr, 0, nullptr));
}

int main() {
    launch(1);
    uint64_t started = roctxRangeStartA("started");
    launch(2);
    roctxRangePushA("pushed");
    roctxMarkA("mark in a range");
    launch(3);
    roctxRangePop();
    launch(4);
    roctxRangeStop(started);
    launch(5);
    roctxMarkA("mark");
    launch(6);
    CHECK(hipDeviceSynchronize());
}
