-- Views of what devices did.

CREATE VIEW IF NOT EXISTS kernels AS
SELECT
    run.id, +run.guid AS guid, thread.tid, category.string AS category, region.string AS region,
    symbol.display_name AS name, run.nid, process.pid,
    agent.absolute_index AS agent_abs_index, agent.logical_index AS agent_log_index,
    agent.type_index AS agent_type_index, agent.type AS agent_type,
    symbol.code_object_id, run.kernel_id, run.dispatch_id, run.stream_id, run.queue_id,
    run.graph_exec_id, run.graph_node_id, queue.name AS queue, stream.name AS stream,
    run.start, run.end, run.end - run.start AS duration,
    run.grid_size_x AS grid_x, run.grid_size_y AS grid_y, run.grid_size_z AS grid_z,
    run.workgroup_size_x AS workgroup_x, run.workgroup_size_y AS workgroup_y,
    run.workgroup_size_z AS workgroup_z,
    run.group_segment_size AS lds_size, run.private_segment_size AS scratch_size,
    symbol.arch_vgpr_count AS vgpr_count, symbol.accum_vgpr_count, symbol.sgpr_count,
    symbol.group_segment_size AS static_lds_size, symbol.private_segment_size AS static_scratch_size,
    run.event_id, event.stack_id, event.parent_stack_id, event.correlation_id AS corr_id
