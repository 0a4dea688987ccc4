// joined LIBRARY
//
// Launches a kernel, opens LIBRARY, and launches another.

#include <dlfcn.h>

#include "check.h"

__global__ void empty() {}

static void launch() {
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), 1, 1, nullptr, 0, nullptr));
    CHECK(hipDeviceSynchronize());
}

int main(int, char** argv) {
    launch();
    if (!dlopen(argv[1], RTLD_NOW)) return std::fprintf(stderr, "%s\n", dlerror());
    launch();
}
