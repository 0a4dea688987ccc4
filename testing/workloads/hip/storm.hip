// storm LAUNCHES [THREADS]
//
// Launches an empty kernel LAUNCHES times in all, back to back, from threads that have a stream
// each. Prints the count, and what one launch cost the thread that made it, as JSON.

#include <time.h>

#include <atomic>
#include <thread>
#include <vector>

#include "check.h"

__global__ void empty() {}

namespace {

std::atomic<long> launched, cpu_ns, wall_ns;

long now(clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// Has HIP load the code and make the stream's queue, or the first launch would pay for both.
void warm_up(hipStream_t stream) {
    hipFuncAttributes attributes;
    CHECK(hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(empty)));
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    CHECK(hipEventRecord(event, stream));
    CHECK(hipEventSynchronize(event));
    CHECK(hipEventDestroy(event));
}

void storm(long launches) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    warm_up(stream);

    long cpu = now(CLOCK_THREAD_CPUTIME_ID), wall = now(CLOCK_MONOTONIC);
    for (long i = 0; i < launches; i++) {
        CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), 1, 1, nullptr, 0, stream));
    }
    cpu_ns += now(CLOCK_THREAD_CPUTIME_ID) - cpu;
    wall_ns += now(CLOCK_MONOTONIC) - wall;
    launched += launches;

    CHECK(hipStreamSynchronize(stream));
    CHECK(hipStreamDestroy(stream));
}

}  // namespace

int main(int argc, char** argv) {
    long launches = argc > 1 ? std::atol(argv[1]) : 0;
    long threads = argc > 2 ? std::atol(argv[2]) : 1;
    if (launches < 1 || threads < 1) {
        std::fputs("usage: storm LAUNCHES [THREADS]\n", stderr);
        return 2;
    }
    std::vector<std::thread> others;
    for (long i = 1; i < threads; i++) others.emplace_back(storm, launches / threads);
    storm(launches / threads + launches % threads);
    for (auto& thread : others) thread.join();

    std::printf(R"({"launches":%ld,"cpu_ns_per_launch":%ld,"wall_ns_per_launch":%ld})" "\n",
                launched.load(), cpu_ns / launches, wall_ns / launches);
}
