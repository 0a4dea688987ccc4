// What the stand-in needs of rocprofiler-sdk's API, and the trimmed headers in Triton's wheel leave
// out. Where a whole SDK's headers are at hand, those are used instead.

#pragma once

#include <rocprofiler-sdk/agent.h>
#include <rocprofiler-sdk/registration.h>

#if __has_include(<rocprofiler-sdk/rocprofiler.h>)
#include <rocprofiler-sdk/experimental/counters.h>
#include <rocprofiler-sdk/rocprofiler.h>
#else

// The trimmed copy of this one has lost its C linkage.
#include <rocprofiler-sdk/hip/api_args.h>
#include <rocprofiler-sdk/hip/runtime_api_id.h>
extern "C" {
#include <rocprofiler-sdk/callback_tracing.h>
}

#define PAYLOAD(name, ...)                              \
    struct rocprofiler_callback_tracing_##name##_data_t { \
        uint64_t size;                                  \
        __VA_ARGS__                                     \
    }
#define TIMES rocprofiler_timestamp_t start_timestamp, end_timestamp;

PAYLOAD(kernel_dispatch, TIMES rocprofiler_kernel_dispatch_info_t dispatch_info;);
PAYLOAD(memory_copy, TIMES rocprofiler_agent_id_t dst_agent_id, src_agent_id; uint64_t bytes;
        rocprofiler_address_t dst_address, src_address;);
PAYLOAD(memory_allocation, TIMES rocprofiler_agent_id_t agent_id; rocprofiler_address_t address;
        uint64_t allocation_size;);
PAYLOAD(scratch_memory, rocprofiler_agent_id_t agent_id; rocprofiler_queue_id_t queue_id;
        uint32_t flags, args_kind; struct { struct { uint64_t dispatch_id, size; } alloc_end; } args;);

struct rocprofiler_dispatch_counting_service_data_t {
    uint64_t size;
    rocprofiler_async_correlation_id_t correlation_id;
    TIMES
    rocprofiler_kernel_dispatch_info_t dispatch_info;
};

struct rocprofiler_counter_info_v1_t {
    uint64_t size;
    rocprofiler_counter_id_t id;
    const char *name, *description, *block, *expression;
    uint8_t flags;
    uint64_t dimensions_count;
    const rocprofiler_counter_record_dimension_info_t** dimensions;
};

#define FUNCTION(name, ...) extern "C" rocprofiler_status_t rocprofiler_##name(__VA_ARGS__)

using rocprofiler_dispatch_counting_service_cb_t = void (*)(
    rocprofiler_dispatch_counting_service_data_t, rocprofiler_counter_config_id_t*,
    rocprofiler_user_data_t*, void*);
using rocprofiler_dispatch_counting_record_cb_t = void (*)(
    rocprofiler_dispatch_counting_service_data_t, rocprofiler_counter_record_t*, size_t,
    rocprofiler_user_data_t, void*);
using rocprofiler_device_counting_service_cb_t = void (*)(
    rocprofiler_context_id_t, rocprofiler_agent_id_t,
    rocprofiler_status_t (*)(rocprofiler_context_id_t, rocprofiler_counter_config_id_t), void*);
using rocprofiler_available_counters_cb_t =
    rocprofiler_status_t (*)(rocprofiler_agent_id_t, rocprofiler_counter_id_t*, size_t, void*);
using rocprofiler_callback_tracing_kind_cb_t = int (*)(rocprofiler_callback_tracing_kind_t, void*);
using rocprofiler_callback_tracing_kind_operation_cb_t =
    int (*)(rocprofiler_callback_tracing_kind_t, rocprofiler_tracing_operation_t, void*);

FUNCTION(create_context, rocprofiler_context_id_t*);
FUNCTION(start_context, rocprofiler_context_id_t);
FUNCTION(stop_context, rocprofiler_context_id_t);
FUNCTION(iterate_callback_tracing_kinds, rocprofiler_callback_tracing_kind_cb_t, void*);
FUNCTION(iterate_callback_tracing_kind_operations, rocprofiler_callback_tracing_kind_t,
         rocprofiler_callback_tracing_kind_operation_cb_t, void*);
FUNCTION(query_callback_tracing_kind_name, rocprofiler_callback_tracing_kind_t, const char**,
         uint64_t*);
FUNCTION(query_callback_tracing_kind_operation_name, rocprofiler_callback_tracing_kind_t,
         rocprofiler_tracing_operation_t, const char**, uint64_t*);
FUNCTION(iterate_agent_supported_counters, rocprofiler_agent_id_t,
         rocprofiler_available_counters_cb_t, void*);
FUNCTION(query_counter_info, rocprofiler_counter_id_t, rocprofiler_counter_info_version_id_t, void*);
FUNCTION(load_counter_definition, const char*, size_t, rocprofiler_counter_flag_t);
FUNCTION(create_counter_config, rocprofiler_agent_id_t, rocprofiler_counter_id_t*, size_t,
         rocprofiler_counter_config_id_t*);
FUNCTION(query_record_counter_id, rocprofiler_counter_instance_id_t, rocprofiler_counter_id_t*);
FUNCTION(query_record_dimension_position, rocprofiler_counter_instance_id_t,
         rocprofiler_counter_dimension_id_t, size_t*);
FUNCTION(configure_callback_dispatch_counting_service, rocprofiler_context_id_t,
         rocprofiler_dispatch_counting_service_cb_t, void*,
         rocprofiler_dispatch_counting_record_cb_t, void*);
FUNCTION(configure_device_counting_service, rocprofiler_context_id_t, rocprofiler_buffer_id_t,
         rocprofiler_agent_id_t, rocprofiler_device_counting_service_cb_t, void*);
FUNCTION(sample_device_counting_service, rocprofiler_context_id_t, rocprofiler_user_data_t,
         rocprofiler_counter_flag_t, rocprofiler_counter_record_t*, size_t*);

#undef FUNCTION
#undef TIMES
#undef PAYLOAD
#endif

// The payload of the kind named HIP_EVENT. It is later than any header that can be had.
struct HipEventPayload {
    uint64_t size, start_timestamp, end_timestamp;
    rocprofiler_agent_id_t agent_id;
    rocprofiler_queue_id_t queue_id;
    uint64_t hip_event_handle;
    rocprofiler_queue_id_t source_queue_id;
};
