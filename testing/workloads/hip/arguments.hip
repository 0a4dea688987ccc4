// Makes calls with known arguments, and prints the pointers among them. Some calls fail, and it
// checks that HIP still tells it so afterwards.

#include <cassert>
#include <cstring>
#include <string>

#include "check.h"

extern "C" hipError_t hipExtGetLastError();

__global__ void empty() {}

int main() {
    static char host[4096];
    void* device;
    hipStream_t stream;
    CHECK(hipMalloc(&device, sizeof host));
    CHECK(hipStreamCreate(&stream));
    CHECK(hipMemcpy(host, device, sizeof host, hipMemcpyDeviceToHost));
    empty<<<dim3(2, 3, 4), dim3(5, 6, 7), 128, stream>>>();
    CHECK(hipMemset3D(make_hipPitchedPtr(device, 16, 16, 2), -1, make_hipExtent(16, 2, 3)));
    CHECK(hipStreamSynchronize(stream));
    std::printf("%p %p %p\n", host, device, stream);

    assert(hipSetDevice(-7) == hipErrorInvalidDevice);
    assert(hipGetLastError() == hipErrorInvalidDevice);
    assert(hipGetLastError() == hipSuccess);

    hipModule_t module;
    char path[] = "missing.co";
    hipError_t failure = hipModuleLoad(&module, path);
    std::memset(path, 0, sizeof path);
    assert(failure != hipSuccess && hipExtGetLastError() == failure);
    assert(hipModuleLoad(&module, std::string(5000, 'x').c_str()) != hipSuccess);
    assert(hipModuleLoad(&module, nullptr) != hipSuccess);
    CHECK(hipFree(device));
}
