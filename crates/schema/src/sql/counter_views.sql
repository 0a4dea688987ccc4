-- Views of hardware counters.

CREATE VIEW IF NOT EXISTS pmc_info AS
SELECT
    counter.id, counter.guid, counter.nid, process.pid, agent.absolute_index AS agent_abs_index,
    counter.is_constant, counter.is_derived,
    counter.name, counter.description, counter.block, counter.expression
FROM rocpd_info_pmc counter
JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (counter.agent_id, counter.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (counter.pid, counter.guid);

-- A row for each hardware instance of a counter.
CREATE VIEW IF NOT EXISTS pmc_events AS
SELECT
    reading.id, reading.guid, reading.pmc_id, reading.event_id,
    run.category, run.name, run.nid, run.pid, run.dispatch_id, run.start, run.end, run.duration,
    counter.name AS counter_name, reading.value AS counter_value
FROM rocpd_pmc_event reading
JOIN rocpd_info_pmc counter ON (counter.id, counter.guid) = (reading.pmc_id, reading.guid)
JOIN kernels run ON (run.event_id, run.guid) = (reading.event_id, reading.guid);

-- A row for each kernel and counter, summed over the instances. From 3.1.0 a kernel may have been
-- replayed. The values of its later passes say so, and it gets the mean of the passes.
CREATE VIEW IF NOT EXISTS counters_collection AS
SELECT
    min(reading.id) AS id, reading.guid, run.dispatch_id, run.kernel_id, reading.event_id,
    run.corr_id AS correlation_id, run.stack_id, run.parent_stack_id, run.pid, run.tid,
    stored.agent_id, run.agent_abs_index, run.agent_log_index, run.agent_type_index, run.agent_type,
    run.queue_id, stored.grid_size_x, stored.grid_size_y, stored.grid_size_z,
    run.grid_x * run.grid_y * run.grid_z AS grid_size,
    run.name AS kernel_name, run.region AS kernel_region,
    stored.workgroup_size_x, stored.workgroup_size_y, stored.workgroup_size_z,
    run.workgroup_x * run.workgroup_y * run.workgroup_z AS workgroup_size,
    run.lds_size AS lds_block_size, run.scratch_size,
    run.vgpr_count, run.accum_vgpr_count, run.sgpr_count,
    counter.name AS counter_name, counter.symbol AS counter_symbol, counter.component,
    counter.description, counter.block, counter.expression, counter.value_type,
    counter.id AS counter_id,
    sum(reading.value) AS value, -- only 3.0.4 3.0.5
    sum(reading.value) / count(DISTINCT coalesce( -- only 3.1.0 any
        CASE WHEN json_valid(reading.extdata) -- only 3.1.0 any
        THEN json_extract(reading.extdata, '$.replay_pass') END, 0)) AS value, -- only 3.1.0 any
    run.start, run.end, counter.is_constant, counter.is_derived, run.duration,
    run.category, run.nid, event.extdata, run.code_object_id
FROM rocpd_pmc_event reading
JOIN rocpd_info_pmc counter ON (counter.id, counter.guid) = (reading.pmc_id, reading.guid)
JOIN kernels run ON (run.event_id, run.guid) = (reading.event_id, reading.guid)
JOIN rocpd_kernel_dispatch stored ON (stored.id, stored.guid) = (run.id, run.guid)
JOIN rocpd_event event ON (event.id, event.guid) = (reading.event_id, reading.guid)
WHERE reading.sample_id IS NULL
GROUP BY reading.guid, run.dispatch_id, counter.name, stored.agent_id;

-- Readings that were streamed while a kernel ran, each with its own time.
CREATE VIEW IF NOT EXISTS spm_counters AS
SELECT
    reading.id, reading.guid, run.dispatch_id, run.kernel_id, reading.event_id,
    run.corr_id AS correlation_id, run.stack_id, run.parent_stack_id, run.pid, run.tid,
    stored.agent_id, run.agent_abs_index, run.agent_log_index, run.agent_type_index, run.agent_type,
    run.queue_id, stored.grid_size_x, stored.grid_size_y, stored.grid_size_z,
    run.grid_x * run.grid_y * run.grid_z AS grid_size,
    run.name AS kernel_name, run.region AS kernel_region,
    stored.workgroup_size_x, stored.workgroup_size_y, stored.workgroup_size_z,
    run.workgroup_x * run.workgroup_y * run.workgroup_z AS workgroup_size,
    run.lds_size AS lds_block_size, run.scratch_size,
    run.vgpr_count, run.accum_vgpr_count, run.sgpr_count,
    counter.name AS counter_name, counter.symbol AS counter_symbol, counter.component,
    counter.description, counter.block, counter.expression, counter.value_type,
    counter.id AS counter_id,
    reading.xcc, reading.shader_engine, reading.instance, -- only 3.0.4
    counter.xcc, counter.shader_engine, -- only 3.0.5 3.1.0
    counter.shader_array, counter.wgp, counter.instance, -- only 3.0.5 3.1.0
    coalesce(reading.xcc, counter.xcc) AS xcc, -- only any
    coalesce(reading.shader_engine, counter.shader_engine) AS shader_engine, -- only any
    coalesce(reading.instance, counter.instance) AS instance, -- only any
    reading.value, sample.timestamp, counter.is_constant, counter.is_derived,
    run.category, run.nid, event.extdata, run.code_object_id
    , counter.shader_array, counter.wgp -- only any
FROM rocpd_pmc_event reading
JOIN rocpd_info_pmc counter ON (counter.id, counter.guid) = (reading.pmc_id, reading.guid)
JOIN kernels run ON (run.event_id, run.guid) = (reading.event_id, reading.guid)
JOIN rocpd_kernel_dispatch stored ON (stored.id, stored.guid) = (run.id, run.guid)
JOIN rocpd_event event ON (event.id, event.guid) = (reading.event_id, reading.guid)
JOIN rocpd_sample sample ON (sample.id, sample.guid) = (reading.sample_id, reading.guid);
