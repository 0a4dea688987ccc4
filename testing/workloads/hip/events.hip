// Records an event on one stream behind a kernel of 99 blocks, which a test can make slow. Another
// stream waits for it, and then runs a kernel of 1 block. Prints the event's handle.

#include "check.h"

__global__ void empty() {}

int main() {
    hipStream_t streams[2];
    for (auto& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    empty<<<2, 1, 0, streams[1]>>>();
    CHECK(hipDeviceSynchronize());

    empty<<<99, 1, 0, streams[0]>>>();
    CHECK(hipEventRecord(event, streams[0]));
    CHECK(hipStreamWaitEvent(streams[1], event, 0));
    empty<<<1, 1, 0, streams[1]>>>();
    CHECK(hipDeviceSynchronize());
    std::printf("%lu\n", reinterpret_cast<unsigned long>(event));
}
