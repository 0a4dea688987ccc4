// breadth CODE_OBJECT [PART…]
//
// Ranges over HIP as real programs do, so that a profiler that harms any of them harms this. It
// prints the name of each part that it finishes, and the same whether it is profiled or not. Each
// part's kernels have their own number of blocks. CODE_OBJECT is module.hip, compiled.

#include <atomic>
#include <cassert>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

__global__ void empty() {}

namespace {

constexpr size_t MIB = 1 << 20;
const void* const EMPTY = reinterpret_cast<const void*>(empty);
const char* code_object;

void launch(unsigned blocks, hipStream_t stream) {
    CHECK(hipLaunchKernel(EMPTY, blocks, 1, nullptr, 0, stream));
}

struct Stream {
    hipStream_t handle;
    Stream() { CHECK(hipStreamCreateWithFlags(&handle, hipStreamNonBlocking)); }
    ~Stream() {
        CHECK(hipStreamSynchronize(handle));
        CHECK(hipStreamDestroy(handle));
    }
    operator hipStream_t() const { return handle; }
};

template <bool IS_PINNED> struct Buffer {
    char* bytes;
    explicit Buffer(size_t size) {
        void* memory;
        CHECK(IS_PINNED ? hipHostMalloc(&memory, size, 0) : hipMalloc(&memory, size));
        bytes = static_cast<char*>(memory);
    }
    ~Buffer() { CHECK(IS_PINNED ? hipHostFree(bytes) : hipFree(bytes)); }
};
using Pinned = Buffer<true>;
using OnGpu = Buffer<false>;

// HIP cuts this into many copies, which are all in flight at once.
void pageable() {
    constexpr size_t BYTES = 200 * MIB;
    std::vector<char> host(BYTES, 'p');
    OnGpu gpu(BYTES);
    Stream stream;
    CHECK(hipMemcpyAsync(gpu.bytes, host.data(), BYTES, hipMemcpyHostToDevice, stream));
    CHECK(hipMemcpyAsync(host.data(), gpu.bytes, BYTES / 8, hipMemcpyDeviceToHost, stream));
    CHECK(hipStreamSynchronize(stream));
    assert(host.front() == 'p' && host[BYTES / 8 - 1] == 'p');
}

// The kernels hold the copies back until all have been submitted.
void pinned() {
    constexpr int COPIES = 256;
    constexpr size_t BYTES = MIB / 4;
    Pinned host(COPIES * BYTES);
    OnGpu gpu(COPIES * BYTES);
    Stream streams[4];
    for (auto& stream : streams) launch(99, stream);
    for (int i = 0; i < COPIES; i++) {
        size_t at = i * BYTES;
        CHECK(hipMemcpyAsync(gpu.bytes + at, host.bytes + at, BYTES, hipMemcpyHostToDevice,
                             streams[i % 4]));
    }
}

void rectangles() {
    constexpr size_t SIDE = 512, DEPTH = 8;
    Pinned host(SIDE * SIDE * DEPTH);
    std::vector<char> pageable(SIDE * SIDE);
    OnGpu gpu(2 * SIDE * SIDE * DEPTH);
    Stream stream;
    for (char* from : {host.bytes, pageable.data()}) {
        CHECK(hipMemcpy2DAsync(gpu.bytes, 2 * SIDE, from, SIDE, SIDE, SIDE, hipMemcpyHostToDevice,
                               stream));
        CHECK(hipMemcpy2D(from, SIDE, gpu.bytes, 2 * SIDE, SIDE, SIDE, hipMemcpyDeviceToHost));
    }
    hipMemcpy3DParms box = {};
    box.srcPtr = make_hipPitchedPtr(host.bytes, SIDE, SIDE, SIDE);
    box.dstPtr = make_hipPitchedPtr(gpu.bytes, 2 * SIDE, SIDE, SIDE);
    box.extent = make_hipExtent(SIDE, SIDE, DEPTH);
    box.kind = hipMemcpyHostToDevice;
    for (int i = 0; i < 16; i++) CHECK(hipMemcpy3DAsync(&box, stream));
    CHECK(hipMemset2DAsync(gpu.bytes, 2 * SIDE, 0, SIDE, SIDE, stream));
}

void peers() {
    constexpr size_t BYTES = 8 * MIB;
    CHECK(hipSetDevice(1));
    OnGpu second(BYTES);
    CHECK(hipSetDevice(0));
    OnGpu first(BYTES);
    Stream stream;
    for (int i = 0; i < 8; i++) {
        CHECK(hipMemcpyPeerAsync(second.bytes, 1, first.bytes, 0, BYTES, stream));
    }
    CHECK(hipMemcpyPeer(first.bytes, 0, second.bytes, 1, BYTES));
}

// A GPU has one queue for these, which its runtime lends to all who ask.
void cooperative() {
    for (int device : {0, 1, 0}) {
        CHECK(hipSetDevice(device));
        Stream stream;
        for (hipStream_t on : {stream.handle, hipStream_t()}) {
            launch(11, on);
            CHECK(hipLaunchCooperativeKernel(EMPTY, 12, 1, nullptr, 0, on));
        }
        CHECK(hipDeviceSynchronize());
    }
}

void priorities() {
    int least, greatest;
    CHECK(hipDeviceGetStreamPriorityRange(&least, &greatest));
    hipStream_t streams[4];
    CHECK(hipStreamCreateWithPriority(&streams[0], hipStreamDefault, least));
    CHECK(hipStreamCreateWithPriority(&streams[1], hipStreamNonBlocking, greatest));
    const uint32_t masks[] = {0x0000ffff, 0xffff0000};
    for (int i : {0, 1}) CHECK(hipExtStreamCreateWithCUMask(&streams[2 + i], 1, &masks[i]));
    for (int i = 0; i < 40; i++) launch(13, streams[i % 4]);
    uint32_t mask = 0;
    CHECK(hipExtStreamGetCUMask(streams[3], 1, &mask));
    assert(mask == masks[1]);
    // Profiled or not, HIP 7.2 may deadlock in destroying a stream with a mask, so those stay.
    for (int i : {0, 1}) CHECK(hipStreamDestroy(streams[i]));
    CHECK(hipDeviceSynchronize());
}

// Two streams pass the work back and forth, and callbacks note the order in which it was done.
void events() {
    constexpr int TURNS = 40;
    static std::atomic<long> turn;
    auto in_turn = [](hipStream_t, hipError_t, void* own) { assert(turn++ == long(own)); };
    Pinned host(MIB);
    OnGpu gpu(MIB);
    Stream streams[2];
    hipEvent_t events[TURNS];
    for (long i = 0; i < TURNS; i++) {
        hipStream_t stream = streams[i % 2];
        CHECK(hipEventCreateWithFlags(&events[i], i % 4 == 1 ? hipEventDisableTiming : 0));
        if (i > 0) CHECK(hipStreamWaitEvent(stream, events[i - 1], 0));
        launch(14, stream);
        CHECK(hipMemcpyAsync(gpu.bytes, host.bytes, MIB, hipMemcpyHostToDevice, stream));
        CHECK(hipStreamAddCallback(stream, in_turn, reinterpret_cast<void*>(i), 0));
        CHECK(hipEventRecord(events[i], stream));
    }
    while (hipEventQuery(events[TURNS - 1]) == hipErrorNotReady) std::this_thread::yield();
    float milliseconds;
    CHECK(hipEventElapsedTime(&milliseconds, events[0], events[TURNS - 1]));
    assert(turn == TURNS && milliseconds > 0 && milliseconds < 100'000);
    for (auto event : events) CHECK(hipEventDestroy(event));
}

void pools() {
    hipMemPoolProps properties = {};
    properties.allocType = hipMemAllocationTypePinned;
    properties.location.type = hipMemLocationTypeDevice;
    hipMemPool_t pool;
    CHECK(hipMemPoolCreate(&pool, &properties));
    {
        Stream stream;
        for (int i = 0; i < 20; i++) {
            void* memory;
            size_t bytes = (i + 1) * MIB;
            CHECK(i % 2 ? hipMallocAsync(&memory, bytes, stream)
                        : hipMallocFromPoolAsync(&memory, bytes, pool, stream));
            launch(15, stream);
            CHECK(hipFreeAsync(memory, stream));
        }
    }
    CHECK(hipMemPoolTrimTo(pool, 0));
    CHECK(hipMemPoolDestroy(pool));
}

void managed() {
    void* memory;
    CHECK(hipMallocManaged(&memory, 4 * MIB));
    std::memset(memory, 'm', 4 * MIB);
    std::vector<char> registered(4 * MIB);
    CHECK(hipHostRegister(registered.data(), registered.size(), 0));
    OnGpu gpu(4 * MIB);
    launch(16, nullptr);
    CHECK(hipMemcpy(gpu.bytes, memory, 4 * MIB, hipMemcpyDefault));
    CHECK(hipMemcpy(registered.data(), gpu.bytes, 4 * MIB, hipMemcpyDefault));
    CHECK(hipHostUnregister(registered.data()));
    CHECK(hipFree(memory));
}

// Each load may put its code where the last one's was.
void modules() {
    OnGpu out(sizeof(int));
    void* arguments[] = {&out.bytes};
    for (int i = 0; i < 10; i++) {
        hipModule_t module;
        hipFunction_t function;
        CHECK(hipModuleLoad(&module, code_object));
        CHECK(hipModuleGetFunction(&function, module, "from_module"));
        CHECK(hipModuleLaunchKernel(function, 17, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
        CHECK(hipDeviceSynchronize());
        CHECK(hipModuleUnload(module));
    }
}

hipGraph_t capture(hipStream_t stream, unsigned blocks) {
    hipGraph_t graph;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 0; i < 3; i++) launch(blocks, stream);
    CHECK(hipStreamEndCapture(stream, &graph));
    return graph;
}

void graphs() {
    Stream stream;
    hipGraph_t graphs[] = {capture(stream, 18), capture(stream, 19)};
    hipGraphExec_t executable;
    CHECK(hipGraphInstantiate(&executable, graphs[0], nullptr, nullptr, 0));
    for (int i = 1; i <= 10; i++) {
        CHECK(hipGraphLaunch(executable, stream));
        CHECK(hipStreamSynchronize(stream));
        hipGraphNode_t culprit;
        hipGraphExecUpdateResult result;
        CHECK(hipGraphExecUpdate(executable, graphs[i % 2], &culprit, &result));
    }
    CHECK(hipGraphExecDestroy(executable));
    for (auto graph : graphs) CHECK(hipGraphDestroy(graph));
}

// Streams come and go, with their work still running, while other threads use theirs.
void churn() {
    Pinned host(MIB);
    OnGpu gpu(MIB);
    std::vector<std::thread> threads;
    for (int i = 0; i < 3; i++) {
        threads.emplace_back([&] {
            for (int round = 0; round < 15; round++) {
                hipStream_t stream;
                CHECK(hipStreamCreate(&stream));
                for (int i = 0; i < 10; i++) launch(20, stream);
                CHECK(hipMemcpyAsync(gpu.bytes, host.bytes, MIB, hipMemcpyHostToDevice, stream));
                CHECK(hipStreamDestroy(stream));
            }
        });
    }
    for (auto& thread : threads) thread.join();
    CHECK(hipDeviceSynchronize());
}

}  // namespace

int main(int argc, char** argv) {
    code_object = argv[1];
    const std::pair<std::string, void (*)()> parts[] = {
        {"pageable", pageable}, {"pinned", pinned},           {"rectangles", rectangles},
        {"peers", peers},       {"cooperative", cooperative}, {"priorities", priorities},
        {"events", events},     {"pools", pools},             {"managed", managed},
        {"modules", modules},   {"graphs", graphs},           {"churn", churn},
    };
    for (auto& [name, run] : parts) {
        bool is_wanted = argc == 2;
        for (int i = 2; i < argc; i++) is_wanted |= name == argv[i];
        if (!is_wanted) continue;
        run();
        std::puts(name.c_str());
    }
}
