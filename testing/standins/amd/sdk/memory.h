// Reports copies, allocations and scratch.

#pragma once

#include "queues.h"

// `submit` makes the copy, with the signal that it is given.
template <class Submit>
hsa_status_t trace_copy(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
                        uint64_t bytes, hsa_signal_t theirs, Submit submit) {
    Trace trace(ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, ROCPROFILER_MEMORY_COPY_NONE);
    if (!trace.is_wanted()) return submit(theirs);
    rocprofiler_callback_tracing_memory_copy_data_t payload{};
    payload.dst_agent_id = id_of(to_agent), payload.src_agent_id = id_of(from_agent);
    payload.dst_address.ptr = to, payload.src_address.ptr = from;
    payload.bytes = bytes;
    amd.hsa_amd_profiling_async_copy_enable_fn(true);
    hsa_signal_t ours = new_signal();
    trace.tell(ENTER, &payload);
    // As with AMD's, a copy that the runtime refuses has no second callback.
    if (auto status = submit(ours)) return core.hsa_signal_destroy_fn(ours), status;
    when_done(ours, [=]() mutable {
        hsa_amd_profiling_async_copy_time_t time;
        amd.hsa_amd_profiling_get_async_copy_time_fn(ours, &time);
        payload.start_timestamp = time.start, payload.end_timestamp = time.end;
        trace.tell(EXIT, &payload);
        core.hsa_signal_subtract_screlease_fn(theirs, 1);
    });
    return HSA_STATUS_SUCCESS;
}

static void trace_copies(AmdExtTable& table) {
    table.hsa_amd_memory_async_copy_fn = [](auto to, auto to_agent, auto from, auto from_agent,
                                            auto bytes, auto waits, auto after, auto done) {
        return trace_copy(to, to_agent, from, from_agent, bytes, done, [&](auto done) {
            return amd.hsa_amd_memory_async_copy_fn(to, to_agent, from, from_agent, bytes, waits,
                                                    after, done);
        });
    };
    table.hsa_amd_memory_async_copy_on_engine_fn = [](auto to, auto to_agent, auto from,
                                                      auto from_agent, auto bytes, auto waits,
                                                      auto after, auto done, auto engine, auto force) {
        return trace_copy(to, to_agent, from, from_agent, bytes, done, [&](auto done) {
            return amd.hsa_amd_memory_async_copy_on_engine_fn(to, to_agent, from, from_agent, bytes,
                                                              waits, after, done, engine, force);
        });
    };
    table.hsa_amd_memory_async_copy_rect_fn = [](auto to, auto to_offset, auto from, auto from_offset,
                                                 auto size, auto agent, auto direction, auto waits,
                                                 auto after, auto done) {
        uint64_t bytes = uint64_t(size->x) * size->y * size->z;
        return trace_copy(to->base, agent, from->base, agent, bytes, done, [&](auto done) {
            return amd.hsa_amd_memory_async_copy_rect_fn(to, to_offset, from, from_offset, size, agent,
                                                         direction, waits, after, done);
        });
    };
}

template <class Call>
hsa_status_t trace_allocation(int operation, uint64_t bytes, void** address, Call call) {
    Trace trace(ROCPROFILER_CALLBACK_TRACING_MEMORY_ALLOCATION, operation);
    rocprofiler_callback_tracing_memory_allocation_data_t payload{};
    payload.allocation_size = bytes;
    trace.tell(ENTER, &payload);
    payload.start_timestamp = now();
    hsa_status_t status = call();
    payload.end_timestamp = now();
    payload.address.ptr = *address;
    hsa_amd_pointer_info_t info{};
    info.size = sizeof info;
    if (bytes && !status && !amd.hsa_amd_pointer_info_fn(*address, &info, nullptr, nullptr, nullptr)) {
        payload.agent_id = id_of(info.agentOwner);
    }
    trace.tell(EXIT, &payload);
    return status;
}

static void trace_allocations(AmdExtTable& table) {
    table.hsa_amd_memory_pool_allocate_fn = [](auto pool, auto bytes, auto flags, auto out) {
        return trace_allocation(ROCPROFILER_MEMORY_ALLOCATION_ALLOCATE, bytes, out, [&] {
            return amd.hsa_amd_memory_pool_allocate_fn(pool, bytes, flags, out);
        });
    };
    table.hsa_amd_memory_pool_free_fn = [](void* address) {
        return trace_allocation(ROCPROFILER_MEMORY_ALLOCATION_FREE, 0, &address,
                                [&] { return amd.hsa_amd_memory_pool_free_fn(address); });
    };
}

// The runtime numbers the start and the end of each operation in turn, from 1.
static hsa_status_t report_scratch(hsa_amd_tool_event_t event) {
    static thread_local std::vector<Trace> open;
    Queue* queue = queue_of(event.scratch_free_end->queue);
    if (!queue || is_finalized) return HSA_STATUS_SUCCESS;
    int kind = event.none->kind;
    rocprofiler_callback_tracing_scratch_memory_data_t payload{};
    payload.agent_id = id_of(queue->agent);
    payload.queue_id = {queue->id};
    payload.flags = decltype(payload.flags)(event.scratch_free_end->flags);
    if (kind == HSA_AMD_TOOL_EVENT_SCRATCH_ALLOC_END) payload.args.alloc_end.size = event.scratch_alloc_end->size;
    if (kind % 2) open.emplace_back(ROCPROFILER_CALLBACK_TRACING_SCRATCH_MEMORY, (kind + 1) / 2);
    open.back().tell(kind % 2 ? ENTER : EXIT, &payload);
    if (kind % 2 == 0) open.pop_back();
    return HSA_STATUS_SUCCESS;
}

static void trace_scratch(ToolsApiTable& table) {
    table.hsa_amd_tool_scratch_event_alloc_start_fn = report_scratch;
    table.hsa_amd_tool_scratch_event_alloc_end_fn = report_scratch;
    table.hsa_amd_tool_scratch_event_free_start_fn = report_scratch;
    table.hsa_amd_tool_scratch_event_free_end_fn = report_scratch;
}
