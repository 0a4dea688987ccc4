// The code object that breadth.hip loads and unloads.

#include <hip/hip_runtime.h>

extern "C" __global__ void from_module(int* out) { *out = 1; }
