// session buffered|told [LIBROCTX64]
//
// Traces kernels, copies and calls through sessions of version 2, and prints each record as JSON.

#include <dlfcn.h>
#include <rocprofiler/v2/rocprofiler.h>
#include <stdatomic.h>
#include <unistd.h>

#include "common.h"

static atomic_int kernels;

static void print_kernel(const rocprofiler_record_profiler_t* record) {
    const char *name, *gpu, *queue_size;
    size_t length;
    OK(rocprofiler_query_kernel_info_size(ROCPROFILER_KERNEL_NAME, record->kernel_id, &length));
    OK(rocprofiler_query_kernel_info(ROCPROFILER_KERNEL_NAME, record->kernel_id, &name));
    OK(rocprofiler_query_agent_info(ROCPROFILER_AGENT_NAME, record->gpu_id, &gpu));
    OK(rocprofiler_query_queue_info(ROCPROFILER_QUEUE_SIZE, record->queue_id, &queue_size));
    TRUE(length == strlen(name) && !strcmp(gpu, "gfx90a") && atoi(queue_size) >= 64);
    TRUE(record->kernel_properties.wave_size == 64 && record->thread_id.value == (uint32_t)getpid());
    printf("{\"kernel\":\"%s\",\"correlation\":%lu,\"facts\":[%lu,%lu,%lu,%lu]}\n", name, record->correlation_id.value,
           record->gpu_id.handle, record->kernel_properties.grid_size, record->timestamps.begin.value,
           record->timestamps.end.value);
    kernels++;
}

static void print_traced(rocprofiler_record_tracer_t record, rocprofiler_session_id_t session) {
    (void)session;
    const char* operation;
    rocprofiler_tracer_operation_id_t id;
    OK(rocprofiler_query_tracer_operation_name(record.domain, record.operation_id, &operation));
    OK(rocprofiler_tracer_operation_id(record.domain, operation, &id));
    TRUE(id.id == record.operation_id.id);
    // HIP's data has its correlation, its phase, and then the arguments. A launch's second is the grid.
    const uint32_t* data = (const uint32_t*)record.api_data.hip;
    int has_grid = data && !strcmp(operation, "hipLaunchKernel");
    printf("{\"operation\":\"%s\",\"phase\":%d,\"correlation\":%lu,\"times\":[%lu,%lu],\"name\":\"%s\",\"grid\":%u}\n",
           operation, record.phase, record.correlation_id.value, record.timestamps.begin.value,
           record.timestamps.end.value, record.name ? record.name : "", has_grid ? data[6] : 0);
}

static void on_records(const rocprofiler_record_header_t* record, const rocprofiler_record_header_t* end,
                       rocprofiler_session_id_t session, rocprofiler_buffer_id_t buffer) {
    while (record < end) {
        if (record->kind == ROCPROFILER_PROFILER_RECORD) {
            print_kernel((const rocprofiler_record_profiler_t*)record);
        } else {
            print_traced(*(const rocprofiler_record_tracer_t*)record, session);
        }
        OK(rocprofiler_next_record(record, &record, session, buffer));
    }
}

static const rocprofiler_filter_data_t no_data;
static const rocprofiler_filter_property_t everything;

// It has only the calls that it names, and is flushed only by being destroyed.
static void ready_session(void) {
    rocprofiler_tracer_activity_domain_t hip = ACTIVITY_DOMAIN_HIP_API;
    const char* wanted = "hipFree";
    rocprofiler_filter_property_t only = {ROCPROFILER_FILTER_HIP_TRACER_API_FUNCTIONS, {&wanted}, 1};
    rocprofiler_session_id_t session;
    OK(rocprofiler_create_ready_session(ROCPROFILER_NONE_REPLAY_MODE, ROCPROFILER_API_TRACE,
                                        (rocprofiler_filter_data_t){&hip}, 1, 1 << 20, on_records, &session, only, NULL));
    OK(rocprofiler_start_session(session));
    upload();
    OK(rocprofiler_destroy_session(session));
}

int main(int argc, char** argv) {
    TRUE(argc > 1 && rocprofiler_version_major() == 9);
    void* roctx = argc > 2 ? dlopen(argv[2], RTLD_NOW) : NULL;
    rocprofiler_tracer_activity_domain_t domains[] = {ACTIVITY_DOMAIN_HIP_API, ACTIVITY_DOMAIN_HIP_OPS,
                                                      ACTIVITY_DOMAIN_HSA_API, ACTIVITY_DOMAIN_HSA_OPS,
                                                      ACTIVITY_DOMAIN_ROCTX};
    rocprofiler_session_id_t session;
    rocprofiler_buffer_id_t buffer;
    rocprofiler_filter_id_t of_calls, of_kernels;
    OK(rocprofiler_initialize());
    OK(rocprofiler_create_session(ROCPROFILER_NONE_REPLAY_MODE, &session));
    OK(rocprofiler_create_buffer(session, on_records, 4096, &buffer));
    OK(rocprofiler_create_filter(session, ROCPROFILER_API_TRACE, (rocprofiler_filter_data_t){domains}, 5, &of_calls,
                                 everything));
    OK(rocprofiler_create_filter(session, ROCPROFILER_DISPATCH_TIMESTAMPS_COLLECTION, no_data, 0, &of_kernels,
                                 everything));
    OK(rocprofiler_set_filter_buffer(session, of_calls, buffer));
    OK(rocprofiler_set_filter_buffer(session, of_kernels, buffer));
    if (!strcmp(argv[1], "told")) OK(rocprofiler_set_api_trace_sync_callback(session, of_calls, print_traced));

    // This starts HSA, and the last kernel has not ended when the session does.
    OK(rocprofiler_start_session(session));
    upload();
    launch_on_streams(50);
    if (roctx) ((void (*)(const char*))dlsym(roctx, "roctxMarkA"))("a mark");
    launch(1, 51);
    OK(rocprofiler_terminate_session(session));
    OK(rocprofiler_flush_data(session, buffer));
    launch(0, 1000);
    finish();

    rocprofiler_buffer_property_t interval = {ROCPROFILER_BUFFER_PROPERTY_KIND_INTERVAL_FLUSH, 1};
    OK(rocprofiler_destroy_filter(session, of_calls));
    OK(rocprofiler_set_buffer_properties(session, buffer, &interval, 1));
    OK(rocprofiler_start_session(session));
    int before = kernels;
    launch(0, 52);
    for (alarm(60); kernels == before;) usleep(1000);
    OK(rocprofiler_destroy_session(session));

    puts("{\"ready\":true}");
    ready_session();
    OK(rocprofiler_finalize());
}
