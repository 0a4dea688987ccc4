// Stands in for libcupti where there is no GPU, built on the headers of any one release.
//
// At a flush it hands out the records in the file STANDIN_RECORDS, of the kinds and functions that
// were enabled. `tour.records` has those that CUPTI 13.0 made of testing/nvidia/tour.cu on an H100;
// testing/nvidia/floor.cpp writes such files. STANDIN_VERSION and STANDIN_STATUS change what it
// gives for its version, and for enabling anything; STANDIN_PAGING_STATUS, for choosing counters of
// unified memory. The records of those are made up here, one for each counter. With STANDIN_BUSY,
// it loses each race that CUPTI has with a program's threads. Built with STANDIN_WHOLE_KINDS, it
// can't enable single functions, as 12.4 can't.
//
// No callback can be replayed from such a file, so by itself this takes no subscriber. A source that
// makes calls of its own defines STANDIN_CALLS_BACK, and includes this one.

#include <cupti.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

struct Record {
    std::string bytes, name;
    bool is_finished = true;

    template <typename T = CUpti_Activity>
    T* as() {
        return reinterpret_cast<T*>(bytes.data());
    }
};

std::vector<Record> load() {
    std::vector<Record> records;
    const char* path = std::getenv("STANDIN_RECORDS");
    std::ifstream file(path ? path : "");
    for (uint32_t length; file.read(reinterpret_cast<char*>(&length), sizeof length);) {
        Record& record = records.emplace_back(Record{std::string(length, 0), ""});
        std::getline(file.read(record.bytes.data(), length), record.name, '\0');
    }
    return records;
}

// Never destroyed, since a client flushes as the process exits.
auto& records = *new std::vector<Record>(load());
auto& enabled = *new std::set<std::pair<uint32_t, uint32_t>>;
// The kinds of calls of which nothing was enabled when the context was made.
auto& unready = *new std::set<uint32_t>;
auto& handed_out = *new std::set<Record*>;
auto& lengths = *new std::vector<size_t>;
// By domain and number: the functions that no record names, and the callbacks that are enabled.
auto& functions = *new std::map<std::pair<uint32_t, uint32_t>, const char*>;
auto& wanted = *new std::set<std::pair<uint32_t, uint32_t>>;
// The records of the buffer that has been borrowed.
auto& pending = *new std::vector<Record>;
uint8_t* buffer;
size_t buffer_bytes;
std::mutex mutex;
CUpti_BuffersCallbackRequestFunc give;
CUpti_BuffersCallbackCompleteFunc take;
CUpti_CallbackFunc subscriber;
CUpti_TimestampCallbackFunc read_clock;
thread_local bool is_at_exit_of_call;
int finalisations;
size_t dropped;
// After a fatal error or the driver's end, a client has no business calling.
bool is_dead;
std::atomic<bool> is_half_subscribed;
pthread_key_t thread_data;
[[gnu::used]] const int HAS_KEY = pthread_key_create(&thread_data, nullptr);

constexpr uint32_t EVERY_FUNCTION = 0;
// From 13.1 on, CUPTI names functions such as this one, and can't enable them on an older driver.
constexpr uint32_t LATER_FUNCTION = CUPTI_API_VERSION >= 130100 ? 837 : UINT32_MAX;

uint32_t setting(const char* name, uint32_t otherwise) {
    return std::getenv(name) ? std::atoi(std::getenv(name)) : otherwise;
}

bool is_call(Record& record) {
    return record.as()->kind == CUPTI_ACTIVITY_KIND_RUNTIME || record.as()->kind == CUPTI_ACTIVITY_KIND_DRIVER;
}

CUptiResult enable(uint32_t kind, uint32_t function, bool on) {
    std::lock_guard guard(mutex);
    assert(!is_dead);
    if (function == LATER_FUNCTION) return CUPTI_ERROR_INVALID_PARAMETER;
    if (on && kind == CUPTI_ACTIVITY_KIND_KERNEL && enabled.count({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, EVERY_FUNCTION})) {
        return CUPTI_ERROR_NOT_COMPATIBLE;
    }
    // As if a kernel were launched just then, with no client to give a buffer.
    if (on && kind == CUPTI_ACTIVITY_KIND_KERNEL && !give) dropped++;
    // CUPTI counts these, together with callbacks, and stops seeing the function at none.
    assert(function == EVERY_FUNCTION || enabled.count({kind, function}) != on);
    on ? void(enabled.emplace(kind, function)) : void(enabled.erase({kind, function}));
    return CUptiResult(setting("STANDIN_STATUS", CUPTI_SUCCESS));
}

bool is_enabled(Record& record) {
    uint32_t kind = record.as()->kind, function = record.as<CUpti_ActivityAPI>()->cbid;
    return enabled.count({kind, EVERY_FUNCTION}) || (is_call(record) && !unready.count(kind) && enabled.count({kind, function}));
}

// The mutex is held.
void add(const Record& record) {
    size_t most_records;
    if (!buffer) give(&buffer, &buffer_bytes, &most_records);
    pending.push_back(record);
}

