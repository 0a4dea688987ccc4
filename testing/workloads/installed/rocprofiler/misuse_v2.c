// Misuses every function of version 2, and fails unless each gives its error.

#include <rocprofiler/v2/rocprofiler.h>

#include "common.h"

#define GIVES(name, call) EXPECT(ROCPROFILER_STATUS_ERROR_##name, rocprofiler_##call)
#define INVALID(call) GIVES(INVALID_ARGUMENTS, call)
#define KERNELS ROCPROFILER_DISPATCH_TIMESTAMPS_COLLECTION
#define NO_REPLAY ROCPROFILER_NONE_REPLAY_MODE

static const rocprofiler_filter_data_t no_data;
static const rocprofiler_filter_property_t everything;
static rocprofiler_session_id_t session, other;
static rocprofiler_buffer_id_t buffer, no_buffer = {8};
static rocprofiler_filter_id_t filter, no_filter = {8};
static rocprofiler_device_profile_metric_t metric;
static const rocprofiler_record_header_t *stale, *next;
static const char* text;
static size_t size;

static void on_records(const rocprofiler_record_header_t* begin, const rocprofiler_record_header_t* end,
                       rocprofiler_session_id_t own, rocprofiler_buffer_id_t full) {
    INVALID(next_record(begin, NULL, own, full));
    GIVES(RECORD_CORRUPTED, next_record(NULL, &next, own, full));
    GIVES(RECORD_CORRUPTED, next_record(begin + 1, &next, own, full));
    GIVES(RECORD_CORRUPTED, next_record(end, &next, own, full));
    GIVES(SESSION_NOT_FOUND, next_record(begin, &next, (rocprofiler_session_id_t){8}, full));
    GIVES(BUFFER_NOT_FOUND, next_record(begin, &next, own, no_buffer));
    OK(rocprofiler_flush_data(own, full));
    OK(rocprofiler_destroy_session(own));
    OK(rocprofiler_next_record(begin, &next, own, full));
    stale = begin;
}

static int list(rocprofiler_counter_info_t counter, const char* gpu, uint32_t index) {
    (void)counter, (void)gpu, (void)index;
    abort();
}

static void with_bad_session(rocprofiler_session_id_t bad, int status) {
    EXPECT(status, rocprofiler_start_session(bad));
    EXPECT(status, rocprofiler_terminate_session(bad));
    EXPECT(status, rocprofiler_create_filter(bad, KERNELS, no_data, 0, &filter, everything));
    EXPECT(status, rocprofiler_set_filter_buffer(bad, filter, buffer));
    EXPECT(status, rocprofiler_set_api_trace_sync_callback(bad, filter, NULL));
    EXPECT(status, rocprofiler_destroy_filter(bad, filter));
    EXPECT(status, rocprofiler_create_buffer(bad, on_records, 4096, &buffer));
    EXPECT(status, rocprofiler_set_buffer_properties(bad, buffer, NULL, 0));
    EXPECT(status, rocprofiler_flush_data(bad, buffer));
    EXPECT(status, rocprofiler_destroy_buffer(bad, buffer));
    EXPECT(status, rocprofiler_destroy_session(bad));
    GIVES(SESSION_NOT_FOUND, device_profiling_session_start(bad));
    GIVES(SESSION_NOT_FOUND, device_profiling_session_poll(bad, &metric));
    GIVES(SESSION_NOT_FOUND, device_profiling_session_stop(bad));
    GIVES(SESSION_NOT_FOUND, device_profiling_session_destroy(bad));
}

