// errors COMMAND...
//
// Meets CUDA's errors, and ends, as its arguments say.

#include <sys/resource.h>

#include <cassert>
#include <stdexcept>
#include <string>
#include <thread>

#include "check.h"

__global__ void good() {}
__global__ void next() {}
__global__ void late() {}

__global__ void bad(int* address, bool asserts) {
    assert(!asserts);
    // Slow, so that the launches behind it succeed.
    if (!address) for (int i = 0; i < 100; i++) __nanosleep(1'000'000);
    *address = 1;
}

__global__ void endless() {
    for (;;) __nanosleep(1'000'000);
}

cudaStream_t stream;

// 3,002 kernels in 300 ms. The first two have the others' code loaded.
void work() {
    int* address;
    CHECK(cudaMalloc(&address, sizeof *address));
    CHECK(cudaStreamCreate(&stream));
    bad<<<1, 1, 0, stream>>>(address, false);
    next<<<1, 1, 0, stream>>>();
    for (int i = 1; i <= 3000; i++) {
        good<<<1, 1, 0, stream>>>();
        if (i % 100) continue;
        CHECK(cudaStreamSynchronize(stream));
        usleep(10'000);
    }
}

void launch_late() {
    late<<<1, 1>>>();
    if (cudaDeviceSynchronize() == cudaSuccess) std::puts("late");
}

void obey(const std::string& command) {
    void* memory;
    rlimit none{0, 0};
    if (command == "work") work();
    else if (command == "illegal") bad<<<1, 1, 0, stream>>>(nullptr, false), next<<<1, 1, 0, stream>>>(), next<<<1, 1, 0, stream>>>();
    else if (command == "assert") bad<<<1, 1, 0, stream>>>(nullptr, true);
    else if (command == "sync") cudaDeviceSynchronize();
    else if (command == "wait") cudaStreamSynchronize(stream);
    else if (command == "poll") while (cudaStreamQuery(stream) == cudaErrorNotReady) continue;
    else if (command == "launch") good<<<1, 1, 0, stream>>>();
    else if (command == "too-much") cudaMalloc(&memory, 1ul << 42);
    else if (command == "sleep") sleep(3);
    else if (command == "no-descriptors") assert(setrlimit(RLIMIT_NOFILE, &none) == 0);
    else if (command == "at-exit") std::atexit(launch_late);
    else if (command == "ready") std::puts("{}"), std::fflush(stdout), std::getchar();
    else if (command == "jam") std::thread([] { for (;;) endless<<<1, 1, 0, stream>>>(); }).detach();
    else if (command == "throw") throw std::runtime_error("CUDA failed");
    else end(command.c_str());
}

int main(int argc, char** argv) {
    for (int at = 1; at < argc; at++) obey(argv[at]);
}
