// Has the stand-in for RCCL launch a kernel in a collective, and another as a group ends.

#include <hip/hip_runtime.h>

extern "C" {
int ncclCommInitAll(void**, int, const int*);
int ncclAllReduce(const void*, void*, size_t, int, int, void*, hipStream_t);
int ncclGroupStart();
int ncclGroupEnd();
}

__global__ void reduce() {}

extern "C" void standin_launch() { reduce<<<1, 64>>>(); }

int main() {
    void* world;
    ncclCommInitAll(&world, 1, nullptr);
    ncclAllReduce(nullptr, nullptr, 1, 0, 0, world, nullptr);
    ncclGroupStart();
    ncclAllReduce(nullptr, nullptr, 1, 0, 0, world, nullptr);
    ncclGroupEnd();
    return hipDeviceSynchronize();
}
