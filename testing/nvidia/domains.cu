// domains driver|managed|graph|paced: known amounts of work for the checks in domains.py.

#include <cuda.h>

#include <string>

#include "check.h"

#define DRIVER(call) CHECK(static_cast<cudaError_t>(call))

__global__ void empty() {}

__global__ void add_one(char* bytes) { bytes[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

__global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}

// Uses nothing of the runtime, which would make calls of its own.
static void driver() {
    CUdevice device;
    CUcontext context;
    CUdeviceptr memory;
    size_t free_bytes, all_bytes;
    int lowest, highest;
    DRIVER(cuInit(0));
    DRIVER(cuDeviceGet(&device, 0));
    DRIVER(cuDevicePrimaryCtxRetain(&context, device));
    DRIVER(cuCtxSetCurrent(context));
    for (int i = 0; i < 5; i++) DRIVER(cuCtxGetStreamPriorityRange(&lowest, &highest));
    for (int i = 0; i < 3; i++) DRIVER(cuMemGetInfo(&free_bytes, &all_bytes));
    DRIVER(cuMemAlloc(&memory, 4096));
    DRIVER(cuMemcpyHtoD(memory, &lowest, sizeof lowest));
    DRIVER(cuCtxSynchronize());
    DRIVER(cuMemFree(memory));
}

// 8 MiB go to the GPU and back by faults, and 4 MiB go there by a prefetch. Prints both addresses,
// and the times before and after.
static void managed() {
    const size_t faulted_bytes = 8 << 20, fetched_bytes = 4 << 20;
    char *faulted, *fetched;
    size_t free_bytes, all_bytes;
    long start = now();
    // More managed memory than the GPU has free can hang it.
    CHECK(cudaMemGetInfo(&free_bytes, &all_bytes));
    assert(free_bytes > 1 << 30);
    CHECK(cudaMallocManaged(&faulted, faulted_bytes));
    CHECK(cudaMallocManaged(&fetched, fetched_bytes));
    memset(faulted, 1, faulted_bytes);
    memset(fetched, 1, fetched_bytes);
    add_one<<<faulted_bytes / 256, 256>>>(faulted);
#if CUDART_VERSION >= 13000
    CHECK(cudaMemPrefetchAsync(fetched, fetched_bytes, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0));
#else
    CHECK(cudaMemPrefetchAsync(fetched, fetched_bytes, 0));
#endif
    CHECK(cudaDeviceSynchronize());
    for (size_t at = 0; at < faulted_bytes; at += 4096) assert(faulted[at] == 2);
    CHECK(cudaDeviceSynchronize());
    printf("%zu %zu %ld %ld\n", size_t(faulted), size_t(fetched), start, now());
}

// Three launches of three kernels, the second of which outlasts several flushes.
static void graph() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    empty<<<1, 1, 0, stream>>>();
    spin<<<1, 1, 0, stream>>>(800'000'000);
    empty<<<1, 1, 0, stream>>>();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 3; i++) CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
}

// Kernel N has N blocks. Prints how many milliseconds after the start each was launched.
static void paced() {
    long start = now();
    empty<<<1000, 1>>>();
    CHECK(cudaDeviceSynchronize());
    for (int blocks = 1; blocks <= 300; blocks++) {
        printf("%ld\n", (now() - start) / 1'000'000);
        empty<<<blocks, 1>>>();
        usleep(10'000);
    }
    CHECK(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
    std::string which = argv[argc - 1];
    which == "driver" ? driver() : which == "managed" ? managed() : which == "graph" ? graph() : paced();
}
