// failing [recovers]
//
// Asks for more memory than there is, and exits with 3. With "recovers", it first goes on to launch.

#include "check.h"

__global__ void empty() {}

int main(int argc, char**) {
    void* memory;
    hipError_t status = hipMalloc(&memory, size_t(1) << 50);
    if (status != hipErrorOutOfMemory || hipGetLastError() != status) return 1;
    if (argc > 1) {
        CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), 1, 1, nullptr, 0, nullptr));
        CHECK(hipDeviceSynchronize());
    }
    return 3;
}