static void filters_and_buffers(void) {
    rocprofiler_tracer_activity_domain_t kfd = ACTIVITY_DOMAIN_KFD_API;
    rocprofiler_filter_data_t of_kfd = {&kfd};
    rocprofiler_filter_property_t nameless = {ROCPROFILER_FILTER_HIP_TRACER_API_FUNCTIONS, {NULL}, 1};
    rocprofiler_filter_property_t ranged = {ROCPROFILER_FILTER_RANGE, {.range = {1, 2}}, 2};
    INVALID(create_filter(session, KERNELS, no_data, 0, NULL, everything));
    INVALID(create_filter(session, ROCPROFILER_API_TRACE, no_data, 1, &filter, everything));
    INVALID(create_filter(session, ROCPROFILER_API_TRACE, no_data, 0, &filter, nameless));
    GIVES(INVALID_DOMAIN_ID, create_filter(session, ROCPROFILER_API_TRACE, of_kfd, 1, &filter, everything));
    GIVES(SESSION_FILTER_DATA_MISMATCH, create_filter(session, KERNELS, no_data, 0, &filter, nameless));
    GIVES(FILTER_NOT_SUPPORTED, create_filter(session, KERNELS, no_data, 0, &filter, ranged));
    GIVES(FILTER_NOT_SUPPORTED, create_filter(session, ROCPROFILER_SPM_COLLECTION, no_data, 0, &filter, everything));
    INVALID(create_buffer(session, NULL, 4096, &buffer));
    INVALID(create_buffer(session, on_records, 4096, NULL));
    GIVES(INCORRECT_SIZE, create_buffer(session, on_records, 8, &buffer));

    GIVES(SESSION_MISSING_FILTER, start_session(session));
    OK(rocprofiler_create_filter(session, KERNELS, no_data, 0, &filter, everything));
    GIVES(SESSION_MISSING_BUFFER, start_session(session));
    OK(rocprofiler_create_buffer(session, on_records, SIZE_MAX, &buffer));
    GIVES(FILTER_NOT_FOUND, set_filter_buffer(session, no_filter, buffer));
    GIVES(FILTER_NOT_FOUND, destroy_filter(session, no_filter));
    GIVES(FILTER_NOT_SUPPORTED, set_api_trace_sync_callback(session, filter, NULL));
    GIVES(BUFFER_NOT_FOUND, set_filter_buffer(session, filter, no_buffer));
    GIVES(BUFFER_NOT_FOUND, flush_data(session, no_buffer));
    GIVES(BUFFER_NOT_FOUND, destroy_buffer(session, no_buffer));
    INVALID(set_buffer_properties(session, buffer, NULL, 1));
    GIVES(INCORRECT_FLUSH_INTERVAL, set_buffer_properties(session, buffer, &(rocprofiler_buffer_property_t){0}, 1));
    OK(rocprofiler_set_filter_buffer(session, filter, buffer));
}

static void sessions(void) {
    INVALID(create_session(NO_REPLAY, NULL));
    GIVES(INCORRECT_REPLAY_MODE, create_session(0, &session));
    INVALID(create_ready_session(NO_REPLAY, KERNELS, no_data, 0, 4096, on_records, NULL, everything, NULL));
    OK(rocprofiler_create_ready_session(NO_REPLAY, KERNELS, no_data, 0, 4096, on_records, &other, everything, NULL));
    OK(rocprofiler_create_session(NO_REPLAY, &session));
    filters_and_buffers();
    GIVES(SESSION_NOT_ACTIVE, terminate_session(session));
    OK(rocprofiler_start_session(session));
    GIVES(HAS_ACTIVE_SESSION, start_session(session));
    GIVES(HAS_ACTIVE_SESSION, start_session(other));
    GIVES(HAS_ACTIVE_SESSION, destroy_buffer(session, buffer));
    GIVES(HAS_ACTIVE_SESSION, destroy_filter(session, filter));
    GIVES(SESSION_NOT_ACTIVE, terminate_session(other));
    launch(0, 1);
    finish();
    OK(rocprofiler_flush_data(session, buffer));
    TRUE(stale);
    GIVES(RECORD_CORRUPTED, next_record(stale, &next, session, buffer));
    with_bad_session(session, ROCPROFILER_STATUS_ERROR_SESSION_NOT_FOUND);
}

