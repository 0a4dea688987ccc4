//! The topology of KFD, AMD's kernel driver: a numbered folder for each CPU and GPU.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};

pub const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The kernel's files fit in a page.
const LARGEST_FILE: u64 = 64 << 10;

/// What the runtime hard-codes for every GPU.
const GPU_LIMITS: [(&str, u64); 8] = [
    ("workgroup_max_size", 1024),
    ("workgroup_max_dim_x", 1024),
    ("workgroup_max_dim_y", 1024),
    ("workgroup_max_dim_z", 1024),
    ("grid_max_size", u32::MAX as u64),
    ("grid_max_dim_x", i32::MAX as u64),
    ("grid_max_dim_y", u16::MAX as u64),
    ("grid_max_dim_z", u16::MAX as u64),
];

/// One CPU or GPU, as KFD describes it.
pub struct Node {
    pub id: u32,
    /// Such as `aldebaran`.
    pub model: String,
    /// The driver's, and those that rocprofv3 derives from them.
    pub properties: BTreeMap<String, u64>,
    /// In bytes.
    pub memory: Option<u64>,
}

impl Node {
    /// 0 if the driver is too old to give it.
    pub fn get(&self, property: &str) -> u64 {
        self.properties.get(property).copied().unwrap_or(0)
    }

    pub fn is_gpu(&self) -> bool {
        self.get("simd_count") > 0
    }

    /// `gfx90a` for the target 90010.
    pub fn architecture(&self) -> Option<String> {
        let target = self.get("gfx_target_version");
        (target != 0)
            .then(|| format!("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100))
    }

    /// What stands for a GPU in the variables that choose devices.
    pub fn uuid(&self) -> Option<String> {
        let serial = self.get("unique_id");
        (serial != 0).then(|| format!("GPU-{serial:016x}"))
    }

    fn derive(&mut self) {
        let ratio = |a: u64, b| a.checked_div(b).unwrap_or(0);
        let units = match self.is_gpu() {
            true => ratio(self.get("simd_count"), self.get("simd_per_cu")),
            false => self.get("cpu_cores_count"),
        };
        let engines = ratio(self.get("array_count"), self.get("simd_arrays_per_engine"));
        let waves = self.get("simd_per_cu").saturating_mul(self.get("max_waves_per_simd"));
        let derived = [
            ("cu_count", units),
            ("num_shader_banks", engines),
            ("cu_per_engine", ratio(units, engines)),
            ("max_waves_per_cu", waves),
            ("num_xcc", self.get("num_xcc").max(1)),
        ];
        let limits = if self.is_gpu() { &GPU_LIMITS[..] } else { &[] };
        let all = derived.iter().chain(limits);
        self.properties.extend(all.map(|&(name, value)| (name.into(), value)));
    }
}

/// The nodes in a folder such as [`NODES`], in order, less those that a container may not use.
pub fn read(nodes: &Path) -> Result<Vec<Node>> {
    let entries = fs::read_dir(nodes).with_context(|| nodes.display().to_string())?;
    let mut found = Vec::new();
    for entry in entries.flatten() {
        if let Ok(id) = entry.file_name().to_string_lossy().parse() {
            found.extend(read_node(id, &entry.path())?);
        }
    }
    found.sort_by_key(|node| node.id);
    Ok(found)
}

fn read_node(id: u32, folder: &Path) -> Result<Option<Node>> {
    let mut properties = pairs(&folder.join("properties"))?;
    if properties.is_empty() {
        return Ok(None);
    }
    let gpu_id = text(&folder.join("gpu_id"))?.trim().parse().ok();
    properties.extend(gpu_id.map(|id| ("gpu_id".into(), id)));
    let model = text(&folder.join("name"))?.trim().into();
    let mut node = Node { id, model, properties, memory: memory(folder) };
    node.derive();
    Ok(Some(node))
}

fn memory(node: &Path) -> Option<u64> {
    let banks = fs::read_dir(node.join("mem_banks")).ok()?.flatten();
    let size =
        |bank: fs::DirEntry| pairs(&bank.path().join("properties")).ok()?.remove("size_in_bytes");
    banks.filter_map(size).reduce(u64::saturating_add)
}

fn pairs(path: &Path) -> Result<BTreeMap<String, u64>> {
    let pair = |line: &str| {
        let (name, value) = line.trim().split_once(char::is_whitespace)?;
        Some((name.to_owned(), value.trim().parse().ok()?))
    };
    let malformed = |number| {
        anyhow!("{}:{number}: this is not a name and a number. Copy the file again", path.display())
    };
    let text = text(path)?;
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    lines.map(|(line, number)| pair(line).ok_or_else(|| malformed(number))).collect()
}

/// Empty if the kernel withholds it, as it does the files of another container's GPU.
fn text(path: &Path) -> Result<String> {
    const NOT_PERMITTED: i32 = 1;
    let mut text = String::new();
    let read = fs::metadata(path).and_then(|file| {
        if !file.is_file() || file.len() > LARGEST_FILE {
            return Err(io::Error::other("this is not one of KFD's files. Copy it again"));
        }
        File::open(path)?.read_to_string(&mut text)
    });
    match read {
        Err(error) if error.raw_os_error() == Some(NOT_PERMITTED) => Ok(String::new()),
        Err(error) => Err(error).with_context(|| path.display().to_string()),
        // `tar` pads a file of sysfs to the size that it claims.
        Ok(_) => Ok(text.trim_matches(['\u{feff}', '\0']).into()),
    }
}
