// A library for scripts to launch from. A kernel is known by its number of workgroups.

#include "check.h"

__global__ void work() {}

namespace {

hipStream_t stream() {
    static hipStream_t only = [] {
        hipStream_t made;
        CHECK(hipStreamCreate(&made));
        return made;
    }();
    return only;
}

hipGraphExec_t executable;

}  // namespace

extern "C" {

void launch(int workgroups) {
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(work), workgroups, 1, nullptr, 0, stream()));
}

void drain() { CHECK(hipStreamSynchronize(stream())); }

void begin_capture() { CHECK(hipStreamBeginCapture(stream(), hipStreamCaptureModeGlobal)); }

void end_capture() {
    hipGraph_t graph;
    CHECK(hipStreamEndCapture(stream(), &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
}

void replay() { CHECK(hipGraphLaunch(executable, stream())); }
}
