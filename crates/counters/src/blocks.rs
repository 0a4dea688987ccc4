//! The blocks of AMD's GPUs: how much each can count at once, and how many copies it has.

use wavetap_model::Device;

use crate::Dimension::{self, Instance, ShaderArray, ShaderEngine, Wgp, Xcc};

/// The name that stands for an architecture and its relatives, whose events have the same numbers.
pub fn family(architecture: &str) -> &str {
    match architecture {
        "gfx940" | "gfx941" => "gfx942",
        _ if architecture.len() == "gfx1100".len() => architecture.get(..5).unwrap_or(architecture),
        _ => architecture,
    }
}

/// How many events a block can count at once. `None` leaves it to aqlprofile to refuse.
pub fn limit(block: &str) -> Option<usize> {
    Some(match block {
        "CPC" | "CPF" | "GCEA" | "GRBM" | "TA" | "TD" => 2,
        "GDS" | "GL1A" | "GL1C" | "GL2A" | "GL2C" | "TCA" | "TCC" | "TCP" => 4,
        "SPI" => 6,
        "SQ" | "SQG" => 8,
        _ => return None,
    })
}

/// The copies of a block, as a listing shows them. A recording asks aqlprofile instead.
pub fn shape(block: &str, gpu: &Device) -> Vec<(Dimension, u16)> {
    let get = |name: &str| gpu.properties.get(name).map_or(1, |&n| n.clamp(1, 1024) as u16);
    let xccs = get("num_xcc").min(16);
    let all_arrays = get("array_count");
    let engines = (ShaderEngine, (get("num_shader_banks") / xccs).clamp(1, 64));
    let arrays = (ShaderArray, get("simd_arrays_per_engine").min(4));
    let units = get("cu_count").div_ceil(all_arrays).min(32);
    let inner = match (block, family(&gpu.name)) {
        ("SQ", "gfx11" | "gfx12") => vec![engines, arrays, (Wgp, units.div_ceil(2))],
        ("SQ" | "SPI" | "SQG", _) => vec![engines, (Instance, 1)],
        ("TA" | "TD" | "TCP", "gfx12") => vec![engines, arrays, (Instance, 2)],
        ("TCP", "gfx11") => vec![engines, arrays, (Instance, 16)],
        ("TA", "gfx11") => vec![engines, (Instance, 16)],
        ("TA" | "TD" | "TCP", _) => vec![engines, (Instance, (units + 1).min(16))],
        ("TCC", "gfx908" | "gfx90a") | ("TCA" | "GL2C", _) => vec![(Instance, 32)],
        ("TCC", _) => vec![(Instance, 16)],
        _ => vec![(Instance, 1)],
    };
    (xccs > 1).then_some((Xcc, xccs)).into_iter().chain(inner).collect()
}
