// misuse [counted]
//
// Misuses every function of version 1, and fails unless each gives its error. With `counted`, it
// also does what needs the hardware's counters.

#include <rocprofiler.h>
#include <time.h>

#include "common.h"

#define INVALID(call) EXPECT(HSA_STATUS_ERROR_INVALID_ARGUMENT, call)
#define FAILS(words, status, call)          \
    do {                                    \
        EXPECT(status, call);               \
        TRUE(strstr(cause(status), words)); \
    } while (0)
#define TOO_SOON(words, call) FAILS(words, HSA_STATUS_ERROR, call)
#define UNSUPPORTED(call) FAILS("not supported", HSA_STATUS_ERROR, call)

static rocprofiler_feature_t feature = {.name = "CU_NUM"};
static rocprofiler_properties_t properties;
static rocprofiler_t* context;
static rocprofiler_pool_t* pool;
static rocprofiler_group_t group;
static uint32_t count;

static hsa_status_t answer(const rocprofiler_info_data_t info, void* status) {
    (void)info;
    count++;
    return (hsa_status_t)(uintptr_t)status;
}

static bool never(const rocprofiler_pool_entry_t* entry, void* unused) {
    (void)entry, (void)unused;
    abort();
}

static rocprofiler_pool_properties_t of_pool = {1, 8, never, NULL};

static void without_hsa(void) {
    FAILS("hsa_init", HSA_STATUS_ERROR_NOT_INITIALIZED, rocprofiler_open(gpus[0], &feature, 1, &context, 0, NULL));
    EXPECT(HSA_STATUS_ERROR_NOT_INITIALIZED, rocprofiler_pool_open(gpus[0], &feature, 1, &pool, 0, &of_pool));
    EXPECT(HSA_STATUS_ERROR_NOT_INITIALIZED, rocprofiler_get_info(gpus, ROCPROFILER_INFO_KIND_METRIC_COUNT, &count));
    EXPECT(HSA_STATUS_ERROR_NOT_INITIALIZED, rocprofiler_iterate_info(NULL, ROCPROFILER_INFO_KIND_METRIC, answer, 0));
}

static void with_bad_handle(void* handle) {
    rocprofiler_group_t bad = {.context = handle};
    rocprofiler_pool_entry_t entry;
    hsa_agent_t agent;
    INVALID(rocprofiler_start(handle, 0));
    INVALID(rocprofiler_read(handle, 0));
    INVALID(rocprofiler_stop(handle, 0));
    INVALID(rocprofiler_reset(handle, 0));
    INVALID(rocprofiler_get_data(handle, 0));
    INVALID(rocprofiler_get_metrics(handle));
    INVALID(rocprofiler_get_agent(handle, &agent));
    INVALID(rocprofiler_group_count(handle, &count));
    INVALID(rocprofiler_get_group(handle, 0, &group));
    INVALID(rocprofiler_close(handle));
    INVALID(rocprofiler_group_start(handle ? &bad : NULL));
    INVALID(rocprofiler_group_read(handle ? &bad : NULL));
    INVALID(rocprofiler_group_stop(handle ? &bad : NULL));
    INVALID(rocprofiler_group_get_data(handle ? &bad : NULL));
    INVALID(rocprofiler_pool_fetch(handle, &entry));
    INVALID(rocprofiler_pool_flush(handle));
    INVALID(rocprofiler_pool_close(handle));
}

static void opening(void) {
    rocprofiler_feature_t nameless = {0}, misspelt = {.name = "SQ_WAVE"}, beyond = {.name = "TCC_HIT[32]"};
    rocprofiler_feature_t trace = {.kind = ROCPROFILER_FEATURE_KIND_TRACE};
    EXPECT(HSA_STATUS_ERROR_INVALID_AGENT, rocprofiler_open(cpu, &feature, 1, &context, 0, NULL));
    EXPECT(HSA_STATUS_ERROR_INVALID_AGENT, rocprofiler_open((hsa_agent_t){8}, &feature, 1, &context, 0, NULL));
    INVALID(rocprofiler_open(gpus[0], NULL, 1, &context, 0, NULL));
    INVALID(rocprofiler_open(gpus[0], &feature, 1, NULL, 0, NULL));
    INVALID(rocprofiler_open(gpus[0], &feature, 1, &context, OWN_QUEUE, NULL));
    INVALID(rocprofiler_open(gpus[0], &feature, 1, &context, 99, &properties));
    INVALID(rocprofiler_open(gpus[0], &nameless, 1, &context, 0, NULL));
    INVALID(rocprofiler_open(gpus[0], &beyond, 1, &context, 0, NULL));
    FAILS("SQ_WAVES", HSA_STATUS_ERROR_INVALID_ARGUMENT, rocprofiler_open(gpus[0], &misspelt, 1, &context, 0, NULL));
    UNSUPPORTED(rocprofiler_open(gpus[0], &trace, 1, &context, 0, NULL));
    for (uintptr_t queue = 0; queue <= 8; queue += 8) {
        properties.queue = (hsa_queue_t*)queue;
        EXPECT(HSA_STATUS_ERROR_INVALID_QUEUE,
               rocprofiler_open(gpus[0], &feature, 1, &context, ROCPROFILER_MODE_STANDALONE, &properties));
    }
    INVALID(rocprofiler_open(gpus[0], &feature, 1, &context, OWN_QUEUE, &(rocprofiler_properties_t){.queue_depth = 7}));
}

