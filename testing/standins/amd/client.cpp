// Another client of rocprofiler-sdk, which at the end says what it saw.
//
// It exports rocprofiler_configure, as the tools in ROCP_TOOL_LIBRARIES do. With FORCES it registers
// itself as it is loaded instead, as Kineto, Proton and JAX do.

#include <atomic>
#include <cstdio>

#include "sdk/untrimmed.h"

namespace {

std::atomic<long> launches, dispatches;

void count(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t*, void* total) {
    if (record.phase == ROCPROFILER_CALLBACK_PHASE_ENTER) ++*static_cast<std::atomic<long>*>(total);
}

int initialize(rocprofiler_client_finalize_t, void*) {
    rocprofiler_context_id_t context{};
    rocprofiler_tracing_operation_t launch = ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel;
    rocprofiler_create_context(&context);
    rocprofiler_configure_callback_tracing_service(
        context, ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, &launch, 1, count, &launches);
    rocprofiler_configure_callback_tracing_service(
        context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, nullptr, 0, count, &dispatches);
    return rocprofiler_start_context(context);
}

void finalize(void*) {
    std::fprintf(stderr, "client: launches=%ld dispatches=%ld\n", launches.load(), dispatches.load());
}

rocprofiler_tool_configure_result_t* configure(uint32_t, const char*, uint32_t,
                                               rocprofiler_client_id_t*) {
    static rocprofiler_tool_configure_result_t tool{sizeof tool, initialize, finalize, nullptr};
    return &tool;
}

}  // namespace

#ifdef FORCES
[[gnu::constructor]] static void force() {
    if (rocprofiler_force_configure(configure)) std::fputs("client: refused\n", stderr);
}
#else
rocprofiler_tool_configure_result_t* rocprofiler_configure(uint32_t version, const char* text,
                                                           uint32_t priority,
                                                           rocprofiler_client_id_t* id) {
    return configure(version, text, priority, id);
}
#endif
