// Fails if a profiler changes what copies do: if events around them give impossible times, or if one
// can't finish while a stream callback waits for it.

#include <atomic>

#include "../lives/life.h"
#include "check.h"

__global__ void empty() {}

constexpr size_t BYTES = 4 << 20;
static void *host, *device;
static std::atomic<bool> is_waiting, is_copied;

static void time_with_events(hipStream_t stream) {
    hipEvent_t events[2];
    for (auto& event : events) CHECK(hipEventCreate(&event));
    for (int i = 0; i < 200; i++) {
        long start = now();
        CHECK(hipEventRecord(events[0], stream));
        if (i % 3 == 0) CHECK(hipMemcpyAsync(device, host, BYTES, hipMemcpyHostToDevice, stream));
        empty<<<1, 1, 0, stream>>>();
        CHECK(hipEventRecord(events[1], stream));
        CHECK(hipEventSynchronize(events[1]));
        float milliseconds;
        CHECK(hipEventElapsedTime(&milliseconds, events[0], events[1]));
        assert(milliseconds > 0 && milliseconds * 1e6 < now() - start);
    }
}

static void wait_for_copy(hipStream_t, hipError_t, void*) {
    is_waiting = true;
    for (int i = 0; !is_copied; i++) assert(i < 20000), usleep(1000);
}

int main() {
    hipStream_t streams[2];
    for (auto& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    CHECK(hipHostMalloc(&host, BYTES, 0));
    CHECK(hipMalloc(&device, BYTES));
    for (auto stream : streams) time_with_events(stream);

    CHECK(hipStreamAddCallback(streams[0], wait_for_copy, nullptr, 0));
    while (!is_waiting) usleep(100);
    CHECK(hipMemcpyAsync(device, host, BYTES, hipMemcpyHostToDevice, streams[1]));
    CHECK(hipStreamSynchronize(streams[1]));
    is_copied = true;
    CHECK(hipDeviceSynchronize());
}
