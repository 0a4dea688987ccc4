#pragma once

#include <cuda_runtime.h>
#include <time.h>

#include <cstdio>
#include <cstdlib>

// Ends the program if a CUDA call fails.
#define CHECK(call)                                                                \
    do {                                                                           \
        if (cudaError_t status = (call); status != cudaSuccess) {                  \
            std::fprintf(stderr, "%s:%d: %s gave %s\n", __FILE__, __LINE__, #call, \
                         cudaGetErrorName(status));                                \
            std::exit(1);                                                          \
        }                                                                          \
    } while (false)

inline long now() {
    timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}
