// What the stand-in knows of HSA: its functions, its agents, and the work that is running.

#pragma once

#include <hsa_api_trace.h>

#include <fstream>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "clients.h"

// The functions as they were before any was replaced.
static CoreApiTable core;
static AmdExtTable amd;

// An agent's id is not its node, so that a client that mixes them up is caught.
constexpr uint64_t FIRST_AGENT = 7000;

static rocprofiler_agent_id_t id_of(hsa_agent_t agent) {
    uint32_t node;
    core.hsa_agent_get_info_fn(agent, hsa_agent_info_t(HSA_AMD_AGENT_INFO_DRIVER_NODE_ID), &node);
    return {FIRST_AGENT + node};
}

EXPORT rocprofiler_query_available_agents(rocprofiler_agent_version_t version,
                                          rocprofiler_query_available_agents_cb_t visit,
                                          size_t size, void* data) {
    if (version != ROCPROFILER_AGENT_INFO_VERSION_0 || size > sizeof(rocprofiler_agent_v0_t)) {
        return ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI;
    }
    std::deque<rocprofiler_agent_v0_t> agents;
    std::vector<const void*> pointers;
    auto gpu_id = [](uint32_t node) {
        return "/sys/class/kfd/kfd/topology/nodes/" + std::to_string(node) + "/gpu_id";
    };
    for (uint32_t node = 0; std::ifstream(gpu_id(node)); node++) {
        auto& agent = agents.emplace_back();
        agent.size = sizeof agent;
        agent.id = {FIRST_AGENT + node};
        agent.type = node ? ROCPROFILER_AGENT_TYPE_GPU : ROCPROFILER_AGENT_TYPE_CPU;
        agent.node_id = node;
        pointers.push_back(&agent);
    }
    return visit(version, pointers.data(), pointers.size(), data);
}

static uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// Work whose completion signal is the stand-in's. A thread of its own watches them all.
struct Running {
    std::mutex mutex;
    std::list<std::pair<hsa_signal_t, std::function<void()>>> submitted;
    std::atomic<long> count;
    std::once_flag has_thread;
};

static void watch_signals() {
    auto& running = lasting<Running>();
    decltype(running.submitted) all;
    for (; !is_finalized; usleep(all.empty() ? 200 : 20)) {
        {
            std::lock_guard lock(running.mutex);
            all.splice(all.end(), running.submitted);
        }
        all.remove_if([&](auto& work) {
            if (core.hsa_signal_load_scacquire_fn(work.first) > 0) return false;
            work.second();
            core.hsa_signal_destroy_fn(work.first);
            running.count--;
            return true;
        });
    }
}

static hsa_signal_t new_signal() {
    hsa_signal_t signal;
    amd.hsa_amd_signal_create_fn(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal);
    return signal;
}

static void when_done(hsa_signal_t signal, std::function<void()> then) {
    auto& running = lasting<Running>();
    std::call_once(running.has_thread, [] { std::thread(watch_signals).detach(); });
    std::lock_guard lock(running.mutex);
    running.count++;
    running.submitted.emplace_back(signal, std::move(then));
}

// AMD's SDK waits for ever. A test of a kernel that hangs could not.
static void wait_for_all_work() {
    for (int i = 0; i < 2000 && lasting<Running>().count > 0; i++) usleep(1000);
}
