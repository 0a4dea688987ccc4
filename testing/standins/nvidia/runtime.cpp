// The stand-in for libcupti, with a little of the CUDA runtime whose calls and kernels it reports.
//
// It does as CUPTI 13.0 did on an H200: it borrows a buffer at the first record, and after a fault
// the kernels that had not been flushed have no times. A kernel is over as soon as it is launched,
// but for one named "endless". A graph has two kernels, "first" and "second".
//
// If it sees the entry of a call of the driver and not its exit, all that thread's later calls have
// one correlation. It sees those functions that have records or callbacks enabled. A call that the
// runtime makes has callbacks, but no record. It has none at its entry once the runtime's function has
// twice been switched off during a call.

#define STANDIN_CALLS_BACK
#include "cupti.cpp"

#include <unistd.h>

#include <atomic>

#include "runtime.h"

extern "C" CUresult standin_sticky_error;
extern "C" int standin_has_shut_down, standin_is_initialised, standin_has_context;

namespace {

const auto CONTEXT = CUcontext(8);
constexpr uint32_t CONTEXT_ID = 1, GRAPH = 2, EXECUTABLE = 3, FIRST_NODE = 20, FIRST_CLONE = 30;

std::atomic<uint32_t> correlations;
std::atomic<int> interruptions[CUPTI_RUNTIME_TRACE_CBID_SIZE];
std::atomic<bool> withholds_times, is_busy;
thread_local uint32_t correlation;
// The runtime's function that the thread is in, or 0.
thread_local uint32_t runtime_function;
thread_local int open_driver_calls;
thread_local CUpti_ActivityAPI last_call;

#define NUMBER(name) CUPTI_RUNTIME_TRACE_CBID_##name
#define FUNCTION(name) {{CUPTI_CB_DOMAIN_RUNTIME_API, NUMBER(name)}, #name}
#define DRIVERS(name) {{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name}, #name}

[[gnu::used]] const bool ARE_NAMED = (functions = {FUNCTION(cudaLaunchKernel_v7000), FUNCTION(cudaMalloc_v3020),
    FUNCTION(cudaDeviceSynchronize_v3020), FUNCTION(cudaStreamSynchronize_v3020), FUNCTION(cudaStreamQuery_v3020),
    FUNCTION(cudaGraphInstantiateWithFlags_v11040), FUNCTION(cudaGraphLaunch_v10000), DRIVERS(cuLaunchKernel),
    DRIVERS(cuCtxSynchronize), DRIVERS(cuDeviceTotalMem_v2), DRIVERS(cuDevicePrimaryCtxRetain),
    DRIVERS(cuProfilerStart), DRIVERS(cuProfilerStop), DRIVERS(cuProfilerInitialize), FUNCTION(cudaProfilerInitialize_v4000),
    FUNCTION(cudaProfilerStart_v4000), FUNCTION(cudaProfilerStop_v4000)}, true);

uint64_t now() { return read_clock ? read_clock() : 1; }

template <typename T>
void report(const T& fields, const char* name = "", bool is_finished = true) {
    Record record{std::string(reinterpret_cast<const char*>(&fields), sizeof fields), name, is_finished};
    std::lock_guard guard(mutex);
    if (is_enabled(record)) add(record);
}

bool is_seen(CUpti_ActivityKind kind, CUpti_CallbackDomain domain, uint32_t function) {
    CUpti_ActivityAPI fields{};
    fields.kind = kind, fields.cbid = function;
    Record record{std::string(reinterpret_cast<const char*>(&fields), sizeof fields), ""};
    std::lock_guard guard(mutex);
    return is_enabled(record) || wanted.count({domain, function});
}

template <typename Body>
cudaError_t call(uint32_t function, const void* parameters, Body body) {
    cudaError_t result = cudaSuccess;
    uint64_t scratch = 0;
    if (!open_driver_calls) correlation = ++correlations;
    CUpti_ActivityAPI record{CUPTI_ACTIVITY_KIND_RUNTIME, function, now(), 0, uint32_t(getpid()), uint32_t(gettid()), correlation, 0};
    CUpti_CallbackData site{CUPTI_API_ENTER, "", parameters, &result, nullptr, CONTEXT, CONTEXT_ID, &scratch, correlation};
    auto is_on = [&] { return is_seen(CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API, function); };
    bool was_on = is_on();
    call_back(CUPTI_CB_DOMAIN_RUNTIME_API, function, &site);
    runtime_function = function;
    result = standin_has_shut_down ? cudaErrorCudartUnloading : standin_sticky_error ? cudaError_t(standin_sticky_error) : body();
    runtime_function = 0;
    interruptions[function] += was_on && !is_on();
    site.callbackSite = CUPTI_API_EXIT;
    is_at_exit_of_call = true;
    call_back(CUPTI_CB_DOMAIN_RUNTIME_API, function, &site);
    is_at_exit_of_call = false;
    record.end = now(), record.returnValue = result;
    report(last_call = record);
    return result;
}

template <typename Body>
void call_driver(uint32_t function, Body body, int entry_millis = 0) {
    auto is_on = [&] { return is_seen(CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API, function); };
    if (!is_on()) return void(body());
    if (!open_driver_calls++ && !runtime_function) correlation = ++correlations;
    if (entry_millis) usleep(1000 * entry_millis);
    CUresult result = CUDA_SUCCESS;
    uint64_t scratch = 0;
    CUpti_ActivityAPI record{CUPTI_ACTIVITY_KIND_DRIVER, function, now(), 0, uint32_t(getpid()), uint32_t(gettid()), correlation, 0};
    CUpti_CallbackData site{CUPTI_API_ENTER, "", nullptr, &result, nullptr, CONTEXT, CONTEXT_ID, &scratch, correlation};
    if (interruptions[runtime_function] < 2) call_back(CUPTI_CB_DOMAIN_DRIVER_API, function, &site);
    body();
    if (!is_on()) return;
    site.callbackSite = CUPTI_API_EXIT;
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, function, &site);
    open_driver_calls--;
    record.end = now();
    if (!runtime_function) report(record);
}

