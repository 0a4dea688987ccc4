-- Totals. `top` and `top_kernels` are in microseconds; `busy` is in nanoseconds.

CREATE VIEW IF NOT EXISTS top_kernels AS
SELECT
    name,
    count(*) AS total_calls,
    sum(duration) / 1e3 AS total_duration,
    sum(duration) / count(*) / 1e3 AS average,
    100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM kernels
GROUP BY name
ORDER BY total_duration DESC, name;

-- A range goes by its own text. Times include whatever is nested in them.
CREATE VIEW IF NOT EXISTS top AS
WITH timed (name, duration) AS (
    SELECT name, duration FROM kernels
    UNION ALL SELECT name, duration FROM memory_copies
    UNION ALL SELECT coalesce(json_extract(extdata, '$.message'), name), duration FROM regions
)
SELECT
    name,
    count(*) AS total_calls,
    sum(duration) / 1e3 AS total_duration,
    sum(duration) / count(*) / 1e3 AS average,
    100.0 * sum(duration) / sum(sum(duration)) OVER () AS percentage
FROM timed
GROUP BY name
ORDER BY total_duration DESC, name;

-- How long each agent had a kernel running or a copy arriving. Time in which several overlap is
-- counted once: in order of start, each adds only what it reaches beyond those before it.
CREATE VIEW IF NOT EXISTS busy AS
WITH work (guid, agent_id, began, ended) AS (
    SELECT guid, agent_id, start, "end" FROM rocpd_kernel_dispatch
    UNION ALL SELECT guid, dst_agent_id, start, "end" FROM rocpd_memory_copy
),
swept AS (
    SELECT *, max(ended) OVER earlier AS reached
    FROM work
    WINDOW earlier AS (
        PARTITION BY guid, agent_id ORDER BY began ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
totals AS (
    SELECT
        guid, agent_id,
        sum(max(0, ended - max(began, coalesce(reached, began)))) AS occupied,
        max(max(ended)) OVER process - min(min(began)) OVER process AS elapsed
    FROM swept
    GROUP BY guid, agent_id
    WINDOW process AS (PARTITION BY guid)
)
SELECT agent_id, agent.type, occupied AS GpuTime, elapsed AS WallTime, 1.0 * occupied / elapsed AS Busy
FROM totals
JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (totals.agent_id, totals.guid);
