#define MAJOR 1
#define INTERFACE 8
#define FAILURE 0x1000
#define FUNCTIONS(X)                                                                          \
    X(error_string) X(get_time) X(get_info) X(iterate_info) X(query_info)                     \
    X(open) X(close) X(reset) X(get_agent) X(add_feature) X(features_set_open)                \
    X(start) X(stop) X(read) X(get_data) X(get_metrics) X(iterate_trace_data)                 \
    X(group_count) X(get_group) X(group_start) X(group_stop) X(group_read) X(group_get_data)  \
    X(set_queue_callbacks) X(remove_queue_callbacks)                                          \
    X(start_queue_callbacks) X(stop_queue_callbacks)                                          \
    X(pool_open) X(pool_close) X(pool_fetch) X(pool_release) X(pool_iterate) X(pool_flush)    \
    X(queue_create_profiled) X(set_hsa_callbacks)

#include "front.h"

static int error_string(const char** text) {
    if (text) *text = absence;
    return text ? 0 : FAILURE;
}

static void explain_absence(void) { to_rocprofiler_error_string = error_string; }
