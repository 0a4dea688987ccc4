// The stand-in's counting services. Values are planted as the simulated driver plants them.

#pragma once

#include "runtime.h"

struct Counter {
    std::string name;
    int event;
    // Those of its shader engines and of its instances.
    rocprofiler_counter_record_dimension_info_t dimensions[2];
    const rocprofiler_counter_record_dimension_info_t* pointers[2] = {dimensions, dimensions + 1};

    Counter(std::string name, int event, size_t engines, size_t instances)
        : name(name), event(event),
          dimensions{{"DIMENSION_SHADER_ENGINE", engines, 1}, {"DIMENSION_INSTANCE", instances, 2}} {}
};

struct Counters : std::deque<Counter> {
    std::mutex mutex;
    std::deque<std::vector<rocprofiler_counter_id_t>> configs;
};

// An instance's id has its counter, its shader engine and its instance in a byte each.
static std::vector<rocprofiler_counter_record_t> planted(rocprofiler_counter_config_id_t config,
                                                         uint64_t work) {
    auto& counters = lasting<Counters>();
    std::lock_guard lock(counters.mutex);
    std::vector<rocprofiler_counter_record_t> values;
    for (auto id : counters.configs.at(config.handle - 1)) {
        auto& counter = counters.at(id.handle);
        for (uint64_t instance = 0; instance < counter.dimensions[1].instance_size; instance++) {
            for (uint64_t engine = 0; engine < counter.dimensions[0].instance_size; engine++) {
                auto& value = values.emplace_back();
                value.id = id.handle | engine << 8 | instance << 16;
                value.counter_value = 1000 * work * (counter.event + 1) + 100 * engine + instance;
            }
        }
    }
    return values;
}

EXPORT rocprofiler_query_record_counter_id(rocprofiler_counter_instance_id_t id,
                                           rocprofiler_counter_id_t* counter) {
    counter->handle = id & 0xff;
    return OK;
}

EXPORT rocprofiler_query_record_dimension_position(rocprofiler_counter_instance_id_t id,
                                                   rocprofiler_counter_dimension_id_t dimension,
                                                   size_t* position) {
    *position = id >> 8 * dimension & 0xff;
    return OK;
}

EXPORT rocprofiler_iterate_agent_supported_counters(rocprofiler_agent_id_t agent,
                                                    rocprofiler_available_counters_cb_t visit,
                                                    void* data) {
    std::vector<rocprofiler_counter_id_t> ids;
    while (ids.size() < lasting<Counters>().size()) ids.push_back({ids.size()});
    return visit(agent, ids.data(), ids.size(), data);
}

EXPORT rocprofiler_query_counter_info(rocprofiler_counter_id_t id,
                                      rocprofiler_counter_info_version_id_t version, void* out) {
    if (version != ROCPROFILER_COUNTER_INFO_VERSION_1) return ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED;
    auto& counter = lasting<Counters>().at(id.handle);
    auto& info = *static_cast<rocprofiler_counter_info_v1_t*>(out);
    info.name = counter.name.c_str();
    info.dimensions_count = 2;
    info.dimensions = counter.pointers;
    return OK;
}

// It has no counters but those that a client defines. Their blocks are those of the simulated GPU.
EXPORT rocprofiler_load_counter_definition(const char* yaml, size_t size, rocprofiler_counter_flag_t) {
    const std::map<std::string, std::pair<size_t, size_t>> BLOCKS = {
        {"GRBM", {1, 1}}, {"SQ", {4, 1}}, {"TA", {4, 9}}, {"TCC", {1, 32}}};
    const std::string text(yaml, size);
    for (size_t at = 0; (at = text.find("{name: ", at)) != text.npos; at++) {
        const std::string entry = text.substr(at, text.find("]}", at) - at);
        char name[64], block[16] = "SQ";
        // The register that accumulates a level counts event 185.
        int event = 185;
        std::sscanf(entry.c_str(), "{name: %63[^,]", name);
        if (size_t source = entry.find("block: "); source != entry.npos) {
            std::sscanf(&entry[source], "block: \"%15[^\"]\", event: %d", block, &event);
        }
        lasting<Counters>().emplace_back(name, event, BLOCKS.at(block).first, BLOCKS.at(block).second);
    }
    return OK;
}

