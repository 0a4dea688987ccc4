// Does one of each thing that wavetap records of CUDA. No two have the same size.

#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <thread>
#include <vector>

#include "check.h"

template <int Factor>
__global__ void scale(float* data) {
    __shared__ float fixed[64];
    extern __shared__ float sized_at_launch[];
    fixed[threadIdx.x] = sized_at_launch[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = (fixed[threadIdx.x ^ 1] + sized_at_launch[threadIdx.x ^ 2]) * Factor;
}

__global__ void plain(float* data) { data[threadIdx.x] += 1; }

static void run_graph(float* data, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    plain<<<5, 32, 0, stream>>>(data);
    CHECK(cudaMemsetAsync(data, 0, 512, stream));
    plain<<<6, 32, 0, stream>>>(data);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 2; i++) CHECK(cudaGraphLaunch(executable, stream));
}

int main() {
    nvtxRangePushA("tour");
    float *data, *pinned;
    std::vector<float> pageable(1 << 18);
    cudaStream_t stream;
    CHECK(cudaMalloc(&data, 4 << 20));
    CHECK(cudaMallocHost(&pinned, 2 << 20));
    CHECK(cudaStreamCreate(&stream));

    CHECK(cudaMemcpy(data, pageable.data(), 1 << 20, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(data, 0, 3 << 10));
    scale<3><<<dim3(2, 3, 4), 64, 1024>>>(data);
    std::thread([&] { plain<<<3, 32, 0, stream>>>(data); }).join();
    cudaFunction_t function;
    void* arguments[] = {&data};
    CHECK(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(plain)));
    if (cuLaunchKernel(function, 4, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr) != CUDA_SUCCESS) return 1;
    run_graph(data, stream);
    CHECK(cudaMemcpyAsync(data + (1 << 19), data, 1 << 19, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaMemcpyAsync(pinned, data, 2 << 20, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    CHECK(cudaFree(data));
    nvtxRangePop();
    CHECK(cudaDeviceReset());
}
