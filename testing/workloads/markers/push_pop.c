// push_pop PAIRS
//
// Prints what a push and a pop cost: ROCTx's, or with -DNVTX, NVTX's.

#include <stdlib.h>

#include "cost.h"

#ifdef NVTX
#include <nvtx3/nvToolsExt.h>
#define PAIR(name) nvtxRangePushA(name), nvtxRangePop()
#else
#include "roctx.h"
#define PAIR(name) roctxRangePushA(name), roctxRangePop()
#endif

int main(int, char** argv) {
    const char* names[] = {"forward", "aten::addmm", "backward", "optimizer step, fused"};
    unsigned turn = 0;
    PRINT_COST(atol(argv[1]), PAIR(names[turn++ % 4]));
}
