// Resumes and pauses the profiler, with a step between each two of those. A step is a range that is
// named after its number, around a launch of that many blocks. The last launch is in no range.

#include <initializer_list>

#include "../markers/roctx.h"
#include "check.h"

__global__ void empty() {}

static void launch(unsigned blocks) {
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(empty), blocks, 1, nullptr, 0, nullptr));
}

int main() {
    int step = 0;
    for (auto control : {roctxProfilerResume, roctxProfilerResume, roctxProfilerPause, roctxProfilerPause,
                         roctxProfilerPause, roctxProfilerResume}) {
        char name[16];
        std::snprintf(name, sizeof name, "%d", ++step);
        roctxRangePushA(name);
        launch(step);
        roctxRangePop();
        control(0);
    }
    launch(7);
    CHECK(hipDeviceSynchronize());
}
