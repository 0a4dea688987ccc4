// Gives markers each kind of category and payload that NVTX has. With an argument, it gives them
// payloads that are wrong instead.

#include <assert.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define HAS(name) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##name
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define DATA(type, value) {type, sizeof(value), &(value)}
#define SCHEMA(form, packing, id, ...) \
    schema(NVTX_PAYLOAD_SCHEMA_TYPE_##form, packing, id, (nvtxPayloadSchemaEntry_t[]){__VA_ARGS__}, \
           COUNT(((nvtxPayloadSchemaEntry_t[]){__VA_ARGS__})))

static nvtxDomainHandle_t domain;
static uint64_t named;

static uint64_t schema(int form, size_t packing, uint64_t id, const nvtxPayloadSchemaEntry_t* entries, size_t count) {
    // What the mask lacks must not be read.
    nvtxPayloadSchemaAttr_t it = {.name = (char*)1, .type = form, .entries = entries, .numEntries = count, .payloadStaticSize = 1, .packAlign = packing, .schemaId = id};
    it.fieldMask = HAS(TYPE) | HAS(ENTRIES) | HAS(NUM_ENTRIES) | HAS(ALIGNMENT) | HAS(SCHEMA_ID);
    return nvtxPayloadSchemaRegister(domain, &it);
}

static nvtxEventAttributes_t attributes(const char* message) {
    return (nvtxEventAttributes_t){.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = message};
}

static void mark(const char* message, nvtxPayloadData_t* data, int count) {
    nvtxEventAttributes_t it = attributes(message);
    it.payloadType = NVTX_PAYLOAD_TYPE_EXT, it.reserved0 = count, it.payload.ullValue = (uintptr_t)data;
    nvtxDomainMarkEx(domain, &it);
}

