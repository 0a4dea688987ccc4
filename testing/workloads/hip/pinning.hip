// Copies to and from each kind of host memory. For each call it prints "pinned" or "pageable".
// With one of those words, it runs a loop that uploads from such memory instead.

#include <cstring>

#include "check.h"

__global__ void empty() {}

constexpr size_t BYTES = 8 << 20, WIDTH = 4096;
static void *device;

// HSA 7.2 can abort by itself if copies that overlap in pageable memory are in flight together.
static void finish(const char *kind, hipError_t copied) {
    CHECK(copied);
    CHECK(hipDeviceSynchronize());
    puts(kind);
}

static void copy_each_way(const char *kind, char *host) {
    finish(kind, hipMemcpy(device, host, BYTES, hipMemcpyHostToDevice));
    finish(kind, hipMemcpy(host, device, BYTES, hipMemcpyDefault));
    finish(kind, hipMemcpyHtoDAsync(device, host + BYTES / 2, BYTES / 2, nullptr));
    finish(kind, hipMemcpyDtoHAsync(host + BYTES / 2, device, BYTES / 2, nullptr));
    finish(kind, hipMemcpy2D(device, 2 * WIDTH, host, WIDTH, WIDTH, 64, hipMemcpyHostToDevice));
}

int main(int count, char **arguments) {
    char *pinned, *alias, *plain = (char *)calloc(BYTES, 1);
    CHECK(hipMalloc(&device, BYTES));
    CHECK(hipHostMalloc(&pinned, BYTES, 0));
    if (count > 1) {
        char *host = strcmp(arguments[1], "pinned") == 0 ? pinned : plain;
        for (int step = 0; step < 30; step++) {
            CHECK(hipMemcpyAsync(device, host, BYTES, hipMemcpyHostToDevice, nullptr));
            empty<<<1, 1>>>();
        }
        CHECK(hipDeviceSynchronize());
        return 0;
    }
    copy_each_way("pageable", plain);
    copy_each_way("pinned", pinned);

    if (hipHostRegister(plain, BYTES, ~0u) == hipSuccess) return 1;
    copy_each_way("pageable", plain);
    CHECK(hipHostRegister(plain, BYTES, hipHostRegisterMapped));
    copy_each_way("pinned", plain);
    CHECK(hipHostGetDevicePointer((void **)&alias, plain, 0));
    copy_each_way("pinned", alias);
    CHECK(hipHostUnregister(plain));
    copy_each_way("pageable", plain);
}
