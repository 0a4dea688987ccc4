// A little of everything that a HIP program does, on two GPUs.
//
// It prints a line of JSON for each launch, copy and timing, for tests to hold a profile against.
// Every launch has a grid of its own, and every copy a size of its own.

#include <hip/hip_runtime.h>
// Not before the runtime's header.
#include <hip/hip_ext.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#include "check.h"

__global__ void plain(float* data) { data[threadIdx.x] += 1; }

template <typename T, int Factor>
__global__ void scale(float* data) {
    data[threadIdx.x] = static_cast<T>(data[threadIdx.x]) * Factor;
}

// Has 1024 bytes of static LDS, and gets dynamic LDS too.
__global__ void with_lds(float* data) {
    __shared__ float fixed[256];
    extern __shared__ float sized_at_launch[];
    fixed[threadIdx.x] = sized_at_launch[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = fixed[threadIdx.x ^ 1] + sized_at_launch[threadIdx.x ^ 2];
}

// Has an array that cannot be kept in registers.
__global__ void with_scratch(float* data) {
    volatile float spilled[200];
    for (int i = 0; i < 200; i++) spilled[i] = data[i];
    data[threadIdx.x] = spilled[threadIdx.x];
}

namespace {

constexpr size_t MiB = 1 << 20;
constexpr size_t BUFFER_BYTES = 16 * MiB;

// A stream of the calling thread's device, and device memory to work on.
struct Lane {
    int device;
    const char* label;
    hipStream_t stream = nullptr;
    float* data = nullptr;

    Lane(int device, const char* label) : device(device), label(label) {
        CHECK(hipSetDevice(device));
        if (std::strcmp(label, "null") != 0) CHECK(hipStreamCreate(&stream));
        CHECK(hipMalloc(&data, BUFFER_BYTES));
    }

    ~Lane() {
        CHECK(hipStreamSynchronize(stream));
        CHECK(hipFree(data));
        if (stream) CHECK(hipStreamDestroy(stream));
    }
};

const char* json(bool value) { return value ? "true" : "false"; }

unsigned unused_width() {
    static std::atomic<unsigned> next{101};
    return next++;
}

struct Launch {
    const char* name;
    void (*kernel)(float*);
    dim3 block = 64;
    unsigned dynamic_lds = 0;
    dim3 grid{unused_width(), 3, 2};

    void enqueue(const Lane& lane) const {
        kernel<<<grid, block, dynamic_lds, lane.stream>>>(lane.data);
        CHECK(hipGetLastError());
    }

    void report(const Lane& lane, bool in_graph = false) const {
        std::printf(R"({"launch":{"kernel":"%s","device":%d,"stream":"%s","thread":%d,)"
                    R"("grid":[%u,%u,%u],"block":[%u,%u,%u],"dynamic_lds":%u,"in_graph":%s}})" "\n",
                    name, lane.device, lane.label, gettid(), grid.x, grid.y, grid.z, block.x,
                    block.y, block.z, dynamic_lds, json(in_graph));
    }

    void run(const Lane& lane) const {
        enqueue(lane);
        report(lane);
    }
};

void launch_each_kernel(const Lane& lane) {
    Launch{"plain", plain}.run(lane);
    Launch{"scale<float, 4>", scale<float, 4>, dim3(16, 4, 2)}.run(lane);
    Launch{"scale<int, 7>", scale<int, 7>, dim3(32, 2)}.run(lane);
    Launch{"with_lds", with_lds, 128, 2048}.run(lane);
    Launch{"with_scratch", with_scratch}.run(lane);
}

void copy(const Lane& lane, char* host, size_t bytes, bool upload, bool pinned, bool asynchronous) {
    void *to = lane.data, *from = host;
    if (!upload) std::swap(to, from);
    hipMemcpyKind kind = upload ? hipMemcpyHostToDevice : hipMemcpyDeviceToHost;
    CHECK(asynchronous ? hipMemcpyAsync(to, from, bytes, kind, lane.stream)
                       : hipMemcpy(to, from, bytes, kind));
    std::printf(R"({"copy":{"bytes":%zu,"direction":"%s","device":%d,"stream":"%s","thread":%d,)"
                R"("pinned":%s,"asynchronous":%s}})" "\n",
                bytes, upload ? "host_to_device" : "device_to_host", lane.device,
                asynchronous ? lane.label : "null", gettid(), json(pinned), json(asynchronous));
}

// Sends data to the device, launches a kernel that leaves the data's end alone, and says whether
// the end came back. It does not where HIP copies with a kernel and kernels are only simulated.
void round_trip(const Lane& lane, size_t bytes, bool pinned, bool asynchronous) {
    std::vector<char> pageable(pinned ? 0 : 2 * bytes);
    char* sent = pageable.data();
    if (pinned) CHECK(hipHostMalloc(&sent, 2 * bytes));
    char* received = sent + bytes;
    for (size_t i = 0; i < bytes; i++) sent[i] = i % 251;

    size_t returned = bytes - 4096;
    copy(lane, sent, bytes, true, pinned, asynchronous);
    Launch{"plain", plain}.run(lane);
    copy(lane, received, returned, false, pinned, asynchronous);
    CHECK(hipStreamSynchronize(lane.stream));
    bool intact = std::memcmp(sent + MiB, received + MiB, returned - MiB) == 0;
    std::printf(R"({"intact":%s})" "\n", json(intact));
    if (pinned) CHECK(hipHostFree(sent));
}

void download(const Lane& lane, size_t bytes) {
    char* host;
    CHECK(hipHostMalloc(&host, bytes));
    copy(lane, host, bytes, /*upload=*/false, /*pinned=*/true, /*asynchronous=*/true);
    CHECK(hipStreamSynchronize(lane.stream));
    CHECK(hipHostFree(host));
}

// Times a kernel with events: given to the launch if `attached`, or else recorded around it.
void time_kernel(const Lane& lane, bool attached) {
    hipEvent_t start, stop;
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    Launch launch{"plain", plain};
    if (attached) {
        float* data = lane.data;
        void* arguments[] = {&data};
        CHECK(hipExtLaunchKernel(reinterpret_cast<const void*>(launch.kernel), launch.grid,
                                 launch.block, arguments, 0, lane.stream, start, stop, 0));
    } else {
        CHECK(hipEventRecord(start, lane.stream));
        launch.enqueue(lane);
        CHECK(hipEventRecord(stop, lane.stream));
    }
    launch.report(lane);

    float milliseconds;
    CHECK(hipEventSynchronize(stop));
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));
    std::printf(R"({"timing":{"grid":[%u,%u,%u],"milliseconds":%.9g,"attached":%s}})" "\n",
                launch.grid.x, launch.grid.y, launch.grid.z, milliseconds, json(attached));
    CHECK(hipEventDestroy(start));
    CHECK(hipEventDestroy(stop));
}

