// graphs COUNT
//
// Behind a kernel that is 99 wide, launches a graph of two kernels and one of three, COUNT times
// each. One more launch fails.

#include <cassert>

#include "check.h"

__global__ void empty() {}

static hipGraphExec_t make(hipStream_t stream, int kernels) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int node = 0; node < kernels; node++) empty<<<kernels * 10 + node, 1, 0, stream>>>();
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    return executable;
}

int main(int, char** argv) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    hipGraphExec_t executables[] = {make(stream, 2), make(stream, 3)};
    empty<<<99, 1, 0, stream>>>();
    for (int i = 0; i < 2 * std::atoi(argv[1]); i++) CHECK(hipGraphLaunch(executables[i % 2], stream));
    assert(hipGraphLaunch(nullptr, stream) != hipSuccess);
    CHECK(hipStreamSynchronize(stream));
}
