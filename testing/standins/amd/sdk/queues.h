// Reports kernels, and the barriers of events, from intercept queues.
//
// AMD's later SDKs look at a packet on the thread that submits it. To do the same, this lets one
// thread at a time use a queue, and keeps the hardware's queue from filling.

#pragma once

#include "calls.h"
#include "counters.h"

using Packet = hsa_kernel_dispatch_packet_t;

struct Queue {
    hsa_queue_t* handle;
    // Scratch is freed after the memory of the handle.
    uint64_t id;
    hsa_agent_t agent;
    // The runtime's own, if this is the cooperative queue.
    hsa_queue_t* lent;
    std::atomic<pid_t> user;
    std::atomic<int> running;
};

struct Queues : std::list<Queue> {
    std::mutex mutex;
    std::map<hipEvent_t, uint64_t> recorded_on;

    template <class Test> Queue* find(Test is_it) {
        std::lock_guard lock(mutex);
        auto is_live = [&](Queue& queue) { return queue.handle && is_it(*queue.handle); };
        auto found = std::find_if(begin(), end(), is_live);
        return found == end() ? nullptr : &*found;
    }
};

static Queue* queue_of(const hsa_queue_t* handle) {
    return lasting<Queues>().find([&](auto& known) { return &known == handle; });
}

// Gives the packet a signal of ours, and the program's to a barrier after it.
template <class Payload>
void time_packet(Queue& queue, std::vector<Packet>& packets, Trace trace, Payload payload,
                 std::function<void()> then) {
    hsa_signal_t ours = new_signal(), theirs = std::exchange(packets.back().completion_signal, ours);
    if (theirs.handle) {
        auto& barrier = packets.emplace_back();
        barrier.header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER;
        barrier.completion_signal = theirs;
    }
    trace.tell(EXIT, &payload);
    queue.running++;
    when_done(ours, [=, &queue]() mutable {
        hsa_amd_profiling_dispatch_time_t time;
        amd.hsa_amd_profiling_get_dispatch_time_fn(queue.agent, ours, &time);
        payload.start_timestamp = time.start, payload.end_timestamp = time.end;
        trace.tell(DONE, &payload);
        if (then) then();
        queue.running--;
    });
}

static void submit_kernel(Queue& queue, std::vector<Packet>& packets) {
    static std::atomic<uint64_t> dispatches;
    Trace trace(ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, ROCPROFILER_KERNEL_DISPATCH_ENQUEUE);
    if (!trace.is_wanted()) return;
    const Packet packet = packets.back();
    rocprofiler_callback_tracing_kernel_dispatch_data_t payload{};
    auto& info = payload.dispatch_info;
    info.agent_id = id_of(queue.agent);
    info.queue_id = {queue.handle->id};
    info.kernel_id = packet.kernel_object;
    info.dispatch_id = 500 + ++dispatches;
    info.private_segment_size = packet.private_segment_size;
    info.group_segment_size = packet.group_segment_size;
    info.workgroup_size = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z};
    info.grid_size = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
    trace.tell(ENTER, &payload);
    time_packet(queue, packets, trace, payload, count_kernel(info));
}

static void submit_barrier(Queue& queue, std::vector<Packet>& packets) {
    auto [operation, event] = std::exchange(event_call, {});
    Trace trace(HIP_EVENT, operation);
    if (!trace.is_wanted()) return;
    std::unique_lock lock(lasting<Queues>().mutex);
    auto& source = lasting<Queues>().recorded_on[event];
    if (operation == 1) source = queue.handle->id;
    HipEventPayload payload{0, 0, 0, id_of(queue.agent), {queue.handle->id}, uint64_t(event), {source}};
    lock.unlock();
    trace.tell(ENTER, &payload);
    time_packet(queue, packets, trace, payload, nullptr);
}

static void intercept(const void* given, uint64_t count, uint64_t, void* queue,
                      hsa_amd_queue_intercept_packet_writer write) {
    std::vector<Packet> packets;
    for (uint64_t i = 0; i < count; i++) {
        auto& packet = packets.emplace_back(static_cast<const Packet*>(given)[i]);
        if ((packet.header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
            submit_kernel(*static_cast<Queue*>(queue), packets);
        } else if (event_call.operation) {
            submit_barrier(*static_cast<Queue*>(queue), packets);
        }
    }
    write(packets.data(), packets.size());
}

// Like AMD's, this makes an intercept queue without calling the function that it replaces.
static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data,
                                 uint32_t scratch, uint32_t lds, hsa_queue_t** handle) {
    auto make = [&](auto create, hsa_queue_t** out) {
        return create(agent, std::max(size, 16384u), type, on_error, data, scratch, lds, out);
    };
    if (auto status = make(amd.hsa_amd_queue_intercept_create_fn, handle)) return status;
    hsa_queue_t* lent = nullptr;
    if (type == HSA_QUEUE_TYPE_COOPERATIVE) make(core.hsa_queue_create_fn, &lent);
    std::lock_guard lock(lasting<Queues>().mutex);
    auto& queue = lasting<Queues>().emplace_back();
    queue.handle = *handle, queue.id = (*handle)->id, queue.agent = agent, queue.lent = lent;
    amd.hsa_amd_profiling_set_profiler_enabled_fn(*handle, true);
    return amd.hsa_amd_queue_intercept_register_fn(*handle, intercept, &queue);
}

static hsa_status_t destroy_queue(hsa_queue_t* handle) {
    Queue* queue = queue_of(handle);
    if (!queue) return core.hsa_queue_destroy_fn(handle);
    while (queue->running > 0 && !is_finalized) usleep(100);
    // To destroy an intercept queue would delete the cooperative queue, which is only lent.
    if (queue->lent) core.hsa_queue_destroy_fn(queue->lent);
    auto status = core.hsa_queue_destroy_fn(queue->lent ? queue->lent : handle);
    std::lock_guard lock(lasting<Queues>().mutex);
    queue->handle = nullptr;
    return status;
}

static uint64_t reserve(const hsa_queue_t* handle, uint64_t packets) {
    if (Queue* queue = queue_of(handle)) {
        while (queue->running > 2000 && !is_finalized) usleep(20);
        for (pid_t user = 0; !queue->user.compare_exchange_strong(user, gettid()) && user != gettid(); user = 0) {
            std::this_thread::yield();
        }
    }
    return core.hsa_queue_add_write_index_screlease_fn(handle, packets);
}

static void ring(hsa_signal_t signal, hsa_signal_value_t value) {
    core.hsa_signal_store_screlease_fn(signal, value);
    auto has_doorbell = [&](auto& known) { return known.doorbell_signal.handle == signal.handle; };
    if (Queue* queue = lasting<Queues>().find(has_doorbell)) queue->user = 0;
}
