#define MAJOR 2
#define INTERFACE 9
#define FAILURE (-1)
#define FUNCTIONS(X)                                                                          \
    X(error_str) X(initialize) X(finalize) X(get_timestamp) X(iterate_counters)               \
    X(query_agent_info) X(query_agent_info_size) X(query_queue_info) X(query_queue_info_size) \
    X(query_kernel_info) X(query_kernel_info_size)                                            \
    X(query_counter_info) X(query_counter_info_size)                                          \
    X(query_tracer_operation_name) X(tracer_operation_id)                                     \
    X(create_session) X(create_ready_session) X(destroy_session)                              \
    X(start_session) X(terminate_session)                                                     \
    X(create_filter) X(set_filter_buffer) X(set_api_trace_sync_callback) X(destroy_filter)    \
    X(create_buffer) X(set_buffer_properties) X(destroy_buffer) X(flush_data) X(next_record)  \
    X(device_profiling_session_create) X(device_profiling_session_destroy)                    \
    X(device_profiling_session_start) X(device_profiling_session_poll)                        \
    X(device_profiling_session_stop)                                                          \
    X(codeobj_capture_create) X(codeobj_capture_get) X(codeobj_capture_free)                  \
    X(codeobj_capture_start) X(codeobj_capture_stop)

#include "front.h"

static const char* error_str(void) { return absence; }

static void explain_absence(void) { to_rocprofiler_error_str = error_str; }
