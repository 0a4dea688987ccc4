// Launches one kernel, with a block that no GPU can run.

#include "check.h"

__global__ void empty() {}

int main() {
    return hipLaunchKernel(reinterpret_cast<const void*>(empty), 1, 1 << 20, nullptr, 0, nullptr) == hipSuccess;
}
