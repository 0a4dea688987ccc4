// Scales an array with a grid of 8 blocks, whatever the GPU. PyTorch would choose the grid itself.
// With --mended, there is a thread for each element. It has no ranges, so its steps are inferred.

#include <cstdio>
#include <string>

constexpr int SIZE = 1 << 24;

__global__ void scale(float* data, float factor) {
    for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < SIZE; at += gridDim.x * blockDim.x)
        data[at] *= factor;
}

int main(int count, char** arguments) {
    bool mended = count > 1 && std::string(arguments[1]) == "--mended";
    float* data;
    cudaMalloc(&data, SIZE * sizeof(float));
    cudaMemset(data, 0, SIZE * sizeof(float));

    int blocks = mended ? SIZE / 256 : 8;
    for (int step = 0; step < 50; step++) scale<<<blocks, 256>>>(data, 0.5f);
    cudaDeviceSynchronize();

    cudaError_t status = cudaGetLastError();
    if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