static void queries(void) {
    rocprofiler_agent_id_t gpu = {1}, no_agent = {99};
    rocprofiler_tracer_operation_id_t id = {1 << 30};
    INVALID(get_timestamp(NULL));
    INVALID(iterate_counters(NULL));
    INVALID(query_agent_info(ROCPROFILER_AGENT_NAME, gpu, NULL));
    INVALID(query_agent_info(99, gpu, &text));
    INVALID(query_agent_info_size(ROCPROFILER_AGENT_NAME, gpu, NULL));
    GIVES(AGENT_NOT_FOUND, query_agent_info(ROCPROFILER_AGENT_NAME, no_agent, &text));
    GIVES(QUEUE_NOT_FOUND, query_queue_info(ROCPROFILER_QUEUE_SIZE, (rocprofiler_queue_id_t){99}, &text));
    GIVES(QUEUE_NOT_FOUND, query_queue_info_size(ROCPROFILER_QUEUE_SIZE, (rocprofiler_queue_id_t){99}, &size));
    GIVES(KERNEL_NOT_FOUND, query_kernel_info(ROCPROFILER_KERNEL_NAME, (rocprofiler_kernel_id_t){8}, &text));
    GIVES(KERNEL_NOT_FOUND, query_kernel_info_size(ROCPROFILER_KERNEL_NAME, (rocprofiler_kernel_id_t){8}, &size));
    GIVES(INVALID_OPERATION_ID, query_tracer_operation_name(ACTIVITY_DOMAIN_HIP_API, id, &text));
    GIVES(INVALID_OPERATION_ID, tracer_operation_id(ACTIVITY_DOMAIN_HSA_API, "hipFree", &id));
    GIVES(INVALID_DOMAIN_ID, query_tracer_operation_name(99, id, &text));
    GIVES(INVALID_DOMAIN_ID, tracer_operation_id(99, "hipFree", &id));
    INVALID(tracer_operation_id(ACTIVITY_DOMAIN_HIP_API, NULL, &id));
    INVALID(tracer_operation_id(ACTIVITY_DOMAIN_HIP_API, "hipFree", NULL));
    TRUE(rocprofiler_error_str(12345));
}

static void devices(void) {
    const char *name = "CU_NUM", *misspelt = "SQ_WAVE", *none = NULL;
    INVALID(device_profiling_session_create(NULL, 1, &session, 0, 0));
    INVALID(device_profiling_session_create(&none, 1, &session, 0, 0));
    INVALID(device_profiling_session_create(&name, 1, NULL, 0, 0));
    GIVES(AGENT_NOT_FOUND, device_profiling_session_create(&name, 1, &session, 0, -1));
    GIVES(COUNTER_NOT_FOUND, device_profiling_session_create(&misspelt, 1, &session, 0, 0));
    OK(rocprofiler_device_profiling_session_create(&name, 1, &session, 0, 0));
    GIVES(SESSION_NOT_ACTIVE, device_profiling_session_poll(session, &metric));
    GIVES(SESSION_NOT_ACTIVE, device_profiling_session_stop(session));
    OK(rocprofiler_device_profiling_session_start(session));
    GIVES(HAS_ACTIVE_SESSION, device_profiling_session_start(session));
    INVALID(device_profiling_session_poll(session, NULL));
    OK(rocprofiler_device_profiling_session_destroy(session));
    with_bad_session(session, ROCPROFILER_STATUS_ERROR_SESSION_NOT_FOUND);
}

static void unsupported(void) {
    rocprofiler_record_id_t record = {0};
    rocprofiler_counter_id_t counter = {0};
    GIVES(NOT_IMPLEMENTED, query_counter_info(session, ROCPROFILER_COUNTER_NAME, counter, NULL));
    GIVES(NOT_IMPLEMENTED, query_counter_info_size(session, ROCPROFILER_COUNTER_NAME, counter, NULL));
    GIVES(NOT_IMPLEMENTED, codeobj_capture_create(NULL, ROCPROFILER_CAPTURE_SYMBOLS_ONLY, 0));
    GIVES(NOT_IMPLEMENTED, codeobj_capture_get(record, NULL));
    GIVES(NOT_IMPLEMENTED, codeobj_capture_start(record));
    GIVES(NOT_IMPLEMENTED, codeobj_capture_stop(record));
    GIVES(NOT_IMPLEMENTED, codeobj_capture_free(record));
}

int main(void) {
    with_bad_session(session, ROCPROFILER_STATUS_ERROR_NOT_INITIALIZED);
    GIVES(NOT_INITIALIZED, finalize());
    OK(rocprofiler_initialize());
    GIVES(ALREADY_INITIALIZED, initialize());
    EXPECT(ROCPROFILER_STATUS_ERROR, rocprofiler_iterate_counters(list));
    with_bad_session(session, ROCPROFILER_STATUS_ERROR_SESSION_NOT_FOUND);
    sessions();
    queries();
    devices();
    unsupported();
    OK(rocprofiler_finalize());
    OK(rocprofiler_initialize());
    with_bad_session(other, ROCPROFILER_STATUS_ERROR_SESSION_NOT_FOUND);
}
