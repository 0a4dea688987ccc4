// Takes a scratch buffer in each step and frees it again. PyTorch's allocator would hide that.
// With --mended, one buffer serves all steps.

#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <string>

constexpr int SIZE = 1 << 26;

__global__ void smooth(const float* from, float* to) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    to[at] = (from[max(at - 1, 0)] + from[at] + from[min(at + 1, SIZE - 1)]) / 3;
}

int main(int count, char** arguments) {
    bool mended = count > 1 && std::string(arguments[1]) == "--mended";
    float *field, *scratch;
    cudaMalloc(&field, SIZE * sizeof(float));
    cudaMemset(field, 0, SIZE * sizeof(float));

    if (mended) cudaMalloc(&scratch, SIZE * sizeof(float));
    for (int step = 0; step < 50; step++) {
        nvtxRangePushA("step");
        if (!mended) cudaMalloc(&scratch, SIZE * sizeof(float));
        smooth<<<SIZE / 256, 256>>>(field, scratch);
        smooth<<<SIZE / 256, 256>>>(scratch, field);
        if (!mended) cudaFree(scratch);
        nvtxRangePop();
    }
    cudaDeviceSynchronize();

    cudaError_t status = cudaGetLastError();
    if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
