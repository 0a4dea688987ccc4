// counters known | hot | call | tour | many | collective
//
// Kernels whose work is known, for checking counters and PC samples.

#include <cuda.h>

#include <string>
#include <thread>
#include <vector>

#include "check.h"

constexpr size_t BYTES = size_t{4} << 30;
constexpr int SIDE = 4096, TILE = 128, DEPTH = 16, PATCH = 8;

extern "C" {

__global__ void copy(const float4* from, float4* to) {
    size_t at = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    to[at] = from[at];
}

// `a` is transposed. Each thread has a patch of the block's tile of `c`.
__global__ void __launch_bounds__(256, 2) product(const float* a, const float* b, float* c) {
    __shared__ __align__(16) float left[DEPTH][TILE], right[DEPTH][TILE];
    int row = threadIdx.x / 16 * 4, column = threadIdx.x % 16 * 4;
    auto spread = [](int index) { return index / 4 * 64 + index % 4; };
    float sums[PATCH][PATCH] = {};
    for (int start = 0; start < SIDE; start += DEPTH) {
#pragma unroll
        for (int step = 0; step < DEPTH; step += 2) {
            int k = step + threadIdx.x / TILE, at = threadIdx.x % TILE;
            left[k][at] = a[(start + k) * SIDE + blockIdx.y * TILE + at];
            right[k][at] = b[(start + k) * SIDE + blockIdx.x * TILE + at];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
#pragma unroll
            for (int n = 0; n < PATCH * PATCH; n++)
                sums[n / PATCH][n % PATCH] += left[k][row + spread(n / PATCH)] * right[k][column + spread(n % PATCH)];
        __syncthreads();
    }
    c += (blockIdx.y * TILE + row) * SIDE + blockIdx.x * TILE + column;
#pragma unroll
    for (int n = 0; n < PATCH * PATCH; n++) c[spread(n / PATCH) * SIDE + spread(n % PATCH)] = sums[n / PATCH][n % PATCH];
}

__global__ void doubles(double* values) {
    double x = values[threadIdx.x];
    for (int i = 0; i < 20000; i++) x = x * 0.999 + 0.5;
    values[threadIdx.x] = x;
}

__global__ void chase(unsigned* links) {
    unsigned at = 0;
    for (int i = 0; i < 2000; i++) at += links[at] + 1024;
    *links = at & 1;
}

__global__ void planted(float* values) {
    float x = values[threadIdx.x];
    for (int i = 0; i < 2000; i++) x = x * 0.999f + 0.5f;  // The warm line.
    for (int i = 0; i < 100000; i++) x = x * 0.998f + 0.25f;  // The hot line.
    for (int i = 0; i < 2000; i++) x = x * 0.997f + 0.125f;
    values[threadIdx.x] = x;
}

__noinline__ __device__ float helper(float x) {
    for (int i = 0; i < 100000; i++) x = x * 0.998f + 0.25f;  // The called line.
    return x;
}

__global__ void caller(float* values) { values[threadIdx.x] = helper(values[threadIdx.x]); }

// It takes long enough to be sampled.
__global__ void add(int* total) {
    for (long long began = clock64(); clock64() - began < 200000;) continue;
    atomicAdd(total, 1);
}

__global__ void empty() {}

// As a collective does, it waits for a kernel that is launched after it. It gives up after a while.
__global__ void ncclDevKernel_Generic(volatile int* words) {
    for (long long began = clock64(); !words[0] && clock64() - began < 2000000000;) continue;
    words[1] = words[0];
}

__global__ void ncclDevKernel_Peer(volatile int* words) { words[0] = 1; }

}  // extern "C"

template <typename T>
T* zeros(size_t bytes) {
    T* memory;
    CHECK(cudaMalloc(&memory, bytes));
    CHECK(cudaMemset(memory, 0, bytes));
    CHECK(cudaDeviceSynchronize());
    return memory;
}

void known() {
    float *from = zeros<float>(BYTES), *to = zeros<float>(BYTES);
    copy<<<BYTES / sizeof(float4) / 256, 256>>>((float4*)from, (float4*)to);
    product<<<dim3(SIDE / TILE, SIDE / TILE), 256>>>(from, from + SIDE * SIDE, to);
    doubles<<<2112, 256>>>((double*)to);
    chase<<<1, 1>>>((unsigned*)from);
}

// Launches `add` in each way, with as many blocks as tell the ways apart, and prints the total.
void tour() {
    int *total = zeros<int>(sizeof(int)), seen;
    float* values = zeros<float>(1024);
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    add<<<1, 1>>>(total);
    cudaLaunchConfig_t config{2, 1, 0, stream};
    CHECK(cudaLaunchKernelEx(&config, add, total));
    void* arguments[] = {&total};
    CHECK(cudaLaunchCooperativeKernel((void*)add, 3, 1, arguments, 0, stream));

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<4, 1, 0, stream>>>(total);
    planted<<<4, 32, 0, stream>>>(values);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaDeviceSynchronize());

    CUcontext second;
    if (cuCtxCreate(&second, nullptr, 0, 0) != CUDA_SUCCESS) std::exit(1);
    add<<<5, 1>>>(zeros<int>(sizeof(int)));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaSetDevice(0));
    add<<<6, 1>>>(total);
    cuCtxSetCurrent(second);
    add<<<7, 1>>>(zeros<int>(sizeof(int)));
    CHECK(cudaDeviceSynchronize());
    cuCtxDestroy(second);
    CHECK(cudaSetDevice(0));

    std::vector<std::thread> threads;
    for (int blocks = 8; blocks < 12; blocks++) threads.emplace_back([=] { add<<<blocks, 1, 0, cudaStreamPerThread>>>(total); });
    for (std::thread& thread : threads) thread.join();
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&seen, total, sizeof seen, cudaMemcpyDeviceToHost));
    std::printf("%d\n", seen);

    CHECK(cudaDeviceReset());
    add<<<12, 1>>>(zeros<int>(sizeof(int)));
}

// Prints whether the two halves of a collective met.
void collective() {
    int *words = zeros<int>(3 * sizeof(int)), met;
    cudaStream_t streams[2];
    for (auto& stream : streams) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    // To load a kernel waits for those that are running.
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, ncclDevKernel_Peer));
    add<<<1, 1, 0, streams[0]>>>(words + 2);
    ncclDevKernel_Generic<<<2, 1, 0, streams[0]>>>(words);
    ncclDevKernel_Peer<<<3, 1, 0, streams[1]>>>(words);
    CHECK(cudaDeviceSynchronize());
    add<<<4, 1, 0, streams[0]>>>(words + 2);
    CHECK(cudaMemcpy(&met, words + 1, sizeof met, cudaMemcpyDeviceToHost));
    std::printf("%d\n", met);
}

int main(int, char** argv) {
    std::string mode = argv[1];
    if (mode == "known") known();
    if (mode == "tour") tour();
    if (mode == "collective") collective();
    // One warp for each scheduler, since others would wait at the start while the oldest ran.
    if (mode == "hot") planted<<<64, 128>>>(zeros<float>(1024));
    if (mode == "call") caller<<<64, 128>>>(zeros<float>(1024));
    if (mode == "many")
        for (int i = 0; i < 100; i++) empty<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
}
