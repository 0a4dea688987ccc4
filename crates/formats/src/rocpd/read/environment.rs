//! rocprofv3 stores a process's whole environment, secrets included. Little of it is passed on.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::{Map, Value};
use wavetap_model::Rank;

const HARMLESS: [&str; 10] = [
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "SLURM_LOCALID",
    "SLURM_JOB_ID",
    "OMP_NUM_THREADS",
    "CUDA_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

/// The variables to keep of a stored environment, and the rank that it gives. One that wavetap
/// wrote `is_filtered` already.
pub fn read(json: &str, is_filtered: bool) -> (BTreeMap<String, String>, Option<Rank>) {
    let all: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
    let kept = RefCell::new(BTreeMap::new());
    let keep = |name: &str| {
        let value = all.get(name)?.as_str()?.to_owned();
        kept.borrow_mut().insert(name.to_owned(), value.clone());
        Some(value)
    };
    let rank = Rank::from_environment(keep);
    for name in all.keys().filter(|name| is_filtered || HARMLESS.contains(&name.as_str())) {
        keep(name);
    }
    (kept.into_inner(), rank)
}