static void scalars(void) {
#define SCALAR(type, member, value) \
    it = attributes(#type), it.payloadType = NVTX_PAYLOAD_TYPE_##type, it.payload.ullValue = ~0ull, it.payload.member = value, nvtxMarkEx(&it)
    nvtxEventAttributes_t it;
    SCALAR(UNSIGNED_INT64, ullValue, UINT64_MAX);
    SCALAR(INT64, llValue, -5000000000);
    SCALAR(DOUBLE, dValue, 0.1);
    SCALAR(UNSIGNED_INT32, uiValue, 4000000000);
    SCALAR(INT32, iValue, -7);
    SCALAR(FLOAT, fValue, 0.1f);

    // Each domain has its own categories.
    nvtxDomainNameCategoryA(domain, 3, "old name");
    nvtxDomainNameCategoryW(domain, 3, L"lädt");
    it = attributes("named category"), it.category = 3, it.payloadType = NVTX_PAYLOAD_TYPE_INT32, it.payload.iValue = 42;
    assert(nvtxDomainRangePushEx(domain, &it) == 0);
    it = attributes("numbered category"), it.category = 3;
    nvtxRangeEnd(nvtxRangeStartEx(&it));
    it = attributes("plain");
    nvtxDomainMarkEx(domain, &it);
    assert(nvtxDomainRangePop(domain) == 0);
}

static void structs(void) {
    nvtxPayloadEnum_t members[] = {{"Negative", -1, 0}, {"Read", 1, 1}, {"Write", 2, 1}};
    nvtxPayloadEnumAttr_t enumeration = {.fieldMask = 2 | 4 | 8 | 16, .name = "Access", .entries = members, .numEntries = 3, .sizeOfEnum = 4};
    uint64_t access = nvtxPayloadEnumRegister(domain, &enumeration);
    uint64_t point = SCHEMA(STATIC, 0, 0, {0, TYPE(DOUBLE), "x"}, {0, TYPE(INT8), "y"});
    struct Point { double x; int8_t y; };
    struct {
        uint8_t flag; struct Point at; int16_t shape[3]; char label[8]; int access[3]; uint16_t half, brain;
        void* address; int secret; nvtxStringHandle_t registered; const char* copied; struct Point path[2]; uint32_t category;
    } all = {200, {1.5, -2}, {1, -2, 3}, "eight ch", {-1, 3, 9}, 0xc500, 0x3fc0,
             (void*)0xabc0, 7, nvtxDomainRegisterStringA(domain, "kept"), "far away", {{1, 2}, {3, 4}}, 3};
    uint64_t chosen = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 5;
    assert(chosen == SCHEMA(STATIC, 0, chosen,
        {0, TYPE(UINT8), "a|b;c"}, {0, point, "at"}, {FLAG(ARRAY_FIXED_SIZE), TYPE(SHORT), "shape", NULL, 3},
        {0, TYPE(CSTRING), "label", NULL, 8}, {FLAG(ARRAY_FIXED_SIZE), access, "access", NULL, 3},
        {0, TYPE(FLOAT16), "half"}, {0, TYPE(BF16), "brain"}, {0, TYPE(ADDRESS), "address"}, {FLAG(HIDE), TYPE(INT), "secret"},
        {0, TYPE(NVTX_REGISTERED_STRING_HANDLE), "registered"}, {FLAG(POINTER) | FLAG(DEEP_COPY), TYPE(CSTRING), "copied"},
        {FLAG(ARRAY_FIXED_SIZE), point, "path", NULL, 2}, {0, TYPE(CATEGORY), "kind"}));
    mark("struct", &(nvtxPayloadData_t)DATA(chosen, all), 1);

    struct __attribute__((packed)) { char first; int64_t second; char gap[3]; uint16_t third; } packed = {1, 2, "", 3};
    uint64_t tight = SCHEMA(STATIC, 1, 0, {0, TYPE(CHAR), "first"}, {0, TYPE(INT64), "second"}, {0, TYPE(UINT16), "third", NULL, 0, 12});
    mark("packed", &(nvtxPayloadData_t)DATA(tight, packed), 1);

    struct { uint32_t count; float values[2]; uint16_t text[3]; uint64_t last; } varying = {2, {0.5, -1}, {0xd83c, 0xdf0a, 0}, 9};
    uint64_t dynamic = SCHEMA(DYNAMIC, 0, 0, {0, TYPE(UINT32), "count"}, {FLAG(ARRAY_LENGTH_INDEX), TYPE(FLOAT), "values", NULL, 0},
        {FLAG(ARRAY_ZERO_TERMINATED), TYPE(CSTRING_UTF16), "text"}, {0, TYPE(UINT64), "last"});
    mark("dynamic", &(nvtxPayloadData_t)DATA(dynamic, varying), 1);

    // One pointer leads into another payload, and one to where nothing may be read.
    int numbers[] = {4, 5, 6}, length = 2;
    struct { int* near; const char* wild; } pointers = {numbers + 1, (char*)8};
    uint64_t pointing = SCHEMA(STATIC, 0, 0, {FLAG(POINTER) | FLAG(ARRAY_LENGTH_PAYLOAD_INDEX), TYPE(INT), "near", NULL, 2}, {FLAG(POINTER), TYPE(CSTRING), "wild"});
    nvtxPayloadData_t linked[] = {DATA(pointing, pointers), DATA(NVTX_TYPE_PAYLOAD_SCHEMA_REFERENCED, numbers), DATA(TYPE(INT), length)};
    mark("pointers", linked, 3);

    static int many[1000];
    nvtxPayloadData_t bare[] = {{TYPE(CSTRING), SIZE_MAX, "text"}, {NVTX_TYPE_PAYLOAD_SCHEMA_RAW, 2, "\x01\xfe"}, DATA(TYPE(INT), many)};
    mark("bare", bare, 3);
}

struct Named { char message[8]; int step; };

static void* end_elsewhere(void* id) {
    nvtxRangeEndPayload(domain, *(nvtxRangeId_t*)id, &(nvtxPayloadData_t)DATA(TYPE(DOUBLE), (double){2.5}), 1);
    return NULL;
}

static void events(void) {
    struct Named mark = {"marked", 1}, push = {"pushed", 2}, pop = {"popped", 3}, start = {"started", 4};
    nvtxMarkPayload(domain, &(nvtxPayloadData_t)DATA(named, mark), 1);
    assert(nvtxRangePushPayload(domain, &(nvtxPayloadData_t)DATA(named, push), 1) == 0);
    assert(nvtxRangePopPayload(domain, &(nvtxPayloadData_t)DATA(named, pop), 1) == 0);
    nvtxRangeId_t id = nvtxRangeStartPayload(domain, &(nvtxPayloadData_t)DATA(named, start), 1);
    pthread_t thread;
    pthread_create(&thread, NULL, end_elsewhere, &id);
    pthread_join(thread, NULL);
}

static void mistakes(void) {
    // It ends with its page, and is shorter than its schema.
    char* pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    memcpy(pages + 4086, "short\0\0\0..", 10);
    mark("renamed", &(nvtxPayloadData_t){named, 10, pages + 4086}, 1);
    mark("unknown", (nvtxPayloadData_t[]){{named + 1000, 4, pages}, {named, 4, NULL}, {named, SIZE_MAX, pages}}, 3);
    assert(nvtxPayloadSchemaRegister(domain, NULL) == 0 && nvtxPayloadEnumRegister(domain, NULL) == 0);

    nvtxPayloadSchemaEntry_t entries[300];
    for (int i = 0; i < 300; i++) entries[i] = (nvtxPayloadSchemaEntry_t){0, TYPE(UINT8), "a rather long name for one field of many"};
    mark("wide", &(nvtxPayloadData_t){schema(NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, 0, 0, entries, 300), 300, pages}, 1);

    nvtxEventSubmit(domain, &(nvtxPayloadData_t){named, 12, pages}, 1);
    nvtxEventBatchSubmit(domain, &(nvtxEventBatch_t){.eventSchemaId = named, .size = 36, .events = pages});
}

int main(int count, char** arguments) {
    (void)arguments;
    domain = nvtxDomainCreateA("app");
    assert(nvtxDomainIsEnabled(domain));
    named = SCHEMA(STATIC, 0, 0, {FLAG(EVENT_MESSAGE), TYPE(CSTRING), "message", NULL, 8}, {0, TYPE(INT), "step"});
    if (count > 1) mistakes(); else scalars(), structs(), events();
}
