// The stand-in's clients, their contexts, and the callbacks that they get.

#pragma once

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "untrimmed.h"

#define EXPORT extern "C" rocprofiler_status_t

constexpr auto OK = ROCPROFILER_STATUS_SUCCESS;
constexpr auto LOCKED = ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED;
using Kind = rocprofiler_callback_tracing_kind_t;

// Version 1.1 came with ROCm 7.2. From 1.2 this knows the later runtime's queues, from 1.3 a client
// may join at any time, and from 1.4 it reports the barriers of events.
static uint32_t minor_version() {
    const char* minor = std::getenv("WAVETAP_SIM_SDK_MINOR");
    return minor ? std::atoi(minor) : 4;
}

struct Service {
    Kind kind;
    std::set<int> operations;
    rocprofiler_callback_tracing_cb_t callback;
    void* data;
};

struct Context {
    std::atomic<bool> is_started;
    std::vector<Service> services;
    // For device counting.
    void (*on_start)(rocprofiler_context_id_t);
};

// Never destroyed, since the runtimes call in while the process ends.
template <class T> T& lasting() {
    static T* value = new T;
    return *value;
}
static std::deque<Context>& contexts() { return lasting<std::deque<Context>>(); }
static Context& context(rocprofiler_context_id_t id) { return contexts().at(id.handle - 1); }

static bool is_initialized, is_configuring;
static std::atomic<bool> is_finalized;
static void wait_for_all_work();

// The callbacks of one piece of work. Each client has a word that lasts from the first to the last.
class Trace {
  public:
    Trace(int kind, int operation) {
        static std::atomic<uint64_t> correlations;
        for (auto& context : contexts()) {
            for (auto& service : context.services) {
                bool has_operation = service.operations.empty() || service.operations.count(operation);
                if (context.is_started && !is_finalized && service.kind == kind && has_operation) {
                    listeners.push_back({&service, {}});
                }
            }
        }
        record.thread_id = gettid();
        record.correlation_id.internal = ++correlations;
        record.kind = Kind(kind);
        record.operation = operation;
    }

    bool is_wanted() const { return !listeners.empty(); }

    void tell(rocprofiler_callback_phase_t phase, void* payload) {
        record.phase = phase;
        record.payload = payload;
        for (auto& [service, word] : listeners) service->callback(record, &word, service->data);
    }

    rocprofiler_callback_tracing_record_t record{};

  private:
    std::vector<std::pair<const Service*, rocprofiler_user_data_t>> listeners;
};

constexpr auto ENTER = ROCPROFILER_CALLBACK_PHASE_ENTER, EXIT = ROCPROFILER_CALLBACK_PHASE_EXIT,
               DONE = ROCPROFILER_CALLBACK_PHASE_NONE;

using Tools = std::vector<rocprofiler_tool_configure_result_t>;

// Every client's configure runs before any initialize.
static void start_clients(const std::vector<rocprofiler_configure_func_t>& all) {
    Tools tools;
    for (auto configure : all) {
        rocprofiler_client_id_t id{sizeof id, nullptr, uint32_t(tools.size())};
        auto* tool = configure(10000 + 100 * minor_version(), "stand-in", tools.size(), &id);
        if (tool) tools.push_back(*tool);
    }
    is_configuring = true;
    for (auto& tool : tools) tool.initialize(nullptr, tool.tool_data);
    is_configuring = false;
    lasting<Tools>().insert(lasting<Tools>().end(), tools.begin(), tools.end());
}

static void initialize(rocprofiler_configure_func_t forced) {
    is_initialized = true;
    std::atexit([] {
        wait_for_all_work();
        is_finalized = true;
        for (auto& tool : lasting<Tools>()) tool.finalize(tool.tool_data);
    });
    const char* named = std::getenv("ROCP_TOOL_LIBRARIES");
    std::istringstream list(named ? named : "");
    for (std::string path; std::getline(list, path, ':');) dlopen(path.c_str(), RTLD_LAZY);

    std::vector<std::string> loaded;
    auto note = [](dl_phdr_info* info, size_t, void* all) {
        static_cast<decltype(loaded)*>(all)->push_back(info->dlpi_name);
        return 0;
    };
    dl_iterate_phdr(note, &loaded);
    std::vector<rocprofiler_configure_func_t> all;
    if (forced) all.push_back(forced);
    for (auto& path : loaded) {
        void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
        auto configure = rocprofiler_configure_func_t(library ? dlsym(library, "rocprofiler_configure") : nullptr);
        if (configure && !std::count(all.begin(), all.end(), configure)) all.push_back(configure);
    }
    start_clients(all);
}

EXPORT rocprofiler_get_version(uint32_t* major, uint32_t* minor, uint32_t* patch) {
    *major = 1, *minor = minor_version(), *patch = 0;
    return OK;
}

EXPORT rocprofiler_create_context(rocprofiler_context_id_t* id) {
    if (!is_configuring) return LOCKED;
    if (id->handle) return ROCPROFILER_STATUS_ERROR_CONTEXT_ID_NOT_ZERO;
    contexts().emplace_back();
    id->handle = contexts().size();
    return OK;
}

EXPORT rocprofiler_start_context(rocprofiler_context_id_t id) {
    if (context(id).on_start) context(id).on_start(id);
    context(id).is_started = true;
    return OK;
}

EXPORT rocprofiler_stop_context(rocprofiler_context_id_t id) {
    context(id).is_started = false;
    return OK;
}

EXPORT rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t id, Kind kind, const rocprofiler_tracing_operation_t* operations,
    size_t count, rocprofiler_callback_tracing_cb_t callback, void* data) {
    if (!is_configuring) return LOCKED;
    context(id).services.push_back({kind, {operations, operations + count}, callback, data});
    return OK;
}