cudaError_t run(const char* name, cudaStream_t stream, uint64_t node = 0) {
    CUpti_ActivityKernel9 kernel{};
    kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, kernel.correlationId = correlation, kernel.contextId = CONTEXT_ID;
    kernel.start = now(), kernel.end = now() + 1;
    kernel.gridX = kernel.gridY = kernel.gridZ = kernel.blockX = kernel.blockY = kernel.blockZ = 1;
    kernel.graphNodeId = node, kernel.graphId = node ? EXECUTABLE : 0;
    cuptiGetStreamIdEx(CONTEXT, stream, 0, &kernel.streamId);
    if (!std::strcmp(name, "endless")) is_busy = true;
    report(kernel, name, !is_busy && !withholds_times);
    return cudaSuccess;
}

cudaError_t wait_for_gpu() {
    while (is_busy) pause();
    return cudaSuccess;
}

void tell_of_resource(uint32_t event, void* descriptor) {
    CUpti_ResourceData resource{CONTEXT, {}, descriptor};
    call_back(CUPTI_CB_DOMAIN_RESOURCE, event, &resource);
}

void report_device() {
    CUdevice first;
    cuDeviceGet(&first, 0);
    CUpti_ActivityDevice5 device{};
    device.kind = CUPTI_ACTIVITY_KIND_DEVICE, device.isCudaVisible = 1, device.computeCapabilityMajor = 9;
    cuDeviceGetUuid(&device.uuid, first);
    report(device, "A stand-in");
}

}  // namespace

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) {
    CUptiResult result = cuptiActivityEnable(kind);
    if (kind == CUPTI_ACTIVITY_KIND_DEVICE) report_device();
    return result;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3, dim3, void**, size_t, cudaStream_t stream) {
    auto launch = [&] { run(static_cast<const char*>(kernel), stream); };
    return call(NUMBER(cudaLaunchKernel_v7000), nullptr,
                [&] { return call_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, launch), cudaSuccess; });
}