FROM rocpd_kernel_dispatch run
JOIN rocpd_info_kernel_symbol symbol ON (symbol.id, symbol.guid) = (+run.kernel_id, +run.guid)
JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (+run.agent_id, +run.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (+run.pid, +run.guid)
LEFT JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (+run.tid, +run.guid)
LEFT JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (+run.queue_id, +run.guid)
LEFT JOIN rocpd_info_stream stream ON (stream.id, stream.guid) = (+run.stream_id, +run.guid)
LEFT JOIN rocpd_string region ON (region.id, region.guid) = (+run.region_name_id, +run.guid)
LEFT JOIN rocpd_event event ON (event.id, event.guid) = (run.event_id, +run.guid)
LEFT JOIN rocpd_string category ON (category.id, category.guid) = (+event.category_id, +event.guid);

CREATE VIEW IF NOT EXISTS memory_copies AS
SELECT
    copy.id, +copy.guid AS guid, category.string AS category, copy.nid, process.pid, thread.tid,
    copy.start, copy.end, copy.end - copy.start AS duration,
    label.string AS name, region.string AS region_name,
    copy.stream_id, copy.queue_id, copy.graph_exec_id, copy.graph_node_id,
    stream.name AS stream_name, queue.name AS queue_name, copy.size,
    dst.name AS dst_device,
    dst.absolute_index AS dst_agent_abs_index, dst.logical_index AS dst_agent_log_index,
    dst.type_index AS dst_agent_type_index, dst.type AS dst_agent_type, copy.dst_address,
    src.name AS src_device,
    src.absolute_index AS src_agent_abs_index, src.logical_index AS src_agent_log_index,
    src.type_index AS src_agent_type_index, src.type AS src_agent_type, copy.src_address,
    event.stack_id, event.parent_stack_id, event.correlation_id AS corr_id
FROM rocpd_memory_copy copy
JOIN rocpd_string label ON (label.id, label.guid) = (+copy.name_id, +copy.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (+copy.pid, +copy.guid)
LEFT JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (+copy.tid, +copy.guid)
LEFT JOIN rocpd_info_agent dst ON (dst.id, dst.guid) = (+copy.dst_agent_id, +copy.guid)
LEFT JOIN rocpd_info_agent src ON (src.id, src.guid) = (+copy.src_agent_id, +copy.guid)
LEFT JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (+copy.queue_id, +copy.guid)
LEFT JOIN rocpd_info_stream stream ON (stream.id, stream.guid) = (+copy.stream_id, +copy.guid)
LEFT JOIN rocpd_string region ON (region.id, region.guid) = (+copy.region_name_id, +copy.guid)
LEFT JOIN rocpd_event event ON (event.id, event.guid) = (copy.event_id, +copy.guid)
LEFT JOIN rocpd_string category ON (category.id, category.guid) = (+event.category_id, +event.guid);

CREATE VIEW IF NOT EXISTS memory_allocations AS
SELECT
    memory.id, +memory.guid AS guid, category.string AS category, memory.nid, process.pid, thread.tid,
    memory.start, memory.end, memory.end - memory.start AS duration,
    memory.type, memory.level, agent.name AS agent_name,
    agent.absolute_index AS agent_abs_index, agent.logical_index AS agent_log_index,
    agent.type_index AS agent_type_index, agent.type AS agent_type,
    memory.address, memory.size,
    memory.queue_id, queue.name AS queue_name, memory.stream_id, stream.name AS stream_name,
    event.stack_id, event.parent_stack_id, event.correlation_id AS corr_id
FROM rocpd_memory_allocate memory
JOIN rocpd_info_process process ON (process.id, process.guid) = (+memory.pid, +memory.guid)
LEFT JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (+memory.tid, +memory.guid)
LEFT JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (+memory.agent_id, +memory.guid)
LEFT JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (+memory.queue_id, +memory.guid)
LEFT JOIN rocpd_info_stream stream ON (stream.id, stream.guid) = (+memory.stream_id, +memory.guid)
LEFT JOIN rocpd_event event ON (event.id, event.guid) = (memory.event_id, +memory.guid)
LEFT JOIN rocpd_string category ON (category.id, category.guid) = (+event.category_id, +event.guid);

CREATE VIEW IF NOT EXISTS scratch_memory AS
SELECT
    scratch.id, scratch.guid, scratch.nid, scratch.pid, scratch.type AS operation,
    agent_name, agent_abs_index, agent_log_index, agent_type_index, agent_type,
    scratch.queue_id, scratch.tid, json_extract(stored.extdata, '$.flags') AS alloc_flags,
    scratch.start, scratch.end, duration, scratch.size, scratch.address,
    corr_id AS correlation_id, scratch.stack_id, scratch.parent_stack_id, corr_id, category,
    event.extdata AS event_extdata
FROM memory_allocations scratch
JOIN rocpd_memory_allocate stored USING (id, guid)
LEFT JOIN rocpd_event event ON (event.id, event.guid) = (stored.event_id, stored.guid)
WHERE scratch.level = 'SCRATCH'
ORDER BY scratch.start;

CREATE VIEW IF NOT EXISTS graph_launches AS
SELECT
    launch.id, launch.guid, launch.nid, process.pid, thread.tid, launch.agent_id,
    agent.absolute_index AS agent_abs_index, agent.logical_index AS agent_log_index,
    agent.type_index AS agent_type_index, agent.type AS agent_type,
    launch.queue_id, queue.name AS queue, 'Graph Execution' AS name,
    launch.start, launch.end, launch.end - launch.start AS duration,
    launch.graph_exec_id, launch.kernel_dispatch_count,
    launch.event_id, event.stack_id, event.parent_stack_id, event.correlation_id AS corr_id
FROM rocpd_graph_launch launch
JOIN rocpd_info_process process ON (process.id, process.guid) = (+launch.pid, +launch.guid)
LEFT JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (+launch.tid, +launch.guid)
LEFT JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (+launch.agent_id, +launch.guid)
LEFT JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (+launch.queue_id, +launch.guid)
LEFT JOIN rocpd_event event ON (event.id, event.guid) = (launch.event_id, +launch.guid);

CREATE VIEW IF NOT EXISTS hip_events AS
SELECT
    barrier.id, barrier.guid, category.string AS category, barrier.nid, process.pid, thread.tid,
    barrier.start, barrier.end, barrier.end - barrier.start AS duration, label.string AS name,
    barrier.stream_id, barrier.queue_id, stream.name AS stream_name, queue.name AS queue_name,
    agent.name AS device,
    agent.absolute_index AS agent_abs_index, agent.logical_index AS agent_log_index,
    agent.type_index AS agent_type_index, agent.type AS agent_type,
    barrier.hip_event_handle, barrier.source_queue_id,
    event.stack_id, event.parent_stack_id, event.correlation_id AS corr_id
FROM rocpd_hip_event barrier
JOIN rocpd_string label ON (label.id, label.guid) = (+barrier.name_id, +barrier.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (+barrier.pid, +barrier.guid)
LEFT JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (+barrier.tid, +barrier.guid)
LEFT JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (+barrier.agent_id, +barrier.guid)
LEFT JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (+barrier.queue_id, +barrier.guid)
LEFT JOIN rocpd_info_stream stream ON (stream.id, stream.guid) = (+barrier.stream_id, +barrier.guid)
LEFT JOIN rocpd_event event ON (event.id, event.guid) = (barrier.event_id, +barrier.guid)
LEFT JOIN rocpd_string category ON (category.id, category.guid) = (+event.category_id, +event.guid);
