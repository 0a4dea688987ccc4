// streams LAUNCHES
//
// Launches on the streams that HIP names in special ways, and on one whose handle may be that of a
// destroyed one. Kernel N has N blocks. Then it launches LAUNCHES more, on two streams by turns,
// behind a kernel of 99 blocks, which a test can make slow so that the queue fills.

#include <thread>

#include "check.h"

__global__ void empty() {}

static void launch(unsigned blocks, hipStream_t stream) {
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), blocks, 1, nullptr, 0, stream));
}

static void launch_on_new_stream(unsigned blocks) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    launch(blocks, stream);
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipStreamDestroy(stream));
}

int main(int, char** argv) {
    // This runs after any exit handler that is registered as HIP starts.
    std::atexit([] { launch_on_new_stream(7); });
    launch(1, nullptr);
    launch(2, hipStreamPerThread);
    launch(3, hipStreamPerThread);
    std::thread([] {
        launch(4, hipStreamPerThread);
        CHECK(hipDeviceSynchronize());
    }).join();
    launch_on_new_stream(5);
    launch_on_new_stream(6);

    hipStream_t streams[2];
    for (auto& stream : streams) CHECK(hipStreamCreate(&stream));
    for (auto& stream : streams) launch(99, stream);
    for (int i = 0; i < std::atoi(argv[1]); i++) launch(100 + i, streams[i % 2]);
    CHECK(hipDeviceSynchronize());
}