void hand_over(const Lane& first, const Lane& second) {
    hipEvent_t done;
    CHECK(hipEventCreate(&done));
    Launch{"plain", plain}.run(first);
    CHECK(hipEventRecord(done, first.stream));
    CHECK(hipStreamWaitEvent(second.stream, done, 0));
    Launch{"plain", plain}.run(second);
    CHECK(hipStreamSynchronize(second.stream));
    CHECK(hipEventDestroy(done));
}

void replay_graph(const Lane& lane) {
    const Launch nodes[] = {
        {"plain", plain}, {"scale<float, 4>", scale<float, 4>}, {"scale<int, 7>", scale<int, 7>}};
    hipGraph_t graph;
    CHECK(hipStreamBeginCapture(lane.stream, hipStreamCaptureModeGlobal));
    for (const Launch& node : nodes) node.enqueue(lane);
    CHECK(hipStreamEndCapture(lane.stream, &graph));

    hipGraphExec_t executable;
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int replay = 0; replay < 2; replay++) {
        CHECK(hipGraphLaunch(executable, lane.stream));
        for (const Launch& node : nodes) node.report(lane, true);
    }
    CHECK(hipStreamSynchronize(lane.stream));
    CHECK(hipGraphExecDestroy(executable));
    CHECK(hipGraphDestroy(graph));
}

void work_in_threads() {
    auto work = [](int device, const char* label) { launch_each_kernel(Lane(device, label)); };
    std::thread workers[] = {std::thread(work, 0, "worker-0"), std::thread(work, 1, "worker-1"),
                             std::thread(work, 0, "worker-2")};
    for (auto& worker : workers) worker.join();
}

}  // namespace

int main() {
    {
        Lane null(0, "null"), a(0, "a"), b(0, "b");
        CHECK(hipMemset(null.data, 0, MiB));
        launch_each_kernel(null);
        round_trip(null, 5 * MiB, /*pinned=*/false, /*asynchronous=*/false);
        round_trip(null, 6 * MiB, /*pinned=*/true, /*asynchronous=*/false);
        round_trip(a, 7 * MiB, /*pinned=*/false, /*asynchronous=*/true);
        round_trip(a, 8 * MiB, /*pinned=*/true, /*asynchronous=*/true);
        download(b, 4 * MiB);
        hand_over(a, b);
        time_kernel(a, /*attached=*/false);
        time_kernel(b, /*attached=*/true);
        replay_graph(a);
    }
    {
        Lane c(1, "c");
        launch_each_kernel(c);
        round_trip(c, 9 * MiB, /*pinned=*/true, /*asynchronous=*/true);
    }
    work_in_threads();
    CHECK(hipDeviceSynchronize());
}