// The mutex is held. As CUPTI does, it gives the buffer back on another thread.
void deliver() {
    size_t filled = 0;
    lengths.clear();
    for (Record& record : pending) {
        if (record.as()->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            auto* kernel = record.as<CUpti_ActivityKernel9>();
            kernel->name = record.name.c_str();
            if (!record.is_finished) kernel->start = kernel->end = 0;
        }
        if (record.as()->kind == CUPTI_ACTIVITY_KIND_DEVICE) record.as<CUpti_ActivityDevice4>()->name = record.name.c_str();
        assert(filled + record.bytes.size() <= buffer_bytes);
        std::memcpy(buffer + filled, record.bytes.data(), record.bytes.size());
        filled += lengths.emplace_back(record.bytes.size());
    }
    std::thread(take, nullptr, 0, buffer, buffer_bytes, filled).join();
    buffer = nullptr;
    pending.clear();
}

[[maybe_unused]] void call_back(CUpti_CallbackDomain domain, uint32_t event, const void* data) {
    // CUPTI looks up its data for the thread, and then reads its subscriber's table with no lock.
    assert(!pthread_getspecific(thread_data) && !is_half_subscribed);
    std::unique_lock guard(mutex);
    CUpti_CallbackFunc callback = wanted.count({domain, event}) ? subscriber : nullptr;
    guard.unlock();
    if (callback) callback(nullptr, domain, event, data);
}

// The mutex is held. Records that were not flushed are lost.
void forget_client() {
    enabled.clear(), wanted.clear(), pending.clear();
    subscriber = nullptr, buffer = nullptr, give = nullptr, take = nullptr;
}

}  // namespace

// Unless it is forced, it keeps back a buffer that has an unfinished record.
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    std::lock_guard guard(mutex);
    assert(!is_dead);
    if (!give) return CUPTI_ERROR_INVALID_OPERATION;
    for (Record& record : records) {
        if (is_enabled(record) && handed_out.insert(&record).second) add(record);
    }
    bool is_finished = std::all_of(pending.begin(), pending.end(), [](Record& record) { return record.is_finished; });
    if (buffer && (is_finished || flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)) deliver();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
    std::lock_guard guard(mutex);
    assert(is_at_exit_of_call);
    forget_client();
    finalisations++;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
#ifndef STANDIN_CALLS_BACK
    return CUPTI_ERROR_NOT_SUPPORTED;
#endif
    std::lock_guard guard(mutex);
    if (subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (std::getenv("STANDIN_BUSY")) is_half_subscribed = true, usleep(20'000), is_half_subscribed = false;
    subscriber = callback, *handle = CUpti_SubscriberHandle(callback);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    std::lock_guard guard(mutex);
    assert(handle && handle == CUpti_SubscriberHandle(subscriber));
    subscriber = nullptr, wanted.clear();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId event) {
    std::lock_guard guard(mutex);
    assert(handle && handle == CUpti_SubscriberHandle(subscriber));
    // CUPTI would take this for the whole domain, and to disable it would end every callback there.
    assert(event != EVERY_FUNCTION);
    on ? void(wanted.emplace(domain, event)) : void(wanted.erase({domain, event}));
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
    if (function == EVERY_FUNCTION) return *name = "INVALID", CUPTI_SUCCESS;
    if (function == LATER_FUNCTION) return *name = "cuMemcpyWithAttributesAsync", CUPTI_SUCCESS;
    if (functions.count({domain, function})) return *name = functions[{domain, function}], CUPTI_SUCCESS;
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
    std::lock_guard guard(mutex);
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
CUptiResult cuptiActivityEnableContext(CUcontext, CUpti_ActivityKind kind) { return enable(kind, EVERY_FUNCTION, true); }
CUptiResult cuptiActivityDisableContext(CUcontext, CUpti_ActivityKind kind) { return enable(kind, EVERY_FUNCTION, false); }
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return enable(kind, EVERY_FUNCTION, false); }

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    // CUPTI would deadlock with a thread that is loading a module.
    assert(kind != CUPTI_ACTIVITY_KIND_KERNEL || !std::getenv("STANDIN_BUSY"));
    return enable(kind, EVERY_FUNCTION, true);
}

#if CUPTI_API_VERSION >= 28 && !defined(STANDIN_WHOLE_KINDS)
static CUptiResult enable_one(uint32_t kind, uint32_t function, bool on) {
    assert(function != EVERY_FUNCTION);
    return enable(kind, function, on);
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t on) { return enable_one(CUPTI_ACTIVITY_KIND_RUNTIME, id, on); }
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t on) { return enable_one(CUPTI_ACTIVITY_KIND_DRIVER, id, on); }
#endif

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType*) { return CUPTI_SUCCESS; }
CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) { return read_clock = clock, CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* count) { return *count = std::exchange(dropped, 0), CUPTI_SUCCESS; }

// A handle is its own id, but for the default stream's.
constexpr uint32_t DEFAULT_STREAM = 7;

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t* id) {
    return *id = stream ? uintptr_t(stream) : DEFAULT_STREAM, CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t* id) { return *id = uintptr_t(graph), CUPTI_SUCCESS; }
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) { return *id = uintptr_t(node), CUPTI_SUCCESS; }

#if CUPTI_API_VERSION >= 28
CUptiResult cuptiGetGraphExecId(CUgraphExec executable, uint32_t* id) { return *id = uintptr_t(executable), CUPTI_SUCCESS; }
#endif
