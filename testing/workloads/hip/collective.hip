// Runs a kernel that is named as RCCL's are, between two others. Their widths are 1, 2 and 3.

#include "check.h"

__global__ void syncClocks() {}
__global__ void ncclDevKernel_Generic() {}

int main() {
    syncClocks<<<1, 1>>>();
    ncclDevKernel_Generic<<<2, 1>>>();
    syncClocks<<<3, 1>>>();
    CHECK(hipDeviceSynchronize());
}