static void out_of_order(void) {
    OK(rocprofiler_open(gpus[0], &feature, 1, &context, OWN_QUEUE, &properties));
    TOO_SOON("not been started", rocprofiler_read(context, 0));
    TOO_SOON("not been started", rocprofiler_stop(context, 0));
    TOO_SOON("no values", rocprofiler_get_data(context, 0));
    TOO_SOON("no values", rocprofiler_get_metrics(context));
    INVALID(rocprofiler_start(context, 1));
    INVALID(rocprofiler_reset(context, 1));
    INVALID(rocprofiler_get_data(context, 1));
    INVALID(rocprofiler_get_group(context, 1, &group));
    INVALID(rocprofiler_get_group(context, 0, NULL));
    INVALID(rocprofiler_group_count(context, NULL));
    INVALID(rocprofiler_get_agent(context, NULL));
    OK(rocprofiler_start(context, 0));
    TOO_SOON("already", rocprofiler_start(context, 0));
    OK(rocprofiler_close(context));
    with_bad_handle(context);
}

static hsa_status_t give_nonsense(const rocprofiler_callback_data_t* data, void* unused, rocprofiler_group_t* given) {
    (void)unused;
    uint32_t width = data->packet->grid_size_x;
    *given = (rocprofiler_group_t){.index = width == 1 ? 9 : 0, .context = width == 2 ? (void*)8 : context};
    return HSA_STATUS_SUCCESS;
}

static void pools_and_callbacks(void) {
    rocprofiler_pool_entry_t entry;
    INVALID(rocprofiler_pool_open(gpus[0], &feature, 1, NULL, 0, &of_pool));
    INVALID(rocprofiler_pool_open(gpus[0], &feature, 1, &pool, 0, NULL));
    INVALID(rocprofiler_pool_open(gpus[0], &feature, 1, &pool, 0, &(rocprofiler_pool_properties_t){0}));
    OK(rocprofiler_pool_open(gpus[0], &feature, 1, &pool, 0, &of_pool));
    INVALID(rocprofiler_pool_fetch(pool, NULL));
    OK(rocprofiler_pool_fetch(pool, &entry));
    INVALID(rocprofiler_close(entry.context));
    TOO_SOON("standalone", rocprofiler_start(entry.context, 0));

    // A group that is not there, a context that is not there, and another GPU's context.
    context = entry.context;
    rocprofiler_queue_callbacks_t callbacks = {.dispatch = give_nonsense};
    TOO_SOON("Set them", rocprofiler_start_queue_callbacks());
    TOO_SOON("Set them", rocprofiler_stop_queue_callbacks());
    OK(rocprofiler_set_queue_callbacks(callbacks, NULL));
    TOO_SOON("already", rocprofiler_set_queue_callbacks(callbacks, NULL));
    for (int width = 1; width <= 3; width++) launch(width == 3, width), finish();
    OK(rocprofiler_remove_queue_callbacks());
    OK(rocprofiler_pool_close(pool));
    with_bad_handle(pool);
    with_bad_handle(entry.context);
}

static void information(void) {
    INVALID(rocprofiler_error_string(NULL));
    INVALID(rocprofiler_get_info(NULL, ROCPROFILER_INFO_KIND_METRIC_COUNT, &count));
    INVALID(rocprofiler_get_info(gpus, ROCPROFILER_INFO_KIND_METRIC_COUNT, NULL));
    INVALID(rocprofiler_get_info(gpus, 99, &count));
    INVALID(rocprofiler_iterate_info(gpus, ROCPROFILER_INFO_KIND_METRIC, NULL, NULL));
    INVALID(rocprofiler_iterate_info(gpus, 99, answer, NULL));
    count = 0;
    OK(rocprofiler_iterate_info(NULL, ROCPROFILER_INFO_KIND_METRIC, answer, (void*)HSA_STATUS_INFO_BREAK));
    EXPECT(77, rocprofiler_iterate_info(NULL, ROCPROFILER_INFO_KIND_METRIC, answer, (void*)77));
    TRUE(count == 2);

    struct timespec before, boot, after;
    uint64_t time, error;
    clock_gettime(CLOCK_REALTIME, &before), clock_gettime(CLOCK_BOOTTIME, &boot), clock_gettime(CLOCK_REALTIME, &after);
#define NS(time) ((time).tv_sec * 1000000000ul + (time).tv_nsec)
    OK(rocprofiler_get_time(ROCPROFILER_TIME_ID_CLOCK_REALTIME, NS(boot), &time, &error));
    TRUE(NS(before) - error <= time && time <= NS(after) + error);
    OK(rocprofiler_get_time(ROCPROFILER_TIME_ID_CLOCK_MONOTONIC, 0, NULL, NULL));
    INVALID(rocprofiler_get_time(99, 0, &time, &error));
}

