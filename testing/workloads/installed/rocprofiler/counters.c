// counters NAME...
//
// Makes the calls of LIKWID, of RDC, and of PAPI in both its modes, and prints each reading as JSON.

#include <pthread.h>
#include <rocprofiler.h>

#include "common.h"

enum { MOST = 16 };

static rocprofiler_feature_t features[MOST];
static uint32_t count;

static double value(const rocprofiler_feature_t* feature) {
    rocprofiler_data_kind_t kind = feature->data.kind;
    TRUE(kind == ROCPROFILER_DATA_KIND_INT64 || kind == ROCPROFILER_DATA_KIND_DOUBLE);
    return kind == ROCPROFILER_DATA_KIND_INT64 ? feature->data.result_int64 : feature->data.result_double;
}

static void print(const char* step, const double* values) {
    printf("{\"step\":\"%s\",\"values\":[", step);
    for (uint32_t i = 0; i < count; i++) printf("%s%.17e", i ? "," : "", values ? values[i] : value(&features[i]));
    puts("]}");
}

static void sample(const char* step, rocprofiler_t* context) {
    OK(rocprofiler_read(context, 0));
    OK(rocprofiler_get_data(context, 0));
    OK(rocprofiler_get_metrics(context));
    print(step, NULL);
}

static void run(int gpu, int width) {
    launch(gpu, width);
    finish();
}

// LIKWID keeps the structs, and reads their texts later.
static rocprofiler_info_data_t listed[4096];
static uint32_t listed_count;

static hsa_status_t keep(const rocprofiler_info_data_t info, void* unused) {
    (void)unused;
    listed[listed_count++] = info;
    return HSA_STATUS_SUCCESS;
}

static void likwid(void) {
    OK(rocprofiler_iterate_info(&gpus[0], ROCPROFILER_INFO_KIND_METRIC, keep, NULL));
    rocprofiler_t* context;
    rocprofiler_properties_t properties = {.queue_depth = 128};
    OK(rocprofiler_open(gpus[0], features, count, &context, OWN_QUEUE, &properties));
    run(0, 1000);
    OK(rocprofiler_start(context, 0));
    run(0, 3);
    sample("likwid", context);
    run(0, 4);
    sample("likwid later", context);
    OK(rocprofiler_stop(context, 0));
    OK(rocprofiler_close(context));

    for (uint32_t i = 0; i < listed_count; i++) {
        const char *block = listed[i].metric.block_name, *expression = listed[i].metric.expr;
        TRUE(listed[i].metric.description && !block != !expression);
        printf("{\"listed\":\"%s\",\"facts\":[%u,\"%s\",%u,%u]}\n", listed[i].metric.name, listed[i].agent_index,
               block ? block : "", listed[i].metric.instances, listed[i].metric.block_counters);
    }
}

static void rdc(void) {
    rocprofiler_t* context;
    rocprofiler_properties_t properties = {0};
    OK(hsa_queue_create(gpus[0], 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &properties.queue));
    // Enough to go round the queue several times.
    for (int left = 40; left-- > 0;) {
        OK(rocprofiler_open(gpus[0], features, count, &context, OWN_QUEUE & ~ROCPROFILER_MODE_CREATEQUEUE, &properties));
        OK(rocprofiler_start(context, 0));
        run(0, 5);
        if (left == 0) sample("rdc", context);
        OK(rocprofiler_stop(context, 0));
        OK(rocprofiler_close(context));
    }
    OK(hsa_queue_destroy(properties.queue));
}

static void papi_sampling(void) {
    uint32_t metrics;
    OK(rocprofiler_get_info(&gpus[1], ROCPROFILER_INFO_KIND_METRIC_COUNT, &metrics));
    TRUE(metrics == listed_count);
    rocprofiler_t* context;
    rocprofiler_properties_t properties = {.queue_depth = 128};
    OK(rocprofiler_open(gpus[1], features, count, &context, OWN_QUEUE, &properties));
    OK(rocprofiler_start(context, 0));
    run(0, 1000);
    run(1, 6);
    sample("papi", context);
    OK(rocprofiler_reset(context, 0));
    run(1, 8);
    sample("papi reset", context);
    OK(rocprofiler_stop(context, 0));
    OK(rocprofiler_close(context));
    OK(hsa_queue_destroy(properties.queue));
}

typedef struct {
    rocprofiler_group_t group;
    rocprofiler_callback_data_t data;
} Payload;

static rocprofiler_pool_t* pools[8];
static pthread_mutex_t papi_lock = PTHREAD_MUTEX_INITIALIZER;
static double totals[MOST];

static hsa_status_t on_dispatch(const rocprofiler_callback_data_t* data, void* unused, rocprofiler_group_t* group) {
    (void)unused;
    rocprofiler_pool_entry_t entry;
    OK(rocprofiler_pool_fetch(pools[data->agent.handle == gpus[1].handle], &entry));
    OK(rocprofiler_get_group(entry.context, 0, group));
    *(Payload*)entry.payload = (Payload){*group, *data};
    return HSA_STATUS_SUCCESS;
}

static bool on_end(const rocprofiler_pool_entry_t* entry, void* unused) {
    (void)unused;
    Payload* payload = entry->payload;
    pthread_mutex_lock(&papi_lock);
    OK(rocprofiler_group_get_data(&payload->group));
    OK(rocprofiler_get_metrics(payload->group.context));
    for (uint32_t i = 0; i < count; i++) totals[i] += value(payload->group.features[i]);
    char step[32];
    snprintf(step, sizeof step, "kernel %u", payload->data.packet->grid_size_x);
    print(step, NULL);
    pthread_mutex_unlock(&papi_lock);
    return false;
}

static void papi_intercept(void) {
    rocprofiler_pool_properties_t properties = {4, sizeof(Payload), on_end, NULL};
    for (int i = 0; i < gpu_count; i++) OK(rocprofiler_pool_open(gpus[i], features, count, &pools[i], 0, &properties));
    OK(rocprofiler_set_queue_callbacks((rocprofiler_queue_callbacks_t){.dispatch = on_dispatch}, NULL));
    OK(rocprofiler_start_queue_callbacks());
    run(1, 100);
    run(0, 200);
    // PAPI does not flush: it reads what its handler has added up.
    pthread_mutex_lock(&papi_lock);
    print("papi totals", totals);
    pthread_mutex_unlock(&papi_lock);
    launch_on_streams(40);
    OK(rocprofiler_stop_queue_callbacks());
    run(0, 1000);
    for (int i = 0; i < gpu_count; i++) OK(rocprofiler_pool_flush(pools[i]));
    OK(rocprofiler_remove_queue_callbacks());
    for (int i = 0; i < gpu_count; i++) OK(rocprofiler_pool_close(pools[i]));
}

int main(int argc, char** argv) {
    TRUE(rocprofiler_version_major() == 8 && rocprofiler_version_minor() == 0);
    for (; count < MOST && (int)count + 1 < argc; count++) features[count].name = argv[count + 1];
    OK(hsa_init());
    OK(hsa_iterate_agents(note_agent, NULL));
    // HIP may run kernels of its own as it starts on a GPU.
    for (int i = 0; i < gpu_count; i++) run(i, 1000);
    likwid();
    rdc();
    papi_sampling();
    papi_intercept();
    OK(hsa_shut_down());
}
