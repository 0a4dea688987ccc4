// A little of everything that a system trace has: markers, copies, two streams and a graph.

#include <vector>

#include "../markers/roctx.h"
#include "check.h"

__global__ void saxpy(float a, const float* x, float* y) { y[threadIdx.x] += a * x[threadIdx.x]; }

constexpr size_t BYTES = 4 << 20;

int main() {
    int devices;
    CHECK(hipGetDeviceCount(&devices));
    CHECK(hipSetDevice(devices - 1));
    uint64_t run = roctxRangeStartA("whole run");
    std::vector<char> host(BYTES);
    float* data;
    CHECK(hipMalloc(&data, BYTES));
    CHECK(hipMemcpy(data, host.data(), BYTES, hipMemcpyHostToDevice));

    hipStream_t streams[2];
    for (auto& stream : streams) CHECK(hipStreamCreate(&stream));
    for (int step = 0; step < 5; step++) {
        roctxRangePushA("step");
        for (auto stream : streams) saxpy<<<100 + step, 256, 0, stream>>>(2, data, data);
        CHECK(hipDeviceSynchronize());
        roctxMarkA("step done");
        roctxRangePop();
    }

    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamBeginCapture(streams[0], hipStreamCaptureModeGlobal));
    saxpy<<<7, 64, 0, streams[0]>>>(2, data, data);
    CHECK(hipStreamEndCapture(streams[0], &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int i = 0; i < 3; i++) CHECK(hipGraphLaunch(executable, streams[0]));
    CHECK(hipStreamSynchronize(streams[0]));

    CHECK(hipMemcpy(host.data(), data, BYTES, hipMemcpyDeviceToHost));
    CHECK(hipFree(data));
    roctxRangeStop(run);
}
