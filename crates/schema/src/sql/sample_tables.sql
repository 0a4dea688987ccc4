-- The tables of PC samples. What a sample has beyond its columns is packed in a blob, whose fields
-- the file itself describes.

CREATE TABLE IF NOT EXISTS "rocpd_info_blob_schema{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    name TEXT NOT NULL,
    source_table TEXT NOT NULL,
    description TEXT,
    byte_order TEXT CHECK ("byte_order" IN ('little', 'big')),
    alignment INTEGER NOT NULL,
    struct_size INTEGER NOT NULL,
    version INTEGER NOT NULL,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_info_blob_field{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    schema_id INTEGER NOT NULL REFERENCES "rocpd_info_blob_schema{{uuid}}" (id) ON UPDATE CASCADE,
    name TEXT NOT NULL,
    "offset" INTEGER NOT NULL,
    size INTEGER NOT NULL,
    data_type TEXT NOT NULL,
    is_signed INTEGER NOT NULL,
    description TEXT,
    extdata JSONB NOT NULL DEFAULT "{}"
);

CREATE TABLE IF NOT EXISTS "rocpd_blob_event{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    event_id INTEGER NOT NULL REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    schema_id INTEGER NOT NULL REFERENCES "rocpd_info_blob_schema{{uuid}}" (id) ON UPDATE CASCADE,
    blob BLOB NOT NULL,
    FOREIGN KEY (nid) REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    FOREIGN KEY (pid) REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE
);

CREATE TABLE IF NOT EXISTS "rocpd_gpu_pc_sample{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    timestamp BIGINT NOT NULL,
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    tid INTEGER REFERENCES "rocpd_info_thread{{uuid}}" (id) ON UPDATE CASCADE,
    agent_id INTEGER REFERENCES "rocpd_info_agent{{uuid}}" (id) ON UPDATE CASCADE,
    event_id INTEGER NOT NULL REFERENCES "rocpd_event{{uuid}}" (id) ON UPDATE CASCADE,
    dispatch_id INTEGER,
    correlation_id INTEGER,
    exec_mask TEXT,
    code_object_id INTEGER,
    code_object_offset BIGINT,
    wave_issued INTEGER,
    inst_type INTEGER,
    stall_reason INTEGER,
    wave_count INTEGER
);

CREATE TABLE IF NOT EXISTS "rocpd_disassembly_data{{uuid}}" (
    id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    guid TEXT NOT NULL DEFAULT "{{guid}}",
    nid INTEGER NOT NULL REFERENCES "rocpd_info_node{{uuid}}" (id) ON UPDATE CASCADE,
    pid INTEGER NOT NULL REFERENCES "rocpd_info_process{{uuid}}" (id) ON UPDATE CASCADE,
    code_object_id INTEGER,
    code_object_offset BIGINT,
    instruction TEXT,
    comment TEXT
);
