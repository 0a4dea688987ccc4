-- The tables of rocpd that hold events.
--
-- A foreign key stands apart from its column where the format orders the keys and the columns
-- differently.

CREATE TABLE IF NOT EXISTS "rocpd_track{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    name_id INTEGER REFERENCES "rocpd_string{{uuid}}" (id) ON UPDATE CASCADE,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_event{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    category_id INTEGER REFERENCES "rocpd_string{{uuid}}" (id) ON UPDATE CASCADE,
    stack_id INTEGER,
    parent_stack_id INTEGER,
    correlation_id INTEGER,
    parent_id INTEGER REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE, -- only 3.1.0 any
    call_stack JSONB NOT NULL DEFAULT "{}",
    line_info JSONB NOT NULL DEFAULT "{}",
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_arg{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    event_id INTEGER NOT NULL REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    position INTEGER NOT NULL,
    type TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_pmc_event{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    event_id INTEGER,
    sample_id INTEGER,
    pmc_id INTEGER NOT NULL REFERENCES "rocpd_info_pmc{{uuid}}" (id) ON UPDATE CASCADE,
    value REAL DEFAULT 0.0,
    xcc INTEGER, -- only 3.0.4 any
    shader_engine INTEGER, -- only 3.0.4 any
    instance INTEGER, -- only 3.0.4 any
    extdata JSONB DEFAULT "{}",
    FOREIGN KEY (event_id) REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (sample_id) REFERENCES "rocpd_sample{{uuid}}" (id) ON UPDATE CASCADE
);

CREATE TABLE IF NOT EXISTS "rocpd_region{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER NOT NULL REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    start BIGINT NOT NULL,
    end BIGINT NOT NULL,
    name_id INTEGER NOT NULL REFERENCES "rocpd_string{{uuid}}" (id) ON UPDATE CASCADE,
    event_id INTEGER REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_sample{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    track_id INTEGER NOT NULL REFERENCES "rocpd_track{{uuid}}" (id) ON UPDATE CASCADE,
    timestamp BIGINT NOT NULL,
    event_id INTEGER REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_kernel_dispatch{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    agent_id INTEGER NOT NULL REFERENCES "rocpd_info_agent{{uuid}}" (id) ON UPDATE CASCADE,
    kernel_id INTEGER NOT NULL REFERENCES "rocpd_info_kernel_symbol{{uuid}}" (id) ON UPDATE CASCADE,
    dispatch_id INTEGER NOT NULL,
    queue_id INTEGER NOT NULL REFERENCES "rocpd_info_queue{{uuid}}" (id) ON UPDATE CASCADE,
    stream_id INTEGER NOT NULL REFERENCES "rocpd_info_stream{{uuid}}" (id) ON UPDATE CASCADE,
    start BIGINT NOT NULL,
    end BIGINT NOT NULL,
    private_segment_size INTEGER,
    group_segment_size INTEGER,
    workgroup_size_x INTEGER NOT NULL,
    workgroup_size_y INTEGER NOT NULL,
    workgroup_size_z INTEGER NOT NULL,
    grid_size_x INTEGER NOT NULL,
    grid_size_y INTEGER NOT NULL,
    grid_size_z INTEGER NOT NULL,
    graph_exec_id INTEGER NOT NULL DEFAULT 0,
    graph_node_id INTEGER NOT NULL DEFAULT 0,
    region_name_id INTEGER REFERENCES "rocpd_string{{uuid}}" (id) ON UPDATE CASCADE,
    event_id INTEGER REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_memory_copy{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    start BIGINT NOT NULL,
    end BIGINT NOT NULL,
    name_id INTEGER NOT NULL REFERENCES "rocpd_string{{uuid}}" (id) ON UPDATE CASCADE,
    dst_agent_id INTEGER REFERENCES "rocpd_info_agent{{uuid}}" (id) ON UPDATE CASCADE,
    dst_address INTEGER,
    src_agent_id INTEGER REFERENCES "rocpd_info_agent{{uuid}}" (id) ON UPDATE CASCADE,
    src_address INTEGER,
    size INTEGER NOT NULL,
    queue_id INTEGER,
    stream_id INTEGER,
    graph_exec_id INTEGER NOT NULL DEFAULT 0,
    graph_node_id INTEGER NOT NULL DEFAULT 0,
    region_name_id INTEGER,
    event_id INTEGER,
    extdata JSONB NOT NULL DEFAULT "{}",
    FOREIGN KEY (stream_id) REFERENCES "rocpd_info_stream{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (queue_id) REFERENCES "rocpd_info_queue{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (region_name_id) REFERENCES "rocpd_string{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (event_id) REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE
);

CREATE TABLE IF NOT EXISTS "rocpd_memory_allocate{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    agent_id INTEGER REFERENCES "rocpd_info_agent{{uuid}}" (id) ON UPDATE CASCADE,
    type TEXT CHECK ("type" IN ('ALLOC', 'FREE', 'REALLOC', 'RECLAIM')),
    level TEXT CHECK ("level" IN ('REAL', 'VIRTUAL', 'SCRATCH')),
    start BIGINT NOT NULL,
    end BIGINT NOT NULL,
    address INTEGER,
    size INTEGER NOT NULL,
    queue_id INTEGER,
    stream_id INTEGER,
    event_id INTEGER,
    extdata JSONB NOT NULL DEFAULT "{}",
    FOREIGN KEY (stream_id) REFERENCES "rocpd_info_stream{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (queue_id) REFERENCES "rocpd_info_queue{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (event_id) REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE
);

CREATE TABLE IF NOT EXISTS "rocpd_graph_launch{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    agent_id INTEGER REFERENCES "rocpd_info_agent{{uuid}}" (id) ON UPDATE CASCADE,
    queue_id INTEGER REFERENCES "rocpd_info_queue{{uuid}}" (id) ON UPDATE CASCADE,
    start BIGINT NOT NULL,
    end BIGINT NOT NULL,
    graph_exec_id INTEGER NOT NULL,
    kernel_dispatch_count INTEGER NOT NULL DEFAULT 0,
    event_id INTEGER REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_hip_event{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    start BIGINT NOT NULL,
    end BIGINT NOT NULL,
    name_id INTEGER NOT NULL REFERENCES "rocpd_string{{uuid}}" (id) ON UPDATE CASCADE,
    agent_id INTEGER REFERENCES "rocpd_info_agent{{uuid}}" (id) ON UPDATE CASCADE,
    queue_id INTEGER,
    stream_id INTEGER,
    hip_event_handle BIGINT NOT NULL,
    source_queue_id INTEGER,
    event_id INTEGER,
    extdata JSONB NOT NULL DEFAULT "{}",
    FOREIGN KEY (stream_id) REFERENCES "rocpd_info_stream{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (queue_id) REFERENCES "rocpd_info_queue{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (event_id) REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE
);
