// Keeps the GPU so busy for three seconds that its thread is nearly always blocked: in a launch that
// finds the queue full, in a copy, or in a wait, as its argument says.

#include <chrono>
#include <string>

#include "check.h"

__global__ void busy(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

int main(int, char** arguments) {
    std::string where = arguments[1];
    int host = 0, *device;
    CHECK(cudaMalloc(&device, sizeof host));
    auto end = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    while (std::chrono::steady_clock::now() < end) {
        busy<<<1, 1>>>(where == "launch" ? 100'000 : 5'000'000);
        if (where == "copy") CHECK(cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost));
        if (where == "wait") CHECK(cudaStreamSynchronize(0));
    }
    CHECK(cudaDeviceSynchronize());
}
