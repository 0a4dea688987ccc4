// Launches three kernels, the second while ROCTx has the profiler paused. Kernel N has N blocks.

#include <dlfcn.h>

#include "check.h"

__global__ void empty() {}

static void call(const char* name) { reinterpret_cast<int (*)(long)>(dlsym(RTLD_DEFAULT, name))(0); }

int main() {
    empty<<<1, 1>>>();
    call("roctxProfilerPause");
    empty<<<2, 1>>>();
    call("roctxProfilerResume");
    empty<<<3, 1>>>();
    CHECK(cudaDeviceSynchronize());
}
