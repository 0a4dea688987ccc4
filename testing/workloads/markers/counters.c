// Samples NVTX counters in each way, around a mark called "now". With an argument, it gives a batch
// times that can't be right, and samples a counter that it has not registered. With two, so does
// a child that it then forks.

#include <assert.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <nvtx3/nvToolsExtSemanticsTime.h>
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define MS 1000000

static uint64_t counter(nvtxDomainHandle_t domain, const char* name, uint64_t type, uint64_t scope, const void* semantics) {
    uint64_t id = nvtxCounterRegister(domain, &(nvtxCounterAttr_t){sizeof(nvtxCounterAttr_t), type, name, "what it is", scope, semantics, 0});
    assert(id >= NVTX_COUNTER_ID_DYNAMIC_START);
    return id;
}

static uint64_t group(nvtxDomainHandle_t domain, const nvtxPayloadSchemaEntry_t* entries) {
    return nvtxPayloadSchemaRegister(domain, &(nvtxPayloadSchemaAttr_t){.fieldMask = 4 | 16 | 32, .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, .entries = entries, .numEntries = 2});
}

static void* sample_elsewhere(void* id) {
    nvtxCounterSampleInt64(NULL, *(uint64_t*)id, 2);
    return NULL;
}

int main(int count, char** arguments) {
    (void)arguments;
    nvtxDomainHandle_t app = nvtxDomainCreateA("app");
    uint64_t loss = counter(NULL, "loss", TYPE(DOUBLE), 0, NULL);
    if (count > 1) {
        int64_t times[] = {5, nvtxTimestampGet(), INT64_MAX};
        nvtxCounterBatchSubmit(NULL, &(nvtxCounterBatch_t){loss, (double[]){1, 2, 3}, 24, 0, times, sizeof times});
        nvtxCounterSampleInt64(app, loss, 1);
        if (count > 2 && fork() == 0) nvtxCounterSampleInt64(app, loss, 1); else wait(NULL);
        return 0;
    }
    nvtxCounterSampleFloat64(NULL, loss, 0.25);
    nvtxCounterSampleNoValue(NULL, loss, NVTX_COUNTER_SAMPLE_UNCHANGED);
    nvtxCounterSampleNoValue(NULL, loss, NVTX_COUNTER_SAMPLE_UNAVAILABLE);
    nvtxCounterSampleNoValue(NULL, loss, NVTX_COUNTER_SAMPLE_ZERO);

    nvtxSemanticsCounter_t kibibytes = {{sizeof kibibytes, NVTX_SEMANTIC_ID_COUNTERS_V1, 2, NULL}, 0, "bytes", 1024, 1, 0, {0}, {0}};
    nvtxSemanticsCounter_t share = {kibibytes.header, NVTX_COUNTER_FLAG_NORMALIZE, "%", 100, 1, 0, {0}, {0}};
    nvtxPayloadSchemaEntry_t pool[] = {{.type = TYPE(UINT32), .name = "used"}, {.type = TYPE(UINT8), .name = "full", .semantics = &share.header}};
    uint64_t node = nvtxScopeRegister(app, &(nvtxScopeAttr_t){sizeof(nvtxScopeAttr_t), "node", NVTX_SCOPE_ROOT, 0});
    uint64_t gpu = nvtxScopeRegister(app, &(nvtxScopeAttr_t){sizeof(nvtxScopeAttr_t), "/gpu0", node, 0});
    struct { uint32_t used; uint8_t full; } sample = {3, 255};
    nvtxCounterSample(app, counter(app, "pool", group(app, pool), gpu, &kibibytes), &sample, sizeof sample);

    uint64_t depth = counter(NULL, "depth", TYPE(INT64), NVTX_SCOPE_CURRENT_SW_THREAD, NULL);
    nvtxCounterSampleInt64(NULL, depth, -1);
    pthread_t thread;
    pthread_create(&thread, NULL, sample_elsewhere, &depth);
    pthread_join(thread, NULL);

    // Each batch has two samples, from 20 and 10 ms ago.
    usleep(30000);
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t now = nvtxTimestampGet(), unix_now = wall.tv_sec * 1000000000 + wall.tv_nsec;
    nvtxMarkA("now");
    int16_t values[] = {20, 10};
#define BATCH(name, flags, first, second) \
    nvtxCounterBatchSubmit(app, &(nvtxCounterBatch_t){counter(app, name, TYPE(INT16), 0, NULL), values, 4, flags, (int64_t[]){first, second}, 16})
    BATCH("listed", 0, now - 20 * MS, now - 10 * MS);
    // The header's own names for these two flags overflow.
    BATCH("from", 1ull << 32, now - 20 * MS, 10 * MS);
    BATCH("until", 2ull << 32, now - 10 * MS, 10 * MS);
    uint64_t clock = nvtxTimeDomainRegister(app, &(nvtxTimeDomainAttr_t){.timestampTypeId = NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_REALTIME});
    nvtxSemanticsTime_t by_wall = {{sizeof by_wall, NVTX_SEMANTIC_ID_TIME_V1, 1, NULL}, clock};
    nvtxPayloadSchemaEntry_t stamped[] = {{.flags = NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP, .type = TYPE(INT64), .semantics = &by_wall.header}, {.type = TYPE(FLOAT), .name = "age"}};
    struct { int64_t time; float age; } samples[] = {{unix_now - 20 * MS, 20}, {unix_now - 10 * MS, 10}};
    nvtxCounterBatchSubmit(app, &(nvtxCounterBatch_t){counter(app, "wall", group(app, stamped), 0, NULL), samples, sizeof samples, 0, NULL, 0});

    if (fork() == 0) nvtxCounterSampleFloat64(NULL, loss, 7); else wait(NULL);
}
