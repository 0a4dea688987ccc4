// One thread spends about half its time in launches, while the other pauses and resumes 300 times. It
// prints the median nanoseconds of a launch before those and after them, and how many kernels it then
// launched. Those have three blocks, and all others have one.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "check.h"

constexpr int TIMED = 5000;

__global__ void empty() {}

static long launch(int blocks) {
    long start = now();
    empty<<<blocks, 1>>>();
    long taken = now() - start;
    while (now() - start < taken + 5000) {}
    return taken;
}

static long median_launch(int blocks) {
    std::vector<long> times(TIMED);
    for (long& time : times) time = launch(blocks);
    std::sort(times.begin(), times.end());
    return times[TIMED / 2];
}

static void call(const char* name, int millis) {
    reinterpret_cast<int (*)(long)>(dlsym(RTLD_DEFAULT, name))(0);
    usleep(1000 * millis);
}

int main() {
    CHECK(cudaFree(nullptr));
    // A first pause takes a second to reach CUPTI.
    call("roctxProfilerPause", 1500), call("roctxProfilerResume", 0);
    long before = median_launch(1);
    std::atomic<bool> is_over{false};
    std::thread switcher([&] {
        for (int turn = 0; turn < 300; turn++) call("roctxProfilerPause", 3), call("roctxProfilerResume", 1);
        is_over = true;
    });
    while (!is_over) launch(1);
    switcher.join();
    long after = median_launch(3);
    CHECK(cudaDeviceSynchronize());
    std::printf("%ld %ld %d\n", before, after, TIMED);
}
