// While it is paused, this fails to capture streams in several ways. After each it calls hipFree,
// which the pause must hide. It launches one kernel, into a capture that a failed call has not ended.
// A child that it forks during that capture calls hipFree too.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "../hip/check.h"

__global__ void work() {}

static void fail(hipError_t status) {
    if (status == hipSuccess) std::abort();
    (void)hipGetLastError();
}

int main() {
    hipStream_t stream, other;
    hipGraph_t graph;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipStreamCreate(&other));
    reinterpret_cast<int (*)(uint64_t)>(dlsym(RTLD_DEFAULT, "roctxProfilerPause"))(0);

    fail(hipStreamBeginCapture(stream, static_cast<hipStreamCaptureMode>(3)));
    CHECK(hipFree(nullptr));

    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    fail(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    fail(hipStreamEndCapture(other, &graph));
    std::thread([&] { fail(hipStreamEndCapture(stream, &graph)); }).join();
    work<<<1, 1, 0, stream>>>();
    if (fork() == 0) (void)hipFree(nullptr), _exit(0);
    wait(nullptr);
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipFree(nullptr));

    CHECK(hipStreamBeginCapture(other, hipStreamCaptureModeRelaxed));
    CHECK(hipStreamDestroy(other));
    CHECK(hipFree(nullptr));
}