EXPORT rocprofiler_create_counter_config(rocprofiler_agent_id_t, rocprofiler_counter_id_t* ids,
                                         size_t count, rocprofiler_counter_config_id_t* config) {
    std::lock_guard lock(lasting<Counters>().mutex);
    lasting<Counters>().configs.emplace_back(ids, ids + count);
    config->handle = lasting<Counters>().configs.size();
    return OK;
}

static struct {
    rocprofiler_context_id_t context;
    rocprofiler_dispatch_counting_service_cb_t choose;
    rocprofiler_dispatch_counting_record_cb_t take;
} kernel_counting;

EXPORT rocprofiler_configure_callback_dispatch_counting_service(
    rocprofiler_context_id_t id, rocprofiler_dispatch_counting_service_cb_t choose, void*,
    rocprofiler_dispatch_counting_record_cb_t take, void*) {
    if (!is_configuring) return LOCKED;
    kernel_counting = {id, choose, take};
    return OK;
}

// By agent: the widths of the kernels that have ended since its context was started.
static std::atomic<uint64_t> device_work[16];

// Gives what is to be done when the kernel has ended.
static std::function<void()> count_kernel(const rocprofiler_kernel_dispatch_info_t& info) {
    rocprofiler_dispatch_counting_service_data_t dispatch{};
    dispatch.dispatch_info = info;
    rocprofiler_counter_config_id_t config{};
    rocprofiler_user_data_t word{};
    if (kernel_counting.choose && context(kernel_counting.context).is_started) {
        kernel_counting.choose(dispatch, &config, &word, nullptr);
    }
    return [=] {
        device_work[info.agent_id.handle - FIRST_AGENT] += info.grid_size.x;
        if (!config.handle) return;
        auto values = planted(config, info.grid_size.x);
        kernel_counting.take(dispatch, values.data(), values.size(), word, nullptr);
    };
}

struct DeviceCounting {
    rocprofiler_agent_id_t agent;
    rocprofiler_device_counting_service_cb_t choose;
    void* data;
    rocprofiler_counter_config_id_t config;
};

static DeviceCounting& device_counting(rocprofiler_context_id_t id) {
    return lasting<std::map<uint64_t, DeviceCounting>>()[id.handle];
}

EXPORT rocprofiler_configure_device_counting_service(rocprofiler_context_id_t id,
                                                     rocprofiler_buffer_id_t,
                                                     rocprofiler_agent_id_t agent,
                                                     rocprofiler_device_counting_service_cb_t choose,
                                                     void* data) {
    if (!is_configuring) return LOCKED;
    if (agent.handle == FIRST_AGENT) return ROCPROFILER_STATUS_ERROR_AGENT_NOT_FOUND;
    device_counting(id) = {agent, choose, data, {}};
    context(id).on_start = [](rocprofiler_context_id_t id) {
        auto set = [](rocprofiler_context_id_t id, rocprofiler_counter_config_id_t config) {
            return device_counting(id).config = config, OK;
        };
        auto& counting = device_counting(id);
        device_work[counting.agent.handle - FIRST_AGENT] = 0;
        counting.choose(id, counting.agent, set, counting.data);
    };
    return OK;
}

EXPORT rocprofiler_sample_device_counting_service(rocprofiler_context_id_t id,
                                                  rocprofiler_user_data_t,
                                                  rocprofiler_counter_flag_t,
                                                  rocprofiler_counter_record_t* out, size_t* count) {
    if (!context(id).is_started) return ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_STARTED;
    auto& counting = device_counting(id);
    auto values = planted(counting.config, device_work[counting.agent.handle - FIRST_AGENT]);
    if (values.size() > *count) return ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES;
    *count = std::copy(values.begin(), values.end(), out) - out;
    return OK;
}
