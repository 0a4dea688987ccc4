// The main thread starts and stops the profiler, while another launches, by the runtime and by the
// driver, and is mostly inside a query of the driver. A third thread only queries, or with "wait" only
// waits for the GPU. The launcher's kernels have two blocks in a pause, three outside one, and four at
// the edges. It prints how many had three.

#include <cuda.h>
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>

#include "check.h"

__global__ void busy(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

int main(int, char** arguments) {
    CHECK(cudaFree(nullptr));
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto query = reinterpret_cast<decltype(&cuMemGetInfo)>(dlsym(driver, "cuMemGetInfo_v2"));
    auto launch_by_driver = reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(driver, "cuLaunchKernel"));
    cudaFunction_t function;
    CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(busy)));
    std::atomic<int> wanted{2}, blocks{2};
    long recorded = 0;
    std::thread launcher([&] {
        for (size_t free, total; (blocks = wanted.load()) != 0; recorded += 2 * (blocks == 3)) {
            long long cycles = 1000;
            void* parameters[] = {&cycles};
            busy<<<blocks.load(), 1>>>(cycles);
            launch_by_driver(function, blocks, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr);
            for (int count = 0; count < 10; count++) query(&free, &total);
        }
    });
    std::thread third([&] {
        cudaStream_t stream;
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        for (size_t free, total; wanted != 0 && arguments[1] == std::string("query");) query(&free, &total);
        while (wanted != 0) {
            busy<<<1, 1, 0, stream>>>(100'000'000);
            CHECK(cudaStreamSynchronize(stream));
        }
    });
    auto launch = [&](int next, int millis) {
        for (wanted = next; blocks != next;) usleep(100);
        usleep(1000 * millis);
    };
    for (int turn = 0; turn < 20; turn++) {
        launch(4, 0);
        CHECK(cudaProfilerStart());
        launch(3, 40);
        launch(4, 0);
        CHECK(cudaProfilerStop());
        launch(2, 40);
    }
    wanted = 0;
    launcher.join();
    third.join();
    CHECK(cudaDeviceSynchronize());
    std::printf("%ld\n", recorded);
}
