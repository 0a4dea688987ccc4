// Stands in for libcupti where there is no GPU, built on the headers of any one release.
//
// At a flush it hands out the records in the file STANDIN_RECORDS, of the kinds and functions that
// were enabled. `tour.records` has those that CUPTI 13.0 made of testing/nvidia/tour.cu on an H100;
// testing/nvidia/floor.cpp writes such files. STANDIN_VERSION and STANDIN_STATUS change what it
// gives for its version, and for enabling anything; STANDIN_PAGING_STATUS, for choosing counters of
// unified memory. The records of those are made up here, one for each counter.

#include <cupti.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

struct Record {
    std::string bytes, name;

    template <typename T = CUpti_Activity>
    T* as() {
        return reinterpret_cast<T*>(bytes.data());
    }
};

std::vector<Record> load() {
    std::vector<Record> records;
    std::ifstream file(std::getenv("STANDIN_RECORDS"));
    for (uint32_t length; file.read(reinterpret_cast<char*>(&length), sizeof length);) {
        Record& record = records.emplace_back(Record{std::string(length, 0), ""});
        std::getline(file.read(record.bytes.data(), length), record.name, '\0');
    }
    return records;
}

// Never destroyed, since a client flushes as the process exits.
auto& records = *new std::vector<Record>(load());
auto& enabled = *new std::set<std::pair<uint32_t, uint32_t>>;
auto& handed_out = *new std::set<Record*>;
auto& lengths = *new std::vector<size_t>;
std::mutex mutex;
CUpti_BuffersCallbackRequestFunc give;
CUpti_BuffersCallbackCompleteFunc take;

constexpr uint32_t EVERY_FUNCTION = 0;

uint32_t setting(const char* name, uint32_t otherwise) {
    return std::getenv(name) ? std::atoi(std::getenv(name)) : otherwise;
}

bool is_call(Record& record) {
    return record.as()->kind == CUPTI_ACTIVITY_KIND_RUNTIME || record.as()->kind == CUPTI_ACTIVITY_KIND_DRIVER;
}

CUptiResult enable(uint32_t kind, uint32_t function, bool on) {
    std::lock_guard guard(mutex);
    on ? void(enabled.emplace(kind, function)) : void(enabled.erase({kind, function}));
    return CUptiResult(setting("STANDIN_STATUS", CUPTI_SUCCESS));
}

bool is_enabled(Record& record) {
    uint32_t kind = record.as()->kind, function = record.as<CUpti_ActivityAPI>()->cbid;
    return enabled.count({kind, EVERY_FUNCTION}) || (is_call(record) && enabled.count({kind, function}));
}

}  // namespace

CUptiResult cuptiActivityFlushAll(uint32_t) {
    std::lock_guard guard(mutex);
    uint8_t* buffer;
    size_t bytes, most_records, filled = 0;
    give(&buffer, &bytes, &most_records);
    lengths.clear();
    for (Record& record : records) {
        if (!is_enabled(record) || !handed_out.insert(&record).second) continue;
        if (record.as()->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) record.as<CUpti_ActivityKernel9>()->name = record.name.c_str();
        if (record.as()->kind == CUPTI_ACTIVITY_KIND_DEVICE) record.as<CUpti_ActivityDevice4>()->name = record.name.c_str();
        std::memcpy(buffer + filled, record.bytes.data(), record.bytes.size());
        filled += lengths.emplace_back(record.bytes.size());
    }
    take(nullptr, 0, buffer, bytes, filled);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t, CUpti_Activity** record) {
    for (size_t length : lengths) {
        if (buffer > reinterpret_cast<uint8_t*>(*record)) {
            *record = reinterpret_cast<CUpti_Activity*>(buffer);
            return CUPTI_SUCCESS;
        }
        buffer += length;
    }
    return CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t function, const char** name) {
    auto kind = domain == CUPTI_CB_DOMAIN_DRIVER_API ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME;
    for (Record& record : records) {
        if (record.as()->kind == kind && record.as<CUpti_ActivityAPI>()->cbid == function) {
            *name = record.name.c_str();
            return CUPTI_SUCCESS;
        }
    }
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
    give = request, take = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* counters, uint32_t count) {
    std::lock_guard guard(mutex);
    for (uint32_t i = 0; i < count; i++) {
        CUpti_ActivityUnifiedMemoryCounter2 made{};
        made.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, made.counterKind = counters[i].kind;
        made.start = 1000 * made.counterKind, made.end = made.start + 50;
        made.address = 0x7000, made.value = 4096 * made.counterKind, made.srcId = 2, made.dstId = 4, made.flags = 2;
        records.push_back({std::string(reinterpret_cast<char*>(&made), sizeof made), ""});
    }
    return CUptiResult(setting("STANDIN_PAGING_STATUS", CUPTI_SUCCESS));
}

CUptiResult cuptiGetVersion(uint32_t* version) { return *version = setting("STANDIN_VERSION", CUPTI_API_VERSION), CUPTI_SUCCESS; }
CUptiResult cuptiGetResultString(CUptiResult, const char** text) { return *text = "AN_ERROR", CUPTI_SUCCESS; }
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return enable(kind, EVERY_FUNCTION, true); }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return enable(kind, EVERY_FUNCTION, false); }

#if CUPTI_API_VERSION >= 28
CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t on) { return enable(CUPTI_ACTIVITY_KIND_RUNTIME, id, on); }
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t on) { return enable(CUPTI_ACTIVITY_KIND_DRIVER, id, on); }
#endif

// The records have their times and threads already, and no callback can be replayed.
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t*) { return CUPTI_SUCCESS; }
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*) { return CUPTI_ERROR_NOT_SUPPORTED; }
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { std::abort(); }
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain, CUpti_CallbackId) { std::abort(); }
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream, uint8_t, uint32_t*) { std::abort(); }
CUptiResult cuptiGetGraphId(CUgraph, uint32_t*) { std::abort(); }
CUptiResult cuptiGetGraphNodeId(CUgraphNode, uint64_t*) { std::abort(); }
