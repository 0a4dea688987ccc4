// paced STEPS
//
// Each step is a mark that is named after its number, from 1, and a launch of that many blocks.
// Prints the times just before and just after each.

#include <unistd.h>

#include "../clock.h"
#include "../markers/roctx.h"
#include "check.h"

__global__ void empty() {}

int main(int, char** argv) {
    CHECK(hipDeviceSynchronize());
    for (int step = 1; step <= std::atoi(argv[1]); step++) {
        char name[16];
        std::snprintf(name, sizeof name, "%d", step);
        long before = now();
        roctxMarkA(name);
        CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), step, 1, nullptr, 0, nullptr));
        std::printf("%ld %ld\n", before, now());
        usleep(1000);
    }
    CHECK(hipDeviceSynchronize());
}
