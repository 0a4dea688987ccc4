#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

// Ends the program if a HIP call fails.
#define CHECK(call)                                                                    \
    do {                                                                               \
        if (hipError_t status = (call); status != hipSuccess) {                        \
            std::fprintf(stderr, "%s:%d: %s gave %s\n", __FILE__, __LINE__, #call,     \
                         hipGetErrorName(status));                                     \
            std::exit(1);                                                              \
        }                                                                              \
    } while (false)
