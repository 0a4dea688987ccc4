// Launches a kernel, takes HIP's tracer callback as libroctracer does, and launches two more. Prints
// how many launches its own callback saw.

#include <dlfcn.h>

#include "check.h"

__global__ void empty() {}

static int seen;

static int count_launches(unsigned domain, unsigned operation, void*) {
    constexpr unsigned HIP_API = 3, LAUNCH_KERNEL = 107;
    seen += domain == HIP_API && operation == LAUNCH_KERNEL;
    return 1;
}

int main() {
    empty<<<1, 1>>>();
    Dl_info hip;
    dladdr(dlsym(RTLD_DEFAULT, "hipDeviceSynchronize"), &hip);
    void* take = dlsym(dlopen(hip.dli_fname, RTLD_LAZY), "hipRegisterTracerCallback");
    reinterpret_cast<void (*)(decltype(count_launches))>(take)(count_launches);
    for (int i = 0; i < 2; i++) empty<<<1, 1>>>();
    CHECK(hipDeviceSynchronize());
    std::printf("%d\n", seen);
}
