//! Which tables a file has, and what is needed of them.

use std::collections::BTreeMap;

use wavetap_model::Result;

use crate::input::Sqlite;
use crate::input::tables::{Db, Scope, Shape, Tables, shape};

const METADATA: Shape = shape("metadata", "tag value", "");

/// A file without one of these is of another design, and would seem to have no events.
#[rustfmt::skip]
const ESSENTIAL: [Shape; 6] = [
    shape("string", "id string", ""),
    shape("info_process", "id pid", "guid nid ppid start end command environment extdata"),
    shape("event", "id category_id stack_id", "parent_stack_id extdata"),
    shape("region", "pid tid start end name_id event_id", ""),
    shape("info_kernel_symbol", "id", "
        kernel_name display_name code_object_id kernel_object kernarg_segment_size
        kernarg_segment_alignment group_segment_size private_segment_size
        arch_vgpr_count accum_vgpr_count sgpr_count extdata"),
    shape("kernel_dispatch", "pid start end kernel_id agent_id dispatch_id event_id", "
        tid queue_id stream_id grid_size_x grid_size_y grid_size_z
        workgroup_size_x workgroup_size_y workgroup_size_z group_segment_size private_segment_size
        graph_exec_id graph_node_id region_name_id"),
];

#[rustfmt::skip]
const OTHERS: [Shape; 17] = [
    shape("info_node", "id", "hostname machine_id system_name release version hardware_name domain_name"),
    shape("info_thread", "id tid", "pid name"),
    shape("info_stream", "id", "pid name"),
    shape("info_agent", "id", "
        pid type absolute_index logical_index type_index name vendor_name product_name model_name
        user_name extdata"),
    shape("info_code_object", "id", "pid agent_id uri load_base load_size load_delta extdata"),
    shape("info_pmc", "id name", "
        agent_id description units block expression xcc shader_engine shader_array wgp instance"),
    shape("track", "id", "pid tid name_id"),
    shape("sample", "id track_id timestamp event_id", ""),
    shape("arg", "event_id position name", "id type value extdata"),
    shape("pmc_event", "id event_id pmc_id value", "sample_id xcc shader_engine instance extdata"),
    shape("memory_copy", "pid start end name_id event_id", "
        tid size src_agent_id src_address dst_agent_id dst_address stream_id
        graph_exec_id graph_node_id"),
    shape("memory_allocate", "pid start end type event_id", "
        tid level agent_id address size queue_id stream_id extdata"),
    shape("graph_launch", "pid start end graph_exec_id event_id", "
        tid agent_id queue_id kernel_dispatch_count"),
    shape("hip_event", "pid start end name_id event_id", "
        tid agent_id queue_id stream_id hip_event_handle source_queue_id"),
    shape("gpu_pc_sample", "pid timestamp", "
        dispatch_id correlation_id exec_mask code_object_id code_object_offset
        wave_issued inst_type stall_reason wave_count"),
    shape("disassembly_data", "code_object_id code_object_offset", "pid instruction comment"),
    // Where on the chip each PC sample was taken, which only queries show.
    shape("blob_event", "event_id", ""),
];

/// The tables that share a suffix: each one's full name, by its name without that and `rocpd_`.
pub struct Stored(BTreeMap<String, String>);

/// A set for each table of processes, in the order of their making.
pub fn find(names: Vec<String>) -> Vec<Stored> {
    let suffixes = names.iter().filter_map(|name| name.strip_prefix("rocpd_info_process"));
    let places: BTreeMap<&str, usize> = suffixes.clone().zip(0..).collect();
    let mut sets = Vec::from_iter(suffixes.map(|_| Stored(BTreeMap::new())));
    for name in &names {
        let Some(rest) = name.strip_prefix("rocpd_") else { continue };
        let cuts = rest.char_indices().map(|(at, _)| at).chain([rest.len()]);
        let mut parts = cuts.map(|at| rest.split_at(at));
        if let Some((base, suffix)) = parts.find(|(_, suffix)| places.contains_key(suffix)) {
            sets[places[suffix]].0.insert(base.into(), name.clone());
        }
    }
    sets
}

impl Stored {
    pub fn fit(&self, db: &Db) -> Result<Tables> {
        let stored = |shape: Shape| self.0.get(shape.name).map(String::as_str);
        let mut tables = Tables::default();
        tables.add(db, METADATA, stored(METADATA), "this rocpd database")?;
        let version = Scope::new(db, &tables).schema_version()?;
        let kind = format!("rocpd schema version {version} (wavetap knows 3.0.0 to 3.1.0)");
        if let Some(Shape { name, .. }) = ESSENTIAL.iter().find(|&&shape| stored(shape).is_none()) {
            return Err(db.error(format!("cannot read {kind}: it has no table rocpd_{name}")));
        }
        for shape in ESSENTIAL.into_iter().chain(OTHERS) {
            tables.add(db, shape, stored(shape), &kind)?;
        }
        Ok(tables)
    }

    /// A warning for each table of a newer schema that may hold events.
    pub fn unread(&self, db: &Db, file: &Sqlite) -> Result<Vec<String>> {
        let shapes = || ESSENTIAL.iter().chain(&OTHERS).chain([&METADATA]);
        let mut warnings = Vec::new();
        for (base, table) in &self.0 {
            let is_known = base.starts_with("info_") || shapes().any(|shape| shape.name == base);
            if !is_known && !db.is_empty(table)? {
                let (path, base) = (file.path().display(), base.escape_debug());
                warnings.push(format!("{path} has rows in rocpd_{base}, which is not read."));
            }
        }
        Ok(warnings)
    }
}
