// server: says "ready", and then takes steps until its input ends. A step is a ROCTx range with an
// upload, a kernel, a graph of two more and a download. It says "right" if every step went right.
//
// A line of input is a command: "idle" and "work" stop and start the steps; "rate" stops them, and
// prints the nanoseconds of a launch; "trace" registers a tracer callback, which must keep its place.

#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>

#include "../hip/check.h"

extern "C" int roctxRangePushA(const char*);
extern "C" int roctxRangePop();
extern "C" uint64_t roctxRangeStartA(const char*);
extern "C" void roctxRangeStop(uint64_t);

__global__ void single() {}
__global__ void in_graph() {}

namespace {

hipStream_t stream;
hipGraphExec_t executable;
char *host, *device;
constexpr size_t BYTES = 1 << 20;
constexpr uint32_t OPERATIONS_DOMAIN = 2;
std::atomic<long> traced_calls;

void launch(void (*kernel)(), dim3 blocks = 1, dim3 threads = 1) {
    CHECK(hipLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, threads, nullptr, 0, stream));
}

void prepare() {
    hipGraph_t graph;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipHostMalloc(&host, BYTES));
    CHECK(hipMalloc(&device, BYTES));
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    launch(in_graph);
    launch(in_graph);
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
}

// Gives the depth that ROCTx says its range has.
int step() {
    int depth = roctxRangePushA("step");
    uint64_t upload = roctxRangeStartA("upload");
    CHECK(hipMemcpyAsync(device, host, BYTES, hipMemcpyHostToDevice, stream));
    roctxRangeStop(upload);
    launch(single, dim3(3, 2), 64);
    CHECK(hipGraphLaunch(executable, stream));
    CHECK(hipMemcpyAsync(host, device, BYTES / 2, hipMemcpyDeviceToHost, stream));
    CHECK(hipStreamSynchronize(stream));
    roctxRangePop();
    return depth;
}

// The best of some short bursts, since the simulated GPU competes for the processor.
double nanoseconds_per_launch() {
    using Clock = std::chrono::steady_clock;
    auto best = Clock::duration::max();
    for (int burst = 0; burst < 10; burst++) {
        auto start = Clock::now();
        for (int i = 0; i < 100; i++) launch(single);
        best = std::min(best, Clock::now() - start);
        CHECK(hipStreamSynchronize(stream));
    }
    return std::chrono::duration<double, std::nano>(best).count() / 100;
}

// Like a real profiler, it wants the GPU's work timed.
int count_call(uint32_t domain, uint32_t, void*) { return traced_calls++, domain != OPERATIONS_DOMAIN; }

// A debugger would open such a path as its own, and may then wait for ever on one of its pipes.
int is_in_proc(dl_phdr_info* library, size_t, void*) { return std::strncmp(library->dlpi_name, "/proc/", 6) == 0; }

}  // namespace

int main() {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setvbuf(stdin, nullptr, _IONBF, 0);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    prepare();
    roctxRangePushA("life");
    int depth = step();
    bool is_working = true, is_tracing = false;
    std::puts("ready");
    for (;;) {
        char line[16];
        pollfd input = {0, POLLIN, 0};
        int ready = poll(&input, 1, is_working ? 2 : -1);
        if (ready < 0) return std::perror("poll"), 1;
        if (ready == 0) {
            if (step() != depth) return 1;
            continue;
        }
        if (!std::fgets(line, sizeof line, stdin)) break;
        is_working = std::strcmp(line, "idle\n") != 0 && std::strcmp(line, "rate\n") != 0;
        if (std::strcmp(line, "trace\n") == 0) {
            auto set = dlsym(RTLD_DEFAULT, "hipRegisterTracerCallback");
            reinterpret_cast<void (*)(decltype(count_call))>(set)(count_call);
            is_tracing = true;
        }
        std::printf("%f\n", std::strcmp(line, "rate\n") == 0 ? nanoseconds_per_launch() : 0);
    }
    traced_calls = 0;
    step();
    CHECK(hipStreamDestroy(stream));
    std::puts(is_tracing == (traced_calls > 0) && !dl_iterate_phdr(is_in_proc, nullptr) ? "right" : "wrong");
}
