// Runs one kernel, and then does nothing until it is killed.

#include <unistd.h>

#include "check.h"

__global__ void empty() {}

int main() {
    empty<<<1, 1>>>();
    CHECK(hipDeviceSynchronize());
    pause();
}
