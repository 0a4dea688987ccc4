// The few calls of HIP and HSA that the stand-in reports, and the names of its kinds.

#pragma once

#include <hip/amd_detail/hip_api_trace.hpp>
#include <rocprofiler-sdk/hip/runtime_api_id.h>

#include "runtime.h"

constexpr int HIP_EVENT = ROCPROFILER_CALLBACK_TRACING_LAST + 3;

// With WAVETAP_SIM_SDK_RENAMES, hipLaunchKernel passes for a function that only a later HIP has.
static std::map<std::pair<int, int>, const char*> function_names() {
    const char* launch = std::getenv("WAVETAP_SIM_SDK_RENAMES") ? "hipLaunchKernelLater" : "hipLaunchKernel";
    constexpr int AMD = ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API;
    return {{{ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel}, launch},
            {{AMD, 0}, "hsa_amd_memory_async_copy"},
            {{AMD, 1}, "hsa_amd_memory_async_copy_on_engine"},
            {{AMD, 2}, "hsa_amd_memory_async_copy_rect"},
            {{AMD, 3}, "hsa_amd_pointer_info"}};
}

template <int KIND, int OPERATION, class Result, class... Arguments>
void trace_calls(Result (*&slot)(Arguments...)) {
    static auto next = slot;
    slot = [](Arguments... arguments) {
        Trace trace(KIND, OPERATION);
        struct { uint64_t size, arguments[5], result; } payload{sizeof payload, {}, 0};
        trace.tell(ENTER, &payload);
        payload.result = next(arguments...);
        trace.tell(EXIT, &payload);
        return Result(payload.result);
    };
}

static void trace_hsa_calls(AmdExtTable& table) {
    constexpr int AMD = ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API;
    trace_calls<AMD, 0>(table.hsa_amd_memory_async_copy_fn);
    trace_calls<AMD, 1>(table.hsa_amd_memory_async_copy_on_engine_fn);
    trace_calls<AMD, 2>(table.hsa_amd_memory_async_copy_rect_fn);
    trace_calls<AMD, 3>(table.hsa_amd_pointer_info_fn);
}

// The call to record an event or to wait for one that the thread is in, until it has had a barrier.
static thread_local struct { int operation; hipEvent_t event; } event_call;

static void trace_hip_calls(HipDispatchTable& table) {
    trace_calls<ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel>(
        table.hipLaunchKernel_fn);
    static auto record = table.hipEventRecord_fn;
    static auto wait = table.hipStreamWaitEvent_fn;
    static auto end = [](hipError_t result) { return event_call = {}, result; };
    table.hipEventRecord_fn = [](hipEvent_t event, hipStream_t stream) {
        return event_call = {1, event}, end(record(event, stream));
    };
    table.hipStreamWaitEvent_fn = [](hipStream_t stream, hipEvent_t event, unsigned flags) {
        return event_call = {2, event}, end(wait(stream, event, flags));
    };
}

EXPORT rocprofiler_iterate_callback_tracing_kinds(rocprofiler_callback_tracing_kind_cb_t visit,
                                                  void* data) {
    int last = minor_version() >= 4 ? HIP_EVENT : ROCPROFILER_CALLBACK_TRACING_LAST - 1;
    for (int kind = 0; kind <= last && !visit(Kind(kind), data); kind++) {}
    return OK;
}

EXPORT rocprofiler_query_callback_tracing_kind_name(Kind kind, const char** name, uint64_t*) {
    *name = int(kind) == HIP_EVENT ? "HIP_EVENT" : "ANOTHER";
    return OK;
}

EXPORT rocprofiler_iterate_callback_tracing_kind_operations(
    Kind kind, rocprofiler_callback_tracing_kind_operation_cb_t visit, void* data) {
    for (auto& [key, name] : function_names()) {
        if (key.first == kind) visit(kind, key.second, data);
    }
    return OK;
}

EXPORT rocprofiler_query_callback_tracing_kind_operation_name(
    Kind kind, rocprofiler_tracing_operation_t operation, const char** name, uint64_t*) {
    *name = function_names().at({kind, operation});
    return OK;
}
