#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include "check.h"

#define GPU(name) cuda##name
#define PUSH nvtxRangePushA
#define POP nvtxRangePop

// It takes about 5 ms, so each step's kernels are still to run when its range ends.
__global__ void work() {
    for (long start = clock64(); clock64() - start < 10'000'000;) {}
}

#include "../workloads/control/steps.h"