static void unsupported(void) {
    UNSUPPORTED(rocprofiler_add_feature(NULL, NULL));
    UNSUPPORTED(rocprofiler_features_set_open(gpus[0], NULL, NULL, 0, NULL));
    UNSUPPORTED(rocprofiler_iterate_trace_data(NULL, NULL, NULL));
    UNSUPPORTED(rocprofiler_query_info(NULL, (rocprofiler_info_query_t){0}, NULL, NULL));
    UNSUPPORTED(rocprofiler_queue_create_profiled(gpus[0], 0, 0, NULL, NULL, 0, 0, NULL));
    UNSUPPORTED(rocprofiler_pool_release(NULL));
    UNSUPPORTED(rocprofiler_pool_iterate(NULL, NULL, NULL));
    UNSUPPORTED(rocprofiler_set_hsa_callbacks((rocprofiler_hsa_callbacks_t){0}, NULL));
}

static void counted(void) {
    // The TA block counts two at once.
    rocprofiler_feature_t three[] = {
        {.name = "TA_TA_BUSY[0]"}, {.name = "TA_FLAT_READ_WAVEFRONTS[0]"}, {.name = "TA_FLAT_WRITE_WAVEFRONTS[0]"}};
    FAILS("2 passes", HSA_STATUS_ERROR_OUT_OF_RESOURCES,
          rocprofiler_open(gpus[0], three, 3, &context, OWN_QUEUE, &properties));
    OK(rocprofiler_open(gpus[0], three, 3, &context, OWN_QUEUE & ~ROCPROFILER_MODE_SINGLEGROUP, &properties));
    OK(rocprofiler_group_count(context, &count));
    OK(rocprofiler_get_group(context, 1, &group));
    TRUE(count == 2 && group.feature_count == 1 && group.features[0] == &three[2]);
    OK(rocprofiler_group_start(&group));
    OK(rocprofiler_group_stop(&group));
    OK(rocprofiler_group_get_data(&group));
    TRUE(three[2].data.kind == ROCPROFILER_DATA_KIND_INT64 && three[0].data.kind == ROCPROFILER_DATA_KIND_UNINIT);

    rocprofiler_t* other;
    OK(rocprofiler_open(gpus[0], three, 1, &other, ROCPROFILER_MODE_STANDALONE, &properties));
    OK(rocprofiler_start(context, 0));
    EXPECT(HSA_STATUS_ERROR_OUT_OF_RESOURCES, rocprofiler_start(other, 0));
    OK(hsa_queue_destroy(properties.queue));
    EXPECT(HSA_STATUS_ERROR_INVALID_QUEUE, rocprofiler_read(context, 0));
    OK(rocprofiler_close(context));
    OK(rocprofiler_close(other));
}

int main(int argc, char** argv) {
    bool is_counted = argc > 1 && !strcmp(argv[1], "counted");
    without_hsa();
    OK(hsa_init());
    OK(hsa_iterate_agents(note_agent, NULL));
    with_bad_handle(NULL);
    with_bad_handle((void*)8);
    opening();
    out_of_order();
    information();
    unsupported();
    if (is_counted) counted();

    // A context outlives its runtime.
    if (is_counted) feature.name = "SQ_WAVES";
    OK(rocprofiler_open(gpus[0], &feature, 1, &context, OWN_QUEUE, &properties));
    OK(rocprofiler_start(context, 0));
    OK(hsa_shut_down());
    if (is_counted) EXPECT(HSA_STATUS_ERROR_NOT_INITIALIZED, rocprofiler_read(context, 0));
    OK(rocprofiler_close(context));
    without_hsa();

    // The ROCm that has aqlprofile can't be started again on the simulator.
    if (is_counted) return 0;
    gpu_count = 0;
    OK(hsa_init());
    OK(hsa_iterate_agents(note_agent, NULL));
    pools_and_callbacks();
}
