// GPU work for the C programs beside this.

#include <vector>

#include "../../hip/check.h"

__global__ void marked() {}

extern "C" void launch(int gpu, int width) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(marked), width, 1, nullptr, 0, nullptr));
}

// Kernels of the widths 1 to `count`, which take turns on two streams.
extern "C" void launch_on_streams(int count) {
    hipStream_t streams[2];
    for (auto& stream : streams) CHECK(hipStreamCreate(&stream));
    for (int width = 1; width <= count; width++) {
        CHECK(hipLaunchKernel(reinterpret_cast<const void*>(marked), width, 1, nullptr, 0, streams[width % 2]));
    }
    for (auto stream : streams) CHECK(hipStreamSynchronize(stream));
}

extern "C" void finish() { CHECK(hipDeviceSynchronize()); }

extern "C" void query() {
    int gpu;
    CHECK(hipGetDevice(&gpu));
}

extern "C" void upload() {
    std::vector<char> host(1 << 20);
    void* device;
    CHECK(hipMalloc(&device, host.size()));
    CHECK(hipMemcpy(device, host.data(), host.size(), hipMemcpyHostToDevice));
    CHECK(hipFree(device));
}
