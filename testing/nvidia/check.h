#pragma once

#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "../workloads/lives/life.h"

// Ends the program if a CUDA call fails.
#define CHECK(call)                                                                \
    do {                                                                           \
        if (cudaError_t status = (call); status != cudaSuccess) {                  \
            std::fprintf(stderr, "%s:%d: %s gave %s\n", __FILE__, __LINE__, #call, \
                         cudaGetErrorName(status));                                \
            std::exit(1);                                                          \
        }                                                                          \
    } while (false)
