// Two threads call _exit, a moment apart, while a kernel of 99 blocks is running.

#include <unistd.h>

#include <thread>

#include "check.h"

__global__ void empty() {}

int main() {
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), 99, 1, nullptr, 0, nullptr));
    std::thread([] { usleep(50'000), _exit(0); }).detach();
    _exit(0);
}