void standin_switch_profiler(bool on) {
    uint32_t drivers = on ? CUPTI_DRIVER_TRACE_CBID_cuProfilerStart : CUPTI_DRIVER_TRACE_CBID_cuProfilerStop;
    call(on ? NUMBER(cudaProfilerStart_v4000) : NUMBER(cudaProfilerStop_v4000), nullptr,
         [&] { return call_driver(drivers, [] {}), cudaSuccess; });
}

cudaError_t cudaMalloc(void**, size_t bytes) {
    return call(NUMBER(cudaMalloc_v3020), nullptr, [&] { return bytes >> 40 ? cudaErrorMemoryAllocation : cudaSuccess; });
}

cudaError_t cudaDeviceSynchronize() { return call(NUMBER(cudaDeviceSynchronize_v3020), nullptr, wait_for_gpu); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    cudaStreamSynchronize_v3020_params parameters{stream};
    return call(NUMBER(cudaStreamSynchronize_v3020), &parameters, wait_for_gpu);
}

cudaError_t cudaStreamQuery(cudaStream_t) {
    return call(NUMBER(cudaStreamQuery_v3020), nullptr, [] { return is_busy ? cudaErrorNotReady : cudaSuccess; });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t*, cudaGraph_t, unsigned long long) {
    return call(NUMBER(cudaGraphInstantiateWithFlags_v11040), nullptr, [] {
        CUpti_GraphData data{};
        data.graph = CUgraph(GRAPH), data.graphExec = CUgraphExec(EXECUTABLE);
        for (uintptr_t node : {0, 1}) {
            data.node = CUgraphNode(FIRST_NODE + node);
            tell_of_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
            data.originalNode = data.node, data.node = CUgraphNode(FIRST_CLONE + node);
            tell_of_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, &data);
        }
        tell_of_resource(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED, &data);
        return cudaSuccess;
    });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t stream) {
    return call(NUMBER(cudaGraphLaunch_v10000), nullptr,
                [&] { return run("first", stream, FIRST_CLONE), run("second", stream, FIRST_CLONE + 1); });
}

void standin_initialise() {
    cuInit(0);
    standin_is_initialised = true;
    report_device();
    tell_of_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
}

void standin_make_context() {
    std::unique_lock guard(mutex);
    unready = {CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_ACTIVITY_KIND_RUNTIME};
    for (auto [kind, function] : enabled) unready.erase(kind);
    guard.unlock();
    tell_of_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, nullptr);
    standin_has_context = true;
}

void standin_call_driver(const char* name, int millis, int entry_millis) {
    auto is_named = [&](auto& function) { return !std::strcmp(function.second, name); };
    auto function = std::find_if(functions.begin(), functions.end(), is_named);
    assert(function != functions.end());
    call_driver(function->first.second, [&] { if (millis) usleep(1000 * millis); }, entry_millis);
}

void standin_repeat_call() {
    CUpti_ActivityAPI outer = last_call;
    outer.start--, outer.end++;
    report(outer);
}

void standin_withhold_times() { withholds_times = true; }
void standin_fault(cudaError_t error) { standin_sticky_error = CUresult(error); }
void standin_shut_down() { standin_has_shut_down = is_dead = true; }

void standin_fatal_error(CUptiResult result, const char* message) {
    CUpti_StateData data{};
    data.notification = {result, message};
    call_back(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    // A call that the client had begun is still answered.
    usleep(50'000);
    std::lock_guard guard(mutex);
    forget_client();
    is_dead = true;
}

void standin_await_flush() {
    for (std::unique_lock guard(mutex); buffer; guard.lock()) guard.unlock(), usleep(1000);
}

int standin_count_callbacks() {
    std::lock_guard guard(mutex);
    return wanted.size();
}

void standin_state(int state[3]) {
    std::lock_guard guard(mutex);
    state[0] = finalisations, state[1] = subscriber != nullptr, state[2] = enabled.size();
}
